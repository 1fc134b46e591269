"""Convolutional networks."""

import math
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _core
from ._labels import Classifier
from ._parameters import COUNT, NONE, NOT_NEGATIVE, POSITIVE, SHARE, Rule, Seed, one_of
from ._ranks import Ranks
from ._rows import Rows

_Sides = tuple[int, int, int]
_DENSE_LAYERS = "dense 128, relu, dense"
_SIDES = Rule(
    "(height, width) or (height, width, channels)",
    lambda value: isinstance(value, tuple | list) and len(value) in (2, 3) and all(map(COUNT.allows, value)),
)


def _with_channels(sides: Any) -> _Sides:
    height, width, channels = (*sides, 1)[:3]
    return int(height), int(width), int(channels)


def _sides_of(X: Any) -> _Sides | None:
    """Of an array that holds images, and not flat rows."""
    shape = getattr(X, "shape", ())
    return _with_channels(shape[1:]) if len(shape) in (3, 4) else None


def _square_of(columns: int) -> _Sides:
    for channels in (1, 3):
        side = math.isqrt(columns // channels)
        if side * side * channels == columns:
            return side, side, channels
    return 1, 1, columns


class CnnClassifier(Classifier):
    """A convolutional network, trained on mini-batches. docs/cnn.md has the grammar of `layers`.

    X is rows × height × width, with the channels last if there are several, or has each such image as a flat row.
    Without `image_shape`, flat rows are squares of one channel, or else of three, or else single pixels.
    Without `layers` it has two convolutions and a hidden layer, or for images under 4 × 4 only the latter.
    """

    layers: str | None = None
    _: KW_ONLY
    image_shape: tuple[int, ...] | None = None
    epochs: int = 10
    batch_size: int = 128
    optimizer: str = "adam"
    learning_rate: float | None = None
    momentum: float = 0.9
    weight_decay: float = 0.0
    schedule: str = "cosine"
    precision: str = "tf32"
    random_state: Seed = None

    _takes_sparse: ClassVar = False
    _dtypes: ClassVar = (np.float32, np.float64)
    _rules: ClassVar = {
        "layers": Rule("text", lambda value: isinstance(value, str)) | NONE,
        "image_shape": _SIDES | NONE,
        "epochs": COUNT,
        "batch_size": COUNT,
        "optimizer": one_of(*_core.Optimizer.__members__),
        "learning_rate": POSITIVE | NONE,
        "momentum": SHARE,
        "weight_decay": NOT_NEGATIVE,
        "schedule": one_of(*_core.Schedule.__members__),
        "precision": one_of(*_core.Precision.__members__),
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._labelled_rows(X, y, sample_weight)
        given = _with_channels(self.image_shape) if self.image_shape else _sides_of(X)
        sides = next(filter(None, rows.ranks.gather(given)), None) or _square_of(rows.columns)
        seed = self._seed(rows)
        with rows.table() as table:
            model, report, losses = _core.fit_cnn(
                table,
                self._run(),
                layers=self.layers or (_core.default_layers if min(sides[:2]) >= 4 else _DENSE_LAYERS),
                image_shape=sides,
                batch=self.batch_size,
                optimizer=_core.Optimizer[self.optimizer],
                rate=self.learning_rate,
                momentum=self.momentum,
                weight_decay=self.weight_decay,
                schedule=_core.Schedule[self.schedule],
                precision=_core.Precision[self.precision],
                seed=seed,
                epochs=self.epochs,
            )
        self._finish(model, report)
        self.loss_curve_, self.n_iter_ = losses.tolist(), report.rounds
        return self

    def predict_proba(self, X: Any) -> Any:
        """Each class's probability for each row."""
        rows, shares = self._apply(X, lambda table: self._model().probabilities(table))
        return rows.give_numbers(shares, len(self.classes_))

    def _tell(self, report: _core.Report) -> None:
        """A network runs its epochs, and never converges."""

    def _features(self, X: Any, ranks: Ranks, fits: bool) -> Rows:
        sides = _sides_of(X)
        if sides is None:
            return super()._features(X, ranks, fits)
        known = (self.image_shape and _with_channels(self.image_shape)) if fits else self.image_shape_
        if known and sides != known:
            raise ValueError(f"the images have (height, width, channels) = {sides}, not {known}")
        images = X if hasattr(X, "reshape") else _arrays.to_host(X)
        return super()._features(images.reshape((X.shape[0], math.prod(sides))), ranks, fits)

    def _class_numbers(self, table: _core.Table) -> NDArray[np.int32]:
        return self._model().predict(table)

    def _model(self) -> _core.CnnModel:
        network = self.image_shape_, self.layers_, len(self.classes_)
        return _core.CnnModel(*network, self.parameters_, self.shift_, self.scale_, self._schema)

    def _adopt(self, model: _core.CnnModel) -> None:
        self.image_shape_: _Sides = model.image_shape
        self.layers_, self.parameters_ = model.layers, model.parameters
        self.shift_, self.scale_ = model.shift, model.scale
        self.n_features_in_ = math.prod(self.image_shape_)
        self._adopt_classes(model.schema, model.classes)
