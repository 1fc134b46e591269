"""k-means and fuzzy c-means."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from . import _arrays, _core
from ._estimator import Estimator
from ._parameters import ARRAY, COUNT, Seed, number, one_of
from ._rows import Rows


def start_of(rows: Rows, k: int, init: Any, restarts: int, seed: int) -> _core.Start:
    """`init` is "random", the centres themselves, or any other name for k-means||."""
    if rows.total_rows < k:
        raise ValueError(f"n_samples={rows.total_rows} is fewer than the {k} clusters")
    if isinstance(init, str):
        return _core.Start(
            k, _core.Init.random if init == "random" else _core.Init.parallel, np.empty(0), restarts, seed
        )
    centers = np.asarray(_arrays.to_host(init), np.float64)
    if centers.shape != (k, rows.columns):
        raise ValueError(f"the first centres have the shape {centers.shape}, not {(k, rows.columns)}")
    return _core.Start(k, _core.Init.given, centers, 1, seed)


class _Clusterer(ClusterMixin, Estimator):
    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int | None = None
    tol: float | None = None
    verbose: int = 0
    random_state: Seed = None

    _takes_sparse: ClassVar = False
    _rules: ClassVar = {
        "n_clusters": COUNT,
        "init": one_of("k-means++", "random") | ARRAY,
        "n_init": COUNT | one_of("auto"),
        "algorithm": one_of("lloyd", "elkan"),
        "fuzziness": number("a finite number above 1", lambda value: 1 < value < np.inf),
    }

    def predict(self, X: Any) -> Any:
        """The number of each row's nearest centre."""
        rows, labels = self._apply(X, lambda table: self._model().predict(table))
        return rows.give(labels)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The objective, negated. With a `comm` it is collective, and over all ranks' rows."""
        with self._shared_rows(X, y, sample_weight, fits=False).table() as table:
            return -self._model().score(table)

    def _model(self) -> _core.KMeansModel | _core.FuzzyModel:
        raise NotImplementedError

    def _adopt(self, model: _core.KMeansModel | _core.FuzzyModel) -> None:
        self.n_features_in_ = model.columns
        self.cluster_centers_ = model.centers.reshape(-1, model.columns)

    def _start(self, rows: Rows) -> _core.Start:
        usual = 10 if isinstance(self.init, str) and self.init == "random" else 1
        restarts = usual if isinstance(self.n_init, str) else self.n_init
        return start_of(rows, self.n_clusters, self.init, restarts, self._seed(rows))


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Clusterer):
    """Lloyd's algorithm, from k-means|| seeds. With a `comm`, `labels_` are those of this rank's rows."""

    _: KW_ONLY
    copy_x: bool = True
    algorithm: str = "lloyd"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = self._training_rows(X, y, sample_weight)
        start = self._start(rows)
        stays_on_gpu = rows.is_on_gpu and _arrays.is_writable_on_gpu(X)
        with rows.ranks.together():
            labels = _arrays.empty_labels(X, rows.count) if stays_on_gpu else np.empty(rows.count, np.int32)
            room = _arrays.capsule_of(labels, rows.leaf) if stays_on_gpu else labels
        with rows.table() as table:
            model, report, inertia = _core.fit_kmeans(table, self._run(), start, room)
        self._finish(model, report)
        self.inertia_, self.n_iter_ = inertia, report.rounds
        self.labels_ = labels if stays_on_gpu else rows.give(labels)
        return self

    def transform(self, X: Any) -> Any:
        """Each row's distance from each centre. SciPy computes them, on the host."""
        rows = self._own_rows(X)
        return rows.give_numbers(cdist(rows.on_host(), self.cluster_centers_), self._n_features_out)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _model(self) -> _core.KMeansModel:
        return _core.KMeansModel(self.n_features_in_, self.cluster_centers_, self._schema)


class FuzzyCMeans(_Clusterer):
    """Minimises the sum over rows and centres of membership^fuzziness × squared distance, which is `objective_`."""

    _: KW_ONLY
    fuzziness: float = 2.0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = self._training_rows(X, y, sample_weight)
        start = self._start(rows)
        with rows.table() as table:
            model, report, distinct = _core.fit_fuzzy(table, self._run(), start, self.fuzziness)
            self._finish(model, report)
            labels = model.predict(table)
        self.objective_, self.labels_, self.n_iter_ = report.objective, rows.give(labels), report.rounds
        if distinct < self.n_clusters:
            message = f"only {distinct} of the {self.n_clusters} centres are distinct. Lower fuzziness or n_clusters."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> Any:
        """Each row's membership of each cluster."""
        rows, shares = self._apply(X, lambda table: self._model().probabilities(table))
        return rows.give_numbers(shares, len(self.cluster_centers_))

    def _model(self) -> _core.FuzzyModel:
        return _core.FuzzyModel(self.n_features_in_, self.fuzziness, self.cluster_centers_, self._schema)
