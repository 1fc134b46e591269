import enum
import os
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Labels: TypeAlias = NDArray[np.int32]
_Sides: TypeAlias = tuple[int, int, int]
_Path: TypeAlias = str | os.PathLike[str]

version: str
default_layers: str
built_for_open_mpi: bool
mpi_files: str

Device = enum.Enum("Device", "auto cpu cuda")
Sync = enum.Enum("Sync", "bsp fsp async")
Init = enum.Enum("Init", "parallel random given")
Loss = enum.Enum("Loss", "squared logistic hinge squared_hinge custom_regression custom_classifier")
Covariance = enum.Enum("Covariance", "diag full")
Optimizer = enum.Enum("Optimizer", "adam sgd")
Schedule = enum.Enum("Schedule", "cosine linear constant")
Precision = enum.Enum("Precision", "full tf32 bf16")

class Level:
    is_gpu: bool
    def stream(self) -> int: ...
    def fence(self) -> None: ...

def leaf(device: Device, /) -> Level: ...
def gpu(number: int, /) -> Level: ...
def gpus() -> list[str]: ...
def mpi_has_started() -> bool: ...

class Schema:
    features: list[str]
    classes: list[str]
    def __init__(self, features: Sequence[str], classes: Sequence[str], /) -> None: ...

class Array:
    shape: list[int]
    dtype: str
    def __init__(self, array_or_capsule: object, /) -> None: ...

class Table:
    def close(self) -> None: ...
    def check_finite(self) -> None: ...

def open_table(
    leaf: Level,
    communicator: int | None,
    schema: Schema,
    x: Array,
    y: Array | None = None,
    weights: Array | None = None,
    offsets: Array | None = None,
    indices: Array | None = None,
    columns: int = 0,
) -> Table: ...
def small_classes(leaf: Level, labels: NDArray[Any]) -> _Labels | None: ...
def number_labels(leaf: Level, labels: NDArray[Any], classes: _Labels, numbers: _Labels, out: NDArray[Any]) -> None: ...

# What the models have in common. It is for annotations, and does not exist at run time.
class Model:
    kind: ClassVar[str]
    schema: Schema
    def save(self, path: _Path, /) -> None: ...
    @classmethod
    def load(cls, path: _Path, /) -> Self: ...

def kind_of(path: _Path, /) -> str: ...

class LinearModel(Model):
    coefficients: _Floats
    intercept: _Floats
    def __init__(self, columns: int, coefficients: _Floats, intercept: _Floats, schema: Schema, /) -> None: ...
    def predict(self, table: Table, /) -> _Floats: ...
    def score(self, table: Table, /) -> float: ...

class LogisticModel(Model):
    coefficients: _Floats
    intercept: _Floats
    def __init__(self, columns: int, coefficients: _Floats, intercept: _Floats, schema: Schema, /) -> None: ...
    def predict(self, table: Table, /) -> _Labels: ...
    def probabilities(self, table: Table, /) -> _Floats: ...

class AdmmModel(Model):
    loss: Loss
    coefficients: _Floats
    intercept: _Floats
    def __init__(self, loss: Loss, coefficients: _Floats, intercept: float, schema: Schema, /) -> None: ...

class KMeansModel(Model):
    columns: int
    centers: _Floats
    def __init__(self, columns: int, centers: _Floats, schema: Schema, /) -> None: ...
    def predict(self, table: Table, /) -> _Labels: ...
    def score(self, table: Table, /) -> float: ...

class FuzzyModel(Model):
    columns: int
    fuzziness: float
    centers: _Floats
    def __init__(self, columns: int, fuzziness: float, centers: _Floats, schema: Schema, /) -> None: ...
    def predict(self, table: Table, /) -> _Labels: ...
    def probabilities(self, table: Table, /) -> _Floats: ...
    def score(self, table: Table, /) -> float: ...

class MixtureModel(Model):
    columns: int
    covariance: Covariance
    weights: _Floats
    centers: _Floats
    covariances: _Floats
    def __init__(
        self,
        columns: int,
        covariance: Covariance,
        weights: _Floats,
        centers: _Floats,
        covariances: _Floats,
        schema: Schema,
        /,
    ) -> None: ...
    def predict(self, table: Table, /) -> _Labels: ...
    def probabilities(self, table: Table, /) -> _Floats: ...
    def score(self, table: Table, /) -> float: ...

class PcaModel(Model):
    columns: int
    components: _Floats
    variances: _Floats
    mean: _Floats
    total_variance: float
    weight: float
    def __init__(
        self,
        columns: int,
        components: _Floats,
        variances: _Floats,
        mean: _Floats,
        total_variance: float,
        weight: float,
        schema: Schema,
        /,
    ) -> None: ...
    def predict(self, table: Table, /) -> _Floats: ...

class NmfModel(Model):
    columns: int
    components: _Floats
    l1: float
    l2: float
    def __init__(self, columns: int, components: _Floats, l1: float, l2: float, schema: Schema, /) -> None: ...
    def predict(self, table: Table, /) -> _Floats: ...

class CnnModel(Model):
    image_shape: _Sides
    layers: str
    classes: int
    parameters: _Floats
    shift: float
    scale: float
    def __init__(
        self,
        image_shape: _Sides,
        layers: str,
        classes: int,
        parameters: _Floats,
        shift: float,
        scale: float,
        schema: Schema,
        /,
    ) -> None: ...
    def predict(self, table: Table, /) -> _Labels: ...
    def probabilities(self, table: Table, /) -> _Floats: ...

class Run:
    def __init__(self, rounds: int | None, tolerance: float | None, sync: Sync, hears_ctrl_c: bool) -> None: ...

class Start:
    def __init__(self, k: int, init: Init, centers: _Floats, restarts: int, seed: int, /) -> None: ...

class Report:
    reason: str
    rounds: int
    objective: float
    seconds: float

def fit_linear(
    table: Table, run: Run, is_direct: bool, l2: float, intercept: bool, /
) -> tuple[LinearModel, Report, int | None]: ...
def fit_logistic(table: Table, run: Run, l2: float, intercept: bool, /) -> tuple[LogisticModel, Report]: ...
def fit_admm(
    table: Table, run: Run, loss: Loss, l1: float, l2: float, intercept: bool, scaling: float, /
) -> tuple[AdmmModel, Report]: ...
def fit_one_versus_rest(
    table: Table, run: Run, loss: Loss, l1: float, l2: float, intercept: bool, scaling: float, class_weights: _Floats, /
) -> tuple[LinearModel, list[Report]]: ...
def fit_kmeans(table: Table, run: Run, start: Start, labels: object) -> tuple[KMeansModel, Report, float]: ...
def fit_fuzzy(table: Table, run: Run, start: Start, fuzziness: float, /) -> tuple[FuzzyModel, Report, int]: ...
def fit_mixture(
    table: Table, run: Run, start: Start, covariance: Covariance, floor: float, /
) -> tuple[MixtureModel, Report]: ...
def fit_pca(table: Table, run: Run, k: int, seed: int, /) -> tuple[PcaModel, Report]: ...
def fit_nmf(
    table: Table,
    run: Run,
    k: int,
    l1: float,
    l2: float,
    components_l1: float,
    components_l2: float,
    seed: int,
    keep_factors: bool,
    /,
) -> tuple[NmfModel, Report, float, _Floats]: ...
def fit_cnn(
    table: Table,
    run: Run,
    layers: str,
    image_shape: _Sides,
    batch: int,
    optimizer: Optimizer,
    rate: float | None,
    momentum: float,
    weight_decay: float,
    schedule: Schedule,
    precision: Precision,
    seed: int,
    epochs: int,
) -> tuple[CnnModel, Report, _Floats]: ...
