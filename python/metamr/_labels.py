"""Classifiers' labels, which the library knows by their numbers and their text."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _arrays, _core
from ._estimator import Estimator
from ._rows import Rows

_FEW = 1 << 16


def _distinct(labels: NDArray[Any]) -> NDArray[Any]:
    """In order. Small whole numbers are counted, which is far quicker than sorting them."""
    if labels.size == 0:
        return labels
    if labels.dtype.kind in "biu" and labels.min() >= 0 and int(labels.max()) < _FEW:
        return np.flatnonzero(np.bincount(labels.astype(np.intp, copy=False))).astype(labels.dtype)
    check_classification_targets(labels)
    return np.unique(labels)


def _text_of(label: Any) -> str:
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def _labels_of(texts: list[str], count: int) -> NDArray[Any]:
    """Numbers or truth values if all texts read back as they were written, and otherwise the texts."""
    if not texts:
        return np.arange(count)
    if texts == ["False", "True"]:
        return np.array([False, True])
    for kind in (int, float):
        try:
            numbers = [kind(text) for text in texts]
        except ValueError:
            continue
        if list(map(_text_of, numbers)) == texts and all(map(math.isfinite, numbers)):
            return np.array(numbers)
    return np.array(texts)


class Classifier(ClassifierMixin, Estimator):
    def predict(self, X: Any) -> Any:
        """The class of each row."""
        rows, numbers = self._apply(X, self._class_numbers)
        return rows.give(self.classes_[numbers])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. With a `comm` it is collective, and over all ranks' rows."""
        rows = self._shared_rows(X, y, sample_weight, fits=False)
        with rows.ranks.together():
            is_hit = np.asarray(_arrays.to_host(self.predict(X))) == rows.y if rows.count > 0 else np.empty(0, bool)
            hits = float(is_hit.sum() if rows.weights is None else rows.weights[is_hit].sum(dtype=np.float64))
        return sum(rows.ranks.gather(hits)) / rows.total_weight

    def _class_numbers(self, table: _core.Table) -> NDArray[np.int32]:
        raise NotImplementedError

    def _set_targets(self, rows: Rows, y: Any) -> None:
        y = _arrays.to_host(y)
        rows.y = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
        if rows.y.dtype.kind in "fO":
            assert_all_finite(rows.y, input_name="y")
        rows.check_count(rows.y, "y")

    def _labelled_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        """Collective. Sets `classes_` to those of all ranks, and gives the rows their numbers."""
        rows = self._training_rows(X, y, sample_weight)
        with rows.ranks.together():
            own = _distinct(rows.y)
        found = [classes for classes in rows.ranks.gather(own) if classes.size > 0]
        if len({classes.dtype.kind in "biuf" for classes in found}) > 1:
            raise ValueError("some ranks' labels are numbers, and others' are not")
        self.classes_: NDArray[Any] = found[0] if len(found) == 1 else np.unique(np.concatenate(found))
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}, but a classifier needs at least 2 classes")
        if self.classes_.tolist() != list(range(len(self.classes_))) and rows.count > 0:
            rows.y = np.searchsorted(self.classes_, rows.y)
        rows.schema = _core.Schema(self._feature_names(), [_text_of(label) for label in self.classes_.tolist()])
        return rows

    def _adopt_classes(self, schema: _core.Schema, count: int) -> None:
        """A fit has the labels themselves, and a file only their text."""
        if "classes_" not in vars(self):
            self.classes_ = _labels_of(schema.classes, count)
