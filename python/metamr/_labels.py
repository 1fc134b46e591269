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


class _OwnLabels:
    """One rank's labels, and their classes in order. Small whole numbers need no sorting, and take a quicker way."""

    def __init__(self, rows: Rows) -> None:
        self._rows, labels = rows, rows.y
        self._small = None
        if labels.dtype.kind in "biuf" and labels.dtype.isnative and labels.itemsize <= 8:
            self._plain = _arrays.host_rows(labels.view(np.uint8) if labels.dtype == bool else labels)
            self._small = _core.small_classes(rows.leaf, self._plain)
        if self._small is None and labels.size > 0:
            _check_finite(labels)
            check_classification_targets(labels)
        self.classes = np.unique(labels) if self._small is None else self._small.astype(labels.dtype)

    def numbers_among(self, classes: NDArray[Any]) -> NDArray[Any]:
        """Each row's place among these classes. Labels that are such numbers in the rows' type are not copied."""
        rows = self._rows
        if self._small is None:
            return np.asarray(np.searchsorted(classes, rows.y) if rows.count > 0 else rows.y)
        places = classes.searchsorted(self.classes)
        if self._plain.dtype == rows.dtype and places.tolist() == self._small.tolist():
            return self._plain
        numbers = np.empty(rows.count, rows.dtype)
        _core.number_labels(rows.leaf, self._plain, self._small, places.astype(np.int32), numbers)
        return numbers


class _GpuLabels:
    """The same for numbers that stay on the rows' GPU, where their own library sorts them."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._library = rows, _arrays.namespace(rows.y)
        with _arrays.on_device_of(rows.y):
            self.classes = _arrays.to_host(self._library.unique(rows.y))
        _check_finite(self.classes)
        if (fractions := self.classes[self.classes % 1 != 0]).size > 0:
            check_classification_targets(fractions)

    @staticmethod
    def suit(rows: Rows, y: Any) -> bool:
        is_beside_rows = rows.is_on_gpu and _arrays.gpu_of(y) == _arrays.gpu_of(rows.source)
        if not (is_beside_rows and _arrays.is_writable_on_gpu(y) and y.ndim == 1 and len(y) > 0):
            return False
        return str(y.dtype).removeprefix("torch.") in ("int32", "int64", "float32", "float64")

    def numbers_among(self, classes: NDArray[Any]) -> _core.Array:
        rows, labels = self._rows, self._rows.y
        with _arrays.on_device_of(labels):
            numbers = self._library.searchsorted(_arrays.like(labels, classes), labels)
        return _arrays.export(_arrays.gpu_rows(numbers, rows.dtype), rows.leaf)


def _check_finite(labels: NDArray[Any]) -> None:
    if labels.dtype.kind in "fO":
        assert_all_finite(labels, input_name="y")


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
            rows.y = _arrays.to_host(rows.y)
            _check_finite(rows.y)
            if rows.count > 0 and isinstance(rows.y[0], str) != isinstance(self.classes_[0], str):
                raise ValueError(f"y has labels such as {rows.y[0]!r}, but the classes are like {self.classes_[0]!r}")
            is_hit = np.asarray(_arrays.to_host(self.predict(X))) == rows.y if rows.count > 0 else np.empty(0, bool)
            hits = float(is_hit.sum() if rows.weights is None else rows.weights[is_hit].sum(dtype=np.float64))
        return sum(rows.ranks.gather(hits)) / rows.total_weight

    def _class_numbers(self, table: _core.Table) -> NDArray[np.int32]:
        raise NotImplementedError

    def _set_targets(self, rows: Rows, y: Any) -> None:
        if getattr(self, "class_weight", None) is None and _GpuLabels.suit(rows, y):
            rows.y = _arrays.gpu_vector(y)
        else:
            y = _arrays.to_host(y)
            rows.y = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
        rows.check_count(rows.y, "y")

    def _labelled_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        """Collective. Sets `classes_` to those of all ranks, and gives the rows their numbers."""
        rows = self._training_rows(X, y, sample_weight)
        with rows.ranks.together():
            own = _OwnLabels(rows) if isinstance(rows.y, np.ndarray) else _GpuLabels(rows)
        found = [classes for classes in rows.ranks.gather(own.classes) if classes.size > 0]
        if len({classes.dtype.kind in "biuf" for classes in found}) > 1:
            raise ValueError("some ranks' labels are numbers, and others' are not")
        self.classes_: NDArray[Any] = found[0] if len(found) == 1 else np.unique(np.concatenate(found))
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}, but a classifier needs at least 2 classes")
        with rows.ranks.together():
            rows.y = own.numbers_among(self.classes_)
        rows.schema = _core.Schema(self._feature_names(), [_text_of(label) for label in self.classes_.tolist()])
        return rows

    def _adopt_classes(self, schema: _core.Schema, count: int) -> None:
        """A fit has the labels themselves, and a file only their text."""
        if "classes_" not in vars(self):
            self.classes_ = _labels_of(schema.classes, count)
