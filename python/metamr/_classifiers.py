"""Linear classifiers."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.class_weight import compute_class_weight

from . import _arrays, _core
from ._arrays import Floats
from ._labels import Classifier
from ._parameters import INFINITE, NONE, NOT_NEGATIVE, POSITIVE, SHARE, Rule, Seed, one_of
from ._rows import Rows

_CLASS_WEIGHT = Rule("a dict", lambda value: isinstance(value, dict)) | one_of("balanced", None)


class _LinearClassifier(Classifier):
    _: KW_ONLY
    C: float = 1.0
    tol: float | None = None
    max_iter: int | None = None
    fit_intercept: bool = True
    intercept_scaling: float = 1
    class_weight: dict[Any, float] | str | None = None
    verbose: int = 0
    random_state: Seed = None

    def decision_function(self, X: Any) -> Any:
        """Each class's score for each row. With two classes it is one number, above 0 for the second."""
        rows, scores = self._apply(X, lambda table: _core.LinearModel(*self._parts()).predict(table))
        return rows.give_numbers(scores) if len(self.coef_) == 1 else rows.give_numbers(scores, len(self.coef_))

    def _parts(self) -> tuple[int, Floats, Floats, _core.Schema]:
        return self.n_features_in_, self.coef_, self.intercept_, self._schema

    def _class_numbers(self, table: _core.Table) -> NDArray[np.int32]:
        return _core.LogisticModel(*self._parts()).predict(table)

    def _adopt(self, model: _core.LinearModel | _core.LogisticModel | _core.AdmmModel) -> None:
        self.intercept_: Floats = model.intercept
        self.coef_: Floats = model.coefficients.reshape(len(self.intercept_), -1)
        if len(self.intercept_) == 2:  # a linear model of two one-hot targets
            self.coef_, self.intercept_ = np.diff(self.coef_, axis=0), np.diff(self.intercept_)
        self.n_features_in_: int = self.coef_.shape[1]
        self._adopt_classes(model.schema, max(len(self.coef_), 2))

    def _class_weights(self, rows: Rows) -> Floats:
        """Collective."""
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        if self.class_weight != "balanced":
            factors = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
            if not np.all((factors >= 0) & np.isfinite(factors)):
                raise ValueError("class_weight must be finite and not negative")
            return np.asarray(factors, np.float64)
        own = np.bincount(rows.y.astype(np.intp), rows.weights, len(self.classes_))
        totals = np.array(rows.ranks.gather(own), np.float64).sum(axis=0)
        return np.asarray(totals.sum() / (len(totals) * np.where(totals > 0, totals, totals.sum())))

    def _weigh_classes(self, rows: Rows) -> None:
        """Collective. Multiplies each row's weight by its class's."""
        if self.class_weight is not None:
            factors = self._class_weights(rows)[rows.y.astype(np.intp)]
            rows.set_weights(factors if rows.weights is None else factors * rows.weights)
            rows.agree()

    def _add_column(self, rows: Rows, scaling: float, by_admm: bool) -> bool:
        """Collective. Adds a constant column for a penalised intercept, and says if it has. ADMM on CPUs needs none."""
        if not self.fit_intercept or scaling == math.inf:
            return False
        if by_admm and not any(rows.ranks.gather(rows.leaf.is_gpu)):
            return False
        with rows.ranks.together():
            rows.append_constant(scaling)
        return True

    def _split_off_intercept(self) -> None:
        self.intercept_ = self.intercept_ + self.intercept_scaling * self.coef_[:, -1]
        self.coef_ = self.coef_[:, :-1].copy()
        self.n_features_in_ -= 1


class LogisticRegression(_LinearClassifier):
    """Minimises C × the summed cross-entropy + l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖² / 2.

    It is multinomial, and fitted by L-BFGS. An L1 penalty takes ADMM, and two classes only.
    As in scikit-learn from 1.10 on, `alpha` may stand for 1 / C.
    """

    penalty: str | None = "deprecated"
    _: KW_ONLY
    alpha: float = 1.0
    l1_ratio: float | None = 0.0
    dual: bool = False
    solver: str = "lbfgs"
    warm_start: bool = False
    n_jobs: int | None = None

    _rules: ClassVar = {
        "penalty": one_of("deprecated", "l1", "l2", "elasticnet", None),
        "C": POSITIVE | INFINITE,
        "alpha": NOT_NEGATIVE,
        "l1_ratio": SHARE | NONE,
        "intercept_scaling": POSITIVE | INFINITE,
        "class_weight": _CLASS_WEIGHT,
        "solver": one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._labelled_rows(X, y, sample_weight)
        if self.alpha != 1 and self.C != 1:
            raise ValueError("set alpha or C, but not both")
        self._weigh_classes(rows)
        strength = 0.0 if self.penalty is None else self.alpha / (self.C * rows.total_weight)
        share = {"l1": 1.0, "l2": 0.0}.get(self.penalty or "", self.l1_ratio or 0.0)
        l1, l2 = strength * share, strength * (1 - share)
        if len(self.classes_) > 2 and (l1 > 0 or self.solver == "liblinear"):
            raise ValueError(f"an L1 penalty and solver='liblinear' take two classes, not {len(self.classes_)}")
        scaling = self.intercept_scaling if self.solver == "liblinear" else math.inf
        has_column = self._add_column(rows, scaling, by_admm=l1 > 0)
        intercept = bool(self.fit_intercept) and not has_column
        model: _core.Model
        with rows.table() as table:
            if l1 > 0:
                model, report = _core.fit_admm(table, self._run(), _core.Loss.logistic, l1, l2, intercept, scaling)
            else:
                model, report = _core.fit_logistic(table, self._run(), l2, intercept)
        self._finish(model, report)
        if has_column:
            self._split_off_intercept()
        self.n_iter_ = np.array([report.rounds])
        return self

    def predict_proba(self, X: Any) -> Any:
        """Each class's probability for each row."""
        rows, shares = self._apply(X, lambda table: self._model().probabilities(table))
        return rows.give_numbers(shares, len(self.classes_))

    def predict_log_proba(self, X: Any) -> Any:
        return _arrays.namespace(X).log(self.predict_proba(X))

    def _model(self) -> _core.LogisticModel:
        return _core.LogisticModel(*self._parts())


class LinearSVC(_LinearClassifier):
    """Minimises C × the summed loss + ‖w‖² / 2, or + ‖w‖₁, for each class against the rest.

    As in scikit-learn the intercept is penalised too, which on a GPU takes one copy of X.
    `intercept_scaling=numpy.inf` leaves it free, and copies nothing.
    """

    penalty: str = "l2"
    loss: str = "squared_hinge"
    _: KW_ONLY
    dual: bool | str = "auto"
    multi_class: str = "ovr"

    _rules: ClassVar = {
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
        "C": POSITIVE,
        "multi_class": one_of("ovr"),
        "intercept_scaling": POSITIVE | INFINITE,
        "class_weight": _CLASS_WEIGHT,
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._labelled_rows(X, y, sample_weight)
        is_binary = len(self.classes_) == 2
        if is_binary:
            self._weigh_classes(rows)
        strength = 1 / (self.C * rows.total_weight)
        l1, l2 = (strength, 0.0) if self.penalty == "l1" else (0.0, strength)
        factors = self._class_weights(rows)
        has_column = self._add_column(rows, self.intercept_scaling, by_admm=True)
        problem = _core.Loss[self.loss], l1, l2, bool(self.fit_intercept) and not has_column, self.intercept_scaling
        model: _core.Model
        with rows.table() as table:
            if is_binary:
                model, *reports = _core.fit_admm(table, self._run(), *problem)
            else:
                model, reports = _core.fit_one_versus_rest(table, self._run(), *problem, factors)
        self._finish(model, *reports)
        if has_column:
            self._split_off_intercept()
        self.n_iter_ = max(report.rounds for report in reports)
        return self

    def _model(self) -> _core.Model:
        if len(self.coef_) == 1:
            return _core.AdmmModel(_core.Loss[self.loss], self.coef_, self.intercept_[0], self._schema)
        return _core.LinearModel(*self._parts())
