"""PyTorch's and CuPy's arrays on a GPU. It needs no pytest: run it as a program. It exits with 77 if it has to skip."""

import sys

try:  # first, as they need their own CUDA libraries
    import cupy
    import torch
except ImportError:
    torch = None

import metamr
import numpy as np
from numpy.testing import assert_allclose, assert_raises_regex
from sklearn.base import clone
from support import TARGET, X, cases, name_of, output_of

if torch is None or not metamr.gpus():
    print("skipped: this needs a GPU, PyTorch and CuPy")
    sys.exit(77)


def on_gpu(array):
    return None if array is None else torch.tensor(array, device="cuda")


def results_are_the_cpus_and_stay_on_the_gpu():
    for case in cases():
        estimator, x, y = case
        expected = output_of(clone(estimator).set_params(device="cpu").fit(x, y), x)
        found = output_of(estimator.fit(on_gpu(x), on_gpu(y)), on_gpu(x))
        assert found.is_cuda, name_of(case)
        assert_allclose(found.cpu().numpy(), expected, atol=0.02, err_msg=name_of(case))


def any_layout_gives_the_same_fit():
    expected = metamr.Ridge(device="cpu").fit(X, TARGET).coef_
    x = on_gpu(X)
    for given in (x.T.contiguous().T, torch.cat([x, x], 1)[:, 6:], x.float(), x.clone().requires_grad_(), X):
        for device in ("auto", "cpu"):
            assert_allclose(metamr.Ridge(device=device).fit(given, TARGET).coef_, expected, atol=1e-4)


def the_producers_stream_is_awaited():
    ready, y = on_gpu(X), on_gpu(TARGET)
    ridge = metamr.Ridge().fit(ready, y)
    expected = ridge.predict(ready)
    x = torch.zeros_like(ready)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        x.copy_(ready)
        assert torch.equal(ridge.predict(x), expected)


def rows_are_not_copied():
    x = torch.rand(1 << 20, 32, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    mean = metamr.PCA(2).fit(x).mean_
    assert torch.cuda.max_memory_allocated() == before
    assert_allclose(mean, np.full(32, 0.5), atol=0.01)


def labels_on_the_gpu_give_the_same_classes():
    names = np.array([-7, 3, 100_000])[X[:, :3].argmax(axis=1)]
    expected = metamr.LogisticRegression(device="cpu").fit(X, names)
    for place in (on_gpu, cupy.asarray):
        for dtype in (np.int32, np.int64, np.float32, np.float64):
            y = place(np.stack([names, names], 1).astype(dtype))[:, 0]
            found = metamr.LogisticRegression().fit(place(X), y)
            assert found.classes_.tolist() == [-7, 3, 100_000] and found.classes_.dtype == dtype
            assert_allclose(found.coef_, expected.coef_, atol=1e-3)
            assert found.score(place(X), y) == expected.score(X, names)
        for bad, message in ((np.nan, "NaN"), (0.5, "continuous")):
            with assert_raises_regex(ValueError, message):
                metamr.LogisticRegression().fit(place(X), place(np.append(names[1:], bad)))


def k_means_labels_stay_on_the_gpu():
    for place in (on_gpu, cupy.asarray):
        x = place(X)
        found = metamr.KMeans(3, random_state=0).fit(x)
        assert found.labels_.device == x.device
        assert found.labels_.tolist() == found.predict(x).tolist()


def cupy_arrays_give_cupy_results():
    for case in cases():
        estimator, x, y = case
        expected = output_of(clone(estimator).set_params(device="cpu").fit(x, y), x)
        with cupy.cuda.Stream(non_blocking=True):
            found = output_of(estimator.fit(cupy.asarray(x), y if y is None else cupy.asarray(y)), cupy.asarray(x))
            assert isinstance(found, cupy.ndarray), name_of(case)
            assert_allclose(found.get(), expected, atol=0.02, err_msg=name_of(case))


def any_cupy_layout_gives_the_same_fit():
    expected = metamr.Ridge(device="cpu").fit(X.round(), TARGET).coef_
    x = cupy.asarray(X.round())
    for given in (cupy.asfortranarray(x), cupy.hstack([x, x])[:, 6:], x.astype("float32"), x.astype("int32")):
        for device in ("auto", "cpu"):
            assert_allclose(metamr.Ridge(device=device).fit(given, TARGET).coef_, expected, atol=1e-4)


for test in (
    results_are_the_cpus_and_stay_on_the_gpu,
    any_layout_gives_the_same_fit,
    the_producers_stream_is_awaited,
    rows_are_not_copied,
    labels_on_the_gpu_give_the_same_classes,
    k_means_labels_stay_on_the_gpu,
    cupy_arrays_give_cupy_results,
    any_cupy_layout_gives_the_same_fit,
):
    test()
    print("passed:", test.__name__, flush=True)
