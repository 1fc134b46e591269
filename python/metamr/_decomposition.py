"""Principal components, and non-negative factors."""

import os
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import Floats
from ._estimator import Estimator
from ._parameters import COUNT, FLAG, NONE, NOT_NEGATIVE, SHARE, Seed, number, one_of
from ._regressors import LinearRegression


class _Factorisation(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _adopt(self, model: _core.PcaModel | _core.NmfModel) -> None:
        self.n_features_in_ = model.columns
        self.components_ = model.components.reshape(-1, model.columns)
        self.n_components_ = len(self.components_)

    def _combine(self, factors: Any, components: Floats, offset: Floats) -> Any:
        """factors × components + offset, which is what a linear model predicts."""
        if (shape := np.shape(factors))[1:] != (len(components),):
            raise ValueError(f"X has the shape {shape}, but {type(self).__name__} has {len(components)} components")
        product = LinearRegression(device=self.device)
        product._finish(_core.LinearModel(len(components), components.T.copy(), offset, _core.Schema([], [])))
        product.coef_ = np.atleast_2d(product.coef_)
        return product.predict(factors.to_numpy() if hasattr(factors, "to_numpy") else factors)


class PCA(_Factorisation):
    """Principal components, by the covariance matrix or, for wide or sparse rows, by subspace iteration."""

    n_components: float | None = None
    _: KW_ONLY
    copy: bool = True
    whiten: bool = False
    svd_solver: str = "auto"
    tol: float | None = None
    iterated_power: int | str = "auto"
    n_oversamples: int = 10
    power_iteration_normalizer: str = "auto"
    random_state: Seed = None

    _rules: ClassVar = {
        "n_components": COUNT | number("a share between 0 and 1", lambda value: 0 < value < 1) | NONE,
        "whiten": FLAG,
        "svd_solver": one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
    }

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._training_rows(X)
        if rows.total_rows < 2:
            raise ValueError("PCA needs at least 2 rows, but has 1 sample")
        k = int(self.n_components) if isinstance(self.n_components, Integral) else min(rows.total_rows, rows.columns)
        seed = 0 if self.random_state is None else self._seed(rows)
        with rows.table() as table:
            model, report = _core.fit_pca(table, self._run(), k, seed)
        if self.n_components is not None and self.n_components < 1:
            k = 1 + int(np.searchsorted(np.cumsum(model.variances), self.n_components * model.total_variance, "right"))
            kept = model.components[: k * model.columns], model.variances[:k]
            model = _core.PcaModel(model.columns, *kept, model.mean, model.total_variance, model.weight, model.schema)
        return self._finish(model, report)

    def transform(self, X: Any) -> Any:
        """Each row's scores."""
        rows, scores = self._apply(X, lambda table: self._model().predict(table))
        scores = scores.reshape(-1, self.n_components_)
        if self.whiten:
            scores /= np.maximum(np.sqrt(self.explained_variance_), np.finfo(rows.dtype).eps)
        return rows.give_numbers(scores, self.n_components_)

    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these scores."""
        check_is_fitted(self)
        scales = np.sqrt(self.explained_variance_)[:, None] if self.whiten else 1.0
        return self._combine(X, scales * self.components_, self.mean_)

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.whiten:
            raise ValueError("a model file cannot hold whiten=True: pickle the estimator instead")
        super().save(path)

    def _run(self) -> _core.Run:
        # A tolerance of 0 is scikit-learn's way to ask for the solver's own.
        return _core.Run(None, self.tol or None, _core.Sync[self.sync], self._hears_ctrl_c())

    def _model(self) -> _core.PcaModel:
        arrays = self.components_, self.explained_variance_, self.mean_
        return _core.PcaModel(self.n_features_in_, *arrays, self._total_variance, self.n_samples_, self._schema)

    def _adopt(self, model: Any) -> None:
        super()._adopt(model)
        self.mean_: Floats = model.mean
        self.n_samples_: int = round(model.weight)
        self._total_variance: float = model.total_variance
        self.explained_variance_: Floats = model.variances
        self.explained_variance_ratio_ = self.explained_variance_ / (self._total_variance or 1)
        self.singular_values_ = np.sqrt(self.explained_variance_ * (model.weight - 1))
        others = min(self.n_samples_, model.columns) - self.n_components_
        left = max(self._total_variance - float(self.explained_variance_.sum()), 0.0)
        self.noise_variance_ = left / others if others > 0 else 0.0


class NMF(_Factorisation):
    """X ≈ W·H with both non-negative, by hierarchical alternating least squares."""

    n_components: int | str | None = "auto"
    _: KW_ONLY
    init: str | None = None
    solver: str = "cd"
    beta_loss: str | float = "frobenius"
    tol: float | None = None
    max_iter: int | None = None
    random_state: Seed = None
    alpha_W: float = 0.0
    alpha_H: float | str = "same"
    l1_ratio: float = 0.0
    verbose: int = 0
    shuffle: bool = False

    _rules: ClassVar = {
        "n_components": COUNT | one_of("auto", None),
        "init": one_of(None, "random"),
        "solver": one_of("cd", "mu"),
        "beta_loss": one_of("frobenius", 2),
        "alpha_W": NOT_NEGATIVE,
        "alpha_H": NOT_NEGATIVE | one_of("same"),
        "l1_ratio": SHARE,
        "sync": one_of("bsp", "fsp"),
    }

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, keeps_factors=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fits, and returns this rank's rows of W."""
        return self._fit(X, keeps_factors=True)

    def transform(self, X: Any) -> Any:
        """The rows of W that suit these rows best."""
        rows, factors = self._apply(X, lambda table: self._model().predict(table))
        return rows.give_numbers(factors, self.n_components_)

    def inverse_transform(self, X: Any) -> Any:
        """W·H for these rows of W."""
        check_is_fitted(self)
        return self._combine(X, self.components_, np.zeros(self.n_features_in_))

    def _fit(self, X: Any, keeps_factors: bool) -> Any:
        rows = self._training_rows(X)
        k = int(self.n_components) if isinstance(self.n_components, Integral) else min(rows.total_rows, rows.columns)
        alpha_h = self.alpha_W if isinstance(self.alpha_H, str) else self.alpha_H
        penalties = *self._penalties(self.alpha_W), *self._penalties(alpha_h)
        seed = 0 if self.random_state is None and self.init is None else self._seed(rows)
        try:
            with rows.table() as table:
                model, report, error, factors = _core.fit_nmf(table, self._run(), k, *penalties, seed, keeps_factors)
        except ValueError as refusal:
            if "is negative" in str(refusal):  # scikit-learn's checks look for these words
                raise ValueError(f"Negative values in data passed to NMF: {refusal}") from None
            raise
        self._finish(model, report)
        self.reconstruction_err_, self.n_iter_ = error, report.rounds
        return rows.give_numbers(factors, k) if keeps_factors else None

    def _penalties(self, alpha: float) -> tuple[float, float]:
        return alpha * self.l1_ratio, alpha * (1 - self.l1_ratio)

    def _model(self) -> _core.NmfModel:
        return _core.NmfModel(self.n_features_in_, self.components_, *self._penalties(self.alpha_W), self._schema)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
