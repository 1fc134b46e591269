"""Prints how many microseconds a fit from Python takes beyond the library's call, which times itself.

usage: python_overhead.py [cuda]      with the module installed or on PYTHONPATH; cuda takes PyTorch tensors
"""

import statistics
import sys
import time
import warnings
from typing import Any

import metamr
import numpy as np

COLUMNS = 16
RUNS_FOR_ROWS = {20_000: 15, 1_000_000: 7}


def placed(array: Any) -> Any:
    if sys.argv[1:] != ["cuda"]:
        return array
    import torch

    return torch.tensor(array, device="cuda")


def measure(count: int, runs: int) -> None:
    device = "cuda" if sys.argv[1:] == ["cuda"] else "cpu"
    rows = np.random.default_rng(0).random((count, COLUMNS), np.float32)
    classes = rows[:, :3].argmax(axis=1)
    x, target = placed(rows), placed(rows.sum(axis=1))
    fits: dict[str, tuple[Any, Any]] = {
        "Ridge": (metamr.Ridge(), target),
        "Lasso": (metamr.Lasso(1e-3, max_iter=2), target),
        "LogisticRegression": (metamr.LogisticRegression(max_iter=2), placed(classes.astype(np.float32))),
        "LogisticRegression/int64": (metamr.LogisticRegression(max_iter=2), placed(classes)),
        "LinearSVC": (metamr.LinearSVC(max_iter=2), placed((classes > 0).astype(np.float32))),
        "KMeans": (metamr.KMeans(max_iter=2, random_state=0), None),
        "PCA": (metamr.PCA(2), None),
        "NMF": (metamr.NMF(2, max_iter=2), None),
    }
    for name, (estimator, y) in fits.items():
        estimator.set_params(device=device)
        beyond = []
        for _ in range(runs):
            start = time.perf_counter()
            estimator.fit(x, y)
            beyond.append(time.perf_counter() - start - estimator._seconds)
        print(f"{device}/python_overhead/{count}/{name},{statistics.median(beyond) * 1e6:.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for sizes in RUNS_FOR_ROWS.items():
        measure(*sizes)
