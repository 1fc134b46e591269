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

ROWS, COLUMNS, RUNS = 20_000, 16, 15


def placed(array: Any) -> Any:
    if sys.argv[1:] != ["cuda"]:
        return array
    import torch

    return torch.tensor(array, device="cuda")


def main() -> None:
    warnings.simplefilter("ignore")
    device = "cuda" if sys.argv[1:] == ["cuda"] else "cpu"
    rows = np.random.default_rng(0).random((ROWS, COLUMNS), np.float32)
    x, target, labels = placed(rows), placed(rows.sum(axis=1)), placed(rows[:, :3].argmax(axis=1))
    fits: list[tuple[Any, Any]] = [
        (metamr.Ridge(device=device), target),
        (metamr.Lasso(1e-3, max_iter=2, device=device), target),
        (metamr.LogisticRegression(max_iter=2, device=device), labels),
        (metamr.KMeans(max_iter=2, random_state=0, device=device), None),
        (metamr.PCA(2, device=device), None),
        (metamr.NMF(2, max_iter=2, device=device), None),
    ]
    for estimator, y in fits:
        beyond = []
        for _ in range(RUNS):
            start = time.perf_counter()
            estimator.fit(x, y)
            beyond.append(time.perf_counter() - start - estimator._seconds)
        print(f"{device}/python_overhead/{type(estimator).__name__},{statistics.median(beyond) * 1e6:.0f}")


if __name__ == "__main__":
    main()
