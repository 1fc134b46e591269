"""What all estimators share."""

from __future__ import annotations

import copy
import os
import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _arrays, _core
from ._parameters import COUNT, FALSE, FLAG, NONE, NOT_NEGATIVE, Rule, one_of
from ._ranks import Ranks
from ._rows import Rows, sparse_rows

_DEVICES = re.compile(r"auto|cpu|cuda(:\d{1,4})?")

# For whichever estimators have these parameters.
_SHARED_RULES = {
    "device": Rule("'auto', 'cpu', 'cuda' or 'cuda:N'", lambda value: bool(_DEVICES.fullmatch(str(value)))),
    "sync": one_of("bsp", "fsp", "async"),
    "max_iter": COUNT | NONE,
    "tol": NOT_NEGATIVE | NONE,
    "fit_intercept": FLAG,
    "positive": FALSE,
    "warm_start": FALSE,
}


@dataclass_transform(eq_default=False)
class _Parameters:
    """Makes the annotated attributes of each subclass the arguments of its constructor."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(eq=False, repr=False)(cls)


class Estimator(_Parameters, BaseEstimator):
    _: KW_ONLY
    device: str = "auto"
    comm: Any = None
    sync: Literal["bsp", "fsp", "async"] = "bsp"

    _rules: ClassVar[dict[str, Rule]] = {}
    _takes_sparse: ClassVar[bool] = True
    _dtypes: ClassVar[tuple[type, ...]] = (np.float64, np.float32)  # any other becomes the first

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file that `metamr.load` and the command can read. It makes no collective call."""
        check_is_fitted(self)
        model = self._model()
        try:
            model.save(path)
        except ValueError as error:
            raise OSError(str(error)) from None

    def _model(self) -> _core.Model:
        """The library's model, from the fitted attributes."""
        raise NotImplementedError

    def _adopt(self, model: Any) -> None:
        """Sets the fitted attributes that the library's model holds."""
        raise NotImplementedError

    def _finish(self, model: _core.Model, *reports: _core.Report) -> Self:
        """Ends a fit or a load."""
        if any(report.reason == "interrupted" for report in reports):
            raise KeyboardInterrupt  # on the ranks that got no signal themselves
        self._adopt(model)
        self._schema = model.schema
        self._seconds = sum(report.seconds for report in reports)  # within the library
        for report in reports:
            self._tell(report)
        return self

    def _tell(self, report: _core.Report) -> None:
        name = type(self).__name__
        if getattr(self, "verbose", 0):
            print(f"{name}: {report.reason} after {report.rounds} rounds, with the objective {report.objective:.10g}")
        if report.reason != "converged":
            sooner = "Raise max_iter" if hasattr(self, "max_iter") else "Raise tol, or give dense rows"
            remedy = sooner if report.reason == "round limit" else "Scale the columns, or add a penalty"
            message = f"{name} has not converged after {report.rounds} rounds ({report.reason}). {remedy}."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _check_parameters(self) -> None:
        """Defaults need no check."""
        for name, value in vars(self).items():
            rule = self._rules.get(name) or _SHARED_RULES.get(name)
            if rule and value is not getattr(type(self), name, rule) and not rule.allows(value):
                raise ValueError(f"the {name!r} parameter of {type(self).__name__} must be {rule.text}, not {value!r}")

    def _run(self) -> _core.Run:
        rounds, tolerance = getattr(self, "max_iter", None), getattr(self, "tol", None)
        return _core.Run(rounds, tolerance, _core.Sync[self.sync], self._hears_ctrl_c())

    @staticmethod
    def _hears_ctrl_c() -> bool:
        return threading.current_thread() is threading.main_thread()

    def _seed(self, rows: Rows) -> int:
        """Collective. Rank 0's. A whole number is the seed that the command takes."""
        with rows.ranks.together():
            state = vars(self)["random_state"]
            is_seed = isinstance(state, Integral) and 0 <= int(state) < 2**64
            seed = int(state if is_seed else check_random_state(state).randint(2**31))
        return rows.ranks.gather(seed)[0]

    def _features(self, X: Any, ranks: Ranks, fits: bool) -> Rows:
        gpu = None if self.device == "cpu" else _arrays.gpu_of(X)
        if gpu is not None and self.device not in ("auto", "cuda", f"cuda:{gpu}"):
            raise ValueError(f"X is on GPU {gpu}, but device is {self.device!r}")
        leaf = _arrays.leaf_on(self.device if gpu is None else f"cuda:{gpu}", self.comm is not None)
        least = 1 if self.comm is None else 0
        if gpu is not None:
            x = _arrays.export(_arrays.gpu_rows(X), leaf)
            if len(x.shape) != 2 or x.shape[0] < least or x.shape[1] < 1 or x.dtype == "other":
                raise ValueError(f"X must be a matrix of float32 or float64 and not empty, but has the shape {x.shape}")
            return Rows(X, ranks, leaf, validate_data(self, x, reset=fits, skip_check_array=True))
        # A fit finds a value that is not finite itself, so a matrix that is ready needs no other check.
        x = _arrays.to_host(X)
        if fits and type(x) is np.ndarray and x.ndim == 2 and x.size > 0 and x.dtype in self._dtypes:
            self.n_features_in_: int = x.shape[1]
            return Rows(X, ranks, leaf, x)
        x = validate_data(
            self,
            x,
            reset=fits,
            accept_sparse="csr" if self._takes_sparse else False,
            dtype=self._dtypes,
            ensure_all_finite=not fits,
            ensure_min_samples=least,
        )
        return Rows(X, ranks, leaf, sparse_rows(x) if sparse.issparse(x) else x)

    def _set_targets(self, rows: Rows, y: Any) -> None:
        rows.set_targets(y)

    def _shared_rows(self, X: Any, y: Any, sample_weight: Any, fits: bool) -> Rows:
        """Collective."""
        ranks = Ranks(self.comm)
        with ranks.together():
            self._check_parameters()
            if not fits:
                check_is_fitted(self)
            rows = self._features(X, ranks, fits)
            if isinstance(self, ClassifierMixin | RegressorMixin):
                if y is None:
                    raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
                self._set_targets(rows, y)
            if sample_weight is not None:
                rows.set_weights(sample_weight)
        rows.agree()
        return rows

    def _training_rows(self, X: Any, y: Any = None, sample_weight: Any = None) -> Rows:
        """Collective. Forgets any earlier fit, so that one that fails leaves no mixture of two."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_schema"]:
            delattr(self, name)
        rows = self._shared_rows(X, y, sample_weight, fits=True)
        rows.schema = _core.Schema(self._feature_names(), [])
        return rows

    def _feature_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", []))

    def _apply(self, X: Any, call: Callable[[_core.Table], NDArray[Any]]) -> tuple[Rows, NDArray[Any]]:
        """The rows, and what a model's call gives for them. No other rank takes part."""
        rows = self._own_rows(X)
        with rows.table() as table:
            if rows.is_on_gpu:
                table.check_finite()
            return rows, call(table)

    def _own_rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        self._check_parameters()
        return self._features(X, Ranks(None), fits=False)

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        if tags.transformer_tags is not None:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    # A communicator is shared between copies, and means nothing in another process.

    def __sklearn_clone__(self) -> Self:
        plain = object.__new__(type(self))
        plain.__dict__.update(vars(self), comm=None)
        twin: Self = BaseEstimator.__sklearn_clone__(plain)
        twin.comm = self.comm
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(vars(self) | {"comm": None}, memo), comm=self.comm)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        if self.comm is not None and not self.__sklearn_is_fitted__():
            raise TypeError("an estimator with a comm cannot be pickled before its fit, which needs all ranks")
        return {**super().__getstate__(), "comm": None}
