"""One call's input, checked and ready for the library."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from . import _arrays, _core
from ._ranks import Ranks


def sparse_rows(matrix: Any) -> Any:
    """The CSR matrix itself if its indices ascend in each row, and otherwise a copy in which they do."""
    if matrix.shape[1] > np.iinfo(np.int32).max:
        raise ValueError(f"sparse rows may have up to 2³¹ - 1 columns, not {matrix.shape[1]}")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _exported(array: Any, dtype: Any) -> _core.Array:
    if isinstance(array, _core.Array):
        return array
    return _core.Array(_arrays.host_rows(np.asarray(array, dtype)))


@dataclass
class Rows:
    """This rank's rows. `x` and `y` are each NumPy's, or were exported from a GPU; `x` may be SciPy's CSR too."""

    source: Any  # as the caller gave it
    ranks: Ranks
    leaf: _core.Level
    x: Any
    y: Any = None
    weights: NDArray[Any] | None = None
    schema: _core.Schema = field(default_factory=lambda: _core.Schema([], []))
    total_rows: int = 0  # this and the next are over all ranks
    total_weight: float = 0

    @property
    def count(self) -> int:
        return int(self.x.shape[0])

    @property
    def columns(self) -> int:
        return int(self.x.shape[1])

    @property
    def dtype(self) -> str:
        return "float32" if self.x.dtype == "float32" else "float64"

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.x))

    @property
    def is_on_gpu(self) -> bool:
        return isinstance(self.x, _core.Array)

    def check_count(self, array: Any, name: str) -> None:
        if array.shape[0] != self.count:
            raise ValueError(f"inconsistent numbers of samples: X has {self.count}, and {name} has {array.shape[0]}")

    def set_targets(self, y: Any) -> None:
        """Takes one or several columns of numbers."""
        if self.is_on_gpu and _arrays.gpu_of(y) == _arrays.gpu_of(self.source):
            self.y = _arrays.export(_arrays.gpu_rows(y, self.dtype), self.leaf)
        else:
            y = _arrays.to_host(y)
            if type(y) is not np.ndarray or y.dtype.kind != "f" or y.size == 0:
                y = check_array(y, dtype=self.dtype, ensure_2d=False, ensure_min_samples=0, input_name="y")
            self.y = y
        if len(self.y.shape) not in (1, 2):
            raise ValueError(f"y must have one or two dimensions, not {len(self.y.shape)}")
        self.check_count(self.y, "y")

    def set_weights(self, sample_weight: Any) -> None:
        weights = np.asarray(_arrays.to_host(sample_weight), self.dtype)
        self.weights = np.full(self.count, weights) if weights.ndim == 0 else weights
        if self.weights.shape != (self.count,):
            raise ValueError(f"sample_weight has the shape {self.weights.shape}, but X's rows need ({self.count},)")
        if self.count > 0 and not 0 <= self.weights.min() <= self.weights.max() < np.inf:
            raise ValueError("sample_weight must be finite and not negative")

    def agree(self) -> None:
        """Collective. Sets the totals, and gives a rank without rows the others' kind of them."""
        weight = self.count if self.weights is None else float(self.weights.sum(dtype=np.float64))
        kind = (self.is_sparse, self.dtype, self.columns, None if self.y is None else tuple(self.y.shape[1:]))
        shards = self.ranks.gather((self.count, weight, self.weights is not None, kind))
        self.total_rows = sum(shard[0] for shard in shards)
        self.total_weight = sum(shard[1] for shard in shards)
        kinds = list(dict.fromkeys(shard[3] for shard in shards if shard[0] > 0))
        if not kinds:
            raise ValueError("no rank has any rows")
        if len(kinds) > 1:
            raise ValueError(f"the ranks' rows differ in (sparse, dtype, columns, shape of a target): {kinds}")
        if self.total_weight == 0:
            raise ValueError("sample_weight is zero for all rows")
        if self.count == 0:
            is_sparse, dtype, columns, target = kinds[0]
            self.x = (sparse.csr_array if is_sparse else np.empty)((0, columns), dtype=dtype)
            self.y = None if target is None else np.empty((0, *target), dtype)
        if self.weights is None and any(shard[2] for shard in shards):
            self.weights = np.ones(self.count, self.dtype)

    def append_constant(self, value: float) -> None:
        """Copies the features, with one more column."""
        column = np.full((self.count, 1), value, self.dtype)
        if self.is_sparse:
            self.x = sparse_rows(sparse.hstack([self.x, sparse.csr_array(column)], format="csr"))
        elif self.is_on_gpu and (library := _arrays.namespace(self.source)) is not np:
            parts = [_arrays.gpu_rows(self.source), _arrays.like(self.source, column)]
            self.x = _arrays.export(library.concatenate(parts, axis=1), self.leaf)
        else:
            self.x = np.hstack([self.on_host(), column])

    @contextmanager
    def table(self) -> Iterator[_core.Table]:
        """Collective. The rows as the library's data set."""
        with self.ranks.together():
            given = {"x": self.x.data if self.is_sparse else self.x, "y": self.y, "weights": self.weights}
            parts = {name: _exported(array, self.dtype) for name, array in given.items() if array is not None}
            if self.is_sparse:
                parts["offsets"] = _exported(self.x.indptr, np.int64)
                parts["indices"] = _exported(self.x.indices, np.int32)
        table = _core.open_table(self.leaf, self.ranks.handle, self.schema, columns=self.columns, **parts)
        try:
            yield table
        finally:
            table.close()

    def on_host(self) -> NDArray[Any]:
        """Dense features as NumPy's."""
        return np.asarray(check_array(_arrays.to_host(self.source), ensure_min_samples=0) if self.is_on_gpu else self.x)

    def give(self, result: NDArray[Any]) -> Any:
        """A result for each row, where the input lives."""
        return _arrays.like(self.source, result)

    def give_numbers(self, result: NDArray[Any], *width: int) -> Any:
        """The same for real numbers, which get the rows' precision."""
        return self.give(result.reshape(self.count, *width).astype(self.dtype, copy=False))
