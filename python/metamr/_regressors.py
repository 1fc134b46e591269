"""Least squares, with and without penalties."""

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin, RegressorMixin

from . import _arrays, _core
from ._estimator import Estimator
from ._parameters import NOT_NEGATIVE, SHARE, Seed, one_of
from ._rows import Rows

# The direct solver spends columns² on a row, however few values it stores.
_MOST_DIRECT_SPARSE_COLUMNS = 128
# Without a penalty it is worth this many steps, as it finds the shortest solution of any shape.
_MOST_DIRECT_STEPS = 2**28


class _Regressor(RegressorMixin, MultiOutputMixin, Estimator):
    _: KW_ONLY
    fit_intercept: bool = True
    copy_X: bool = True
    tol: float | None = None
    positive: bool = False

    def predict(self, X: Any) -> Any:
        """The targets of each row."""
        rows, values = self._apply(X, lambda table: self._model().predict(table))
        return rows.give_numbers(values, *self.coef_.shape[:-1])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets. With a `comm` it is collective, and over all ranks' rows."""
        with self._shared_rows(X, y, sample_weight, fits=False).table() as table:
            return self._model().score(table)

    def _model(self) -> _core.LinearModel:
        intercept = np.broadcast_to(self.intercept_, np.atleast_2d(self.coef_).shape[:1])
        return _core.LinearModel(self.n_features_in_, self.coef_, intercept.copy(), self._schema)

    def _adopt(self, model: _core.LinearModel | _core.AdmmModel) -> None:
        intercept = model.intercept
        self.coef_ = model.coefficients if len(intercept) == 1 else model.coefficients.reshape(len(intercept), -1)
        self.intercept_: Any = intercept[0] if len(intercept) == 1 else intercept
        self.n_features_in_: int = self.coef_.shape[-1]

    def _shape_intercept(self, rows: Rows) -> None:
        """As scikit-learn has it."""
        if not self.fit_intercept:
            self.intercept_ = 0.0
        elif len(rows.y.shape) == 2:
            self.intercept_ = np.atleast_1d(self.intercept_)

    def _least_squares(self, rows: Rows, l2: float) -> tuple[_core.LinearModel, _core.Report, int | None]:
        steps = rows.total_rows * rows.columns * min(rows.total_rows, rows.columns)
        is_small = rows.columns <= _MOST_DIRECT_SPARSE_COLUMNS or (l2 == 0 and steps <= _MOST_DIRECT_STEPS)
        is_direct = is_small or not rows.is_sparse
        with rows.table() as table:
            return _core.fit_linear(table, self._run(), is_direct, l2, bool(self.fit_intercept))


class LinearRegression(_Regressor):
    """Least squares. By a direct solver, or for large sparse tables by conjugate gradients."""

    _: KW_ONLY
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._training_rows(X, y, sample_weight)
        model, report, rank = self._least_squares(rows, 0.0)
        self._finish(model, report)
        if rank is not None:
            self.rank_ = rank
        if len(rows.y.shape) == 2:
            self.coef_ = np.atleast_2d(self.coef_)
        self._shape_intercept(rows)
        return self


class Ridge(_Regressor):
    """Minimises ‖y − Xw‖² + alpha·‖w‖²."""

    alpha: float = 1.0
    _: KW_ONLY
    max_iter: int | None = None
    solver: str = "auto"
    random_state: Seed = None

    _rules: ClassVar = {
        "alpha": NOT_NEGATIVE,
        "solver": one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga"),
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._training_rows(X, y, sample_weight)
        model, report, _ = self._least_squares(rows, self.alpha / rows.total_weight)
        self._finish(model, report)
        self.n_iter_ = np.array([max(report.rounds, 1)])
        self._shape_intercept(rows)
        return self


class _SparseRegressor(_Regressor):
    alpha: float = 1.0
    _: KW_ONLY
    precompute: Any = False
    max_iter: int | None = None
    warm_start: bool = False
    random_state: Seed = None
    selection: str = "cyclic"

    _rules: ClassVar = {"alpha": NOT_NEGATIVE, "l1_ratio": SHARE, "selection": one_of("cyclic", "random")}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._training_rows(X, y, sample_weight)
        share = getattr(self, "l1_ratio", 1.0)
        problem = _core.Loss.squared, self.alpha * share, self.alpha * (1 - share), bool(self.fit_intercept), np.inf
        targets = [rows.y]
        if len(rows.y.shape) == 2 and rows.y.shape[1] > 1:
            targets = list(np.asarray(rows.y if isinstance(rows.y, np.ndarray) else _arrays.to_host(y)).T)
        models, reports = [], []
        for target in targets:
            with replace(rows, y=target).table() as table:
                model, report = _core.fit_admm(table, self._run(), *problem)
            models.append(model)
            reports.append(report)
            if report.reason == "interrupted":
                break
        coefficients = np.concatenate([model.coefficients for model in models])
        intercept = np.concatenate([model.intercept for model in models])
        self._finish(_core.LinearModel(rows.columns, coefficients, intercept, rows.schema), *reports)
        self.n_iter_ = reports[0].rounds if len(reports) == 1 else [report.rounds for report in reports]
        self._shape_intercept(rows)
        return self

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(self.coef_)


class Lasso(_SparseRegressor):
    """Minimises ‖y − Xw‖² / (2 × rows) + alpha·‖w‖₁, by ADMM."""


class ElasticNet(_SparseRegressor):
    """Minimises ‖y − Xw‖² / (2 × rows) + alpha·l1_ratio·‖w‖₁ + alpha·(1 − l1_ratio)·‖w‖² / 2, by ADMM."""

    _: KW_ONLY
    l1_ratio: float = 0.5
