"""The kinds of array that a fit takes."""

import tracemalloc

import metamr
import numpy as np
import pandas as pd
import pytest
from metamr import _core
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import GROUP, TARGET, X, cases, name_of, output_of
from threadpoolctl import threadpool_limits


class OnlyDlpack:
    """An array of a library that metamr has never heard of."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def peak_bytes_of(estimator, x, y):
    """The most that Python and NumPy hold at once during a fit."""
    tracemalloc.start()
    estimator.fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def with_repeats_out_of_order(array):
    rows, columns = array.shape
    halves = np.tile(array[:, ::-1] / 2, 2).ravel()
    indices = np.tile(np.arange(columns)[::-1], 2 * rows)
    return sparse.csr_array((halves, indices, np.arange(rows + 1) * 2 * columns), shape=array.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: np.c_[x, x][:, :6],
        lambda x: x.repeat(2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f8"),
        read_only,
        unaligned,
        OnlyDlpack,
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csr_matrix,
        sparse.coo_array,
        with_repeats_out_of_order,
    ],
)
def test_any_layout_gives_the_same_fit(form):
    expected = metamr.Ridge().fit(X, TARGET).predict(X)
    assert_allclose(metamr.Ridge().fit(form(X), TARGET).predict(form(X)), expected, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, lambda x: x[::2, 3:], read_only, OnlyDlpack, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", [metamr.LogisticRegression, metamr.LinearSVC])
def test_rows_are_not_copied(form, dtype, kind):
    x = np.random.default_rng(0).random((4000, 100), dtype)
    given = form(x)
    y = np.arange(getattr(given, "shape", x.shape)[0]) % 2
    assert peak_bytes_of(kind(C=1e-3, tol=0.1, device="cpu"), given, y) < x.nbytes / 8


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_class_numbers_of_the_rows_type_are_not_copied(dtype):
    x = np.random.default_rng(0).random((50_000, 1), dtype)
    y = (np.arange(len(x)) % 2).astype(dtype)
    assert peak_bytes_of(metamr.LogisticRegression(tol=0.1, device="cpu"), x, y) < y.nbytes / 8


LABELS = {
    "f4 f8 i1 i2 i4 i8 >i4 f2": ([0, 1, 2], [1, 2, 3], [-1, 1, 30], [-33, -2, -1], [-100, 0, 100]),
    "u1 u2 u4 u8": ([0, 1, 2], [0, 32, 255]),
    "f4 f8 i4 i8": ([-65_536, 0, 65_536], [-65_537, 0, 1], [0, 1, 2**30]),
    "u8": ([0, 1, 2**64 - 1],),
}


@pytest.mark.parametrize(
    ("dtype", "classes"),
    [(dtype, each) for names, lists in LABELS.items() for dtype in names.split() for each in lists],
)
def test_labels_of_any_type_and_range_give_the_same_fit(dtype, classes):
    classes = np.array(classes, dtype)
    expected = metamr.LogisticRegression(tol=0.1).fit(X, np.array(["a", "b", "c"])[GROUP])
    classifier = metamr.LogisticRegression(tol=0.1).fit(X, classes[GROUP].repeat(2)[::2])
    assert_array_equal(classifier.classes_, classes, strict=True)
    assert_array_equal(classifier.coef_, expected.coef_)


def test_threads_share_many_labels():
    with threadpool_limits(3, "openmp"):
        leaf = _core.leaf(_core.Device.cpu)
    labels = np.zeros(400_000)
    labels[[200_000, -1]] = -3, 5
    classes = _core.small_classes(leaf, labels)
    assert_array_equal(classes, [-3, 0, 5])
    numbers = np.full(len(labels), np.nan, np.float32)
    _core.number_labels(leaf, labels, classes, np.arange(3, dtype=np.int32), numbers)
    assert_array_equal(numbers, np.searchsorted(classes, labels))
    labels[200_001] = 0.5
    assert _core.small_classes(leaf, labels) is None


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("row", [0, 100, -1])
@pytest.mark.parametrize(("label", "text"), [(0.5, "continuous"), (np.nan, "NaN"), (-np.inf, "infinity")])
def test_one_label_that_is_no_class_is_refused(dtype, row, label, text):
    y = GROUP.astype(dtype)
    y[row] = label
    with pytest.raises(ValueError, match=text):
        metamr.LogisticRegression().fit(X, y)


@pytest.mark.parametrize("case", cases(), ids=name_of)
def test_float32_stays_float32(case):
    estimator, x, y = case
    expected = output_of(estimator.fit(x, y), x)
    found = output_of(estimator.fit(x.astype(np.float32), y), x.astype(np.float32))
    assert found.dtype == np.float32
    assert_allclose(found, expected, atol=0.02)


def test_frames_keep_their_names():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    labels = pd.Series(np.array(["x", "y", "z"])[GROUP], dtype="category")
    classifier = metamr.LogisticRegression().fit(frame, labels)
    assert_array_equal(classifier.feature_names_in_, frame.columns)
    assert classifier.score(frame, labels) == metamr.LogisticRegression().fit(X, GROUP).score(X, GROUP)
    with pytest.raises(ValueError, match="order"):
        classifier.predict(frame[list("fedcba")])
    pca = metamr.PCA().set_output(transform="pandas").fit(frame)
    assert list(pca.transform(frame).columns[:2]) == ["pca0", "pca1"]
    assert_allclose(pca.inverse_transform(pca.transform(frame)), X, atol=1e-9)


def test_damaged_sparse_rows_are_refused():
    rows = sparse.csr_array(X)
    rows.indices[-1] = 6
    with pytest.raises(ValueError, match="index 6"):
        metamr.Ridge().fit(rows, TARGET)


@pytest.mark.parametrize("case", cases(), ids=name_of)
def test_torch_tensors_on_the_host(case):
    torch = pytest.importorskip("torch")
    estimator, x, y = case
    expected = output_of(estimator.fit(x, y), x)
    tensor = torch.tensor(x, requires_grad=True)
    found = output_of(estimator.fit(tensor, None if y is None else torch.tensor(y)), tensor)
    assert isinstance(found, torch.Tensor)
    assert_allclose(found.numpy(), expected, atol=1e-9)
