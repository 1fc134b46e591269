"""Gaussian mixtures."""

import math
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import Floats
from ._clustering import start_of
from ._estimator import Estimator
from ._parameters import ARRAY, COUNT, NONE, POSITIVE, Seed, one_of


class GaussianMixture(DensityMixin, Estimator):
    """Expectation-maximisation, from a k-means partition."""

    n_components: int = 1
    _: KW_ONLY
    covariance_type: str = "full"
    tol: float | None = None
    reg_covar: float = 1e-6
    max_iter: int | None = None
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: None = None
    means_init: Any = None
    precisions_init: None = None
    random_state: Seed = None
    warm_start: bool = False
    verbose: int = 0
    verbose_interval: int = 10

    _takes_sparse: ClassVar = False
    _rules: ClassVar = {
        "n_components": COUNT,
        "covariance_type": one_of("full", "diag"),
        "reg_covar": POSITIVE,
        "n_init": COUNT,
        "init_params": one_of("kmeans", "k-means++", "random_from_data"),
        "weights_init": NONE,
        "means_init": ARRAY | NONE,
        "precisions_init": NONE,
    }

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = self._training_rows(X, y, sample_weight)
        named = "random" if self.init_params == "random_from_data" else "k-means++"
        init = named if self.means_init is None else self.means_init
        start = start_of(rows, self.n_components, init, self.n_init, self._seed(rows))
        covariance = _core.Covariance[self.covariance_type]
        with rows.table() as table:
            model, report = _core.fit_mixture(table, self._run(), start, covariance, self.reg_covar)
        self._finish(model, report)
        self.converged_, self.n_iter_, self.lower_bound_ = report.reason == "converged", report.rounds, report.objective
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, y, sample_weight).predict(X)

    def predict(self, X: Any) -> Any:
        """The likeliest component of each row."""
        rows, labels = self._apply(X, lambda table: self._model().predict(table))
        return rows.give(labels)

    def predict_proba(self, X: Any) -> Any:
        """Each component's probability for each row."""
        rows, shares = self._apply(X, lambda table: self._model().probabilities(table))
        return rows.give_numbers(shares, len(self.weights_))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood. With a `comm` it is collective and over all ranks' rows, like `aic` and `bic`."""
        return self._likelihood(X, sample_weight)[0]

    def aic(self, X: Any) -> float:
        mean, rows = self._likelihood(X)
        return -2 * mean * rows + 2 * self._free_parameters()

    def bic(self, X: Any) -> float:
        mean, rows = self._likelihood(X)
        return -2 * mean * rows + math.log(rows) * self._free_parameters()

    def score_samples(self, X: Any) -> Any:
        """Each row's log-likelihood. SciPy computes it, on the host."""
        rows = self._own_rows(X)
        x = rows.on_host()
        each = [np.atleast_1d(component.logpdf(x)) for component in self._components()]
        return rows.give_numbers(special.logsumexp(each, axis=0, b=self.weights_[:, None]))

    def sample(self, n_samples: int = 1) -> tuple[Floats, Any]:
        """Random rows, and their components."""
        check_is_fitted(self)
        if n_samples < 1:
            raise ValueError(f"n_samples must be at least 1, not {n_samples}")
        random = check_random_state(self.random_state)
        counts = random.multinomial(n_samples, self.weights_)
        drawn = [part.rvs(count, random) for part, count in zip(self._components(), counts, strict=True) if count > 0]
        x = np.concatenate([np.reshape(values, (-1, self.n_features_in_)) for values in drawn])
        return x, np.repeat(np.arange(len(counts)), counts)

    @property
    def precisions_(self) -> Floats:
        return np.asarray(np.linalg.inv(self.covariances_) if self._is_full() else 1 / self.covariances_, np.float64)

    @property
    def precisions_cholesky_(self) -> Floats:
        if not self._is_full():
            return 1 / np.sqrt(self.covariances_)
        return np.triu(np.linalg.inv(np.linalg.cholesky(self.covariances_)).swapaxes(1, 2))

    def _is_full(self) -> bool:
        return self.covariances_.ndim == 3

    def _components(self) -> list[Any]:
        if self._is_full():
            spreads = map(stats.Covariance.from_cholesky, np.linalg.cholesky(self.covariances_))
        else:
            spreads = map(stats.Covariance.from_diagonal, self.covariances_)
        return [stats.multivariate_normal(mean, spread) for mean, spread in zip(self.means_, spreads, strict=True)]

    def _free_parameters(self) -> int:
        columns = self.n_features_in_
        spread = columns * (columns + 1) // 2 if self._is_full() else columns
        return len(self.weights_) * (1 + columns + spread) - 1

    def _likelihood(self, X: Any, sample_weight: Any = None) -> tuple[float, int]:
        rows = self._shared_rows(X, None, sample_weight, fits=False)
        with rows.table() as table:
            return self._model().score(table), rows.total_rows

    def _model(self) -> _core.MixtureModel:
        kind = _core.Covariance.full if self._is_full() else _core.Covariance.diag
        return _core.MixtureModel(
            self.n_features_in_, kind, self.weights_, self.means_, self.covariances_, self._schema
        )

    def _adopt(self, model: _core.MixtureModel) -> None:
        self.n_features_in_ = columns = model.columns
        self.weights_ = model.weights
        self.means_ = model.centers.reshape(-1, columns)
        shape = (columns, columns) if model.covariance == _core.Covariance.full else (columns,)
        self.covariances_: Floats = model.covariances.reshape(-1, *shape)
