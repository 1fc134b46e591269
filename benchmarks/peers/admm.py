"""Times LIBLINEAR on the rows that bench_admm left, and prints a `name,seconds` line.

    python3 admm.py sklearn

It gets the loosest of its tolerances that brings it within a relative 1e-6 of the best objective that bench_admm found.
"""

import os
import time
import warnings
from pathlib import Path

STRENGTH = 10  # l1 times the rows


def time_liblinear() -> None:
    import numpy as np
    import scipy.sparse
    from sklearn.linear_model import LogisticRegression

    folder = Path(os.environ["BENCH_FILES"])
    ranks = len(list(folder.glob("admm_labels_*.bin")))

    def read(name: str, dtype: str) -> list[np.ndarray]:
        return [np.fromfile(folder / f"admm_{name}_{rank}.bin", dtype) for rank in range(ranks)]

    indices = np.concatenate(read("indices", "i4"))
    offsets = np.cumsum(np.concatenate([[0], *map(np.diff, read("offsets", "i8"))])).astype("i4")
    x = scipy.sparse.csr_matrix((np.ones(len(indices)), indices, offsets))
    y = np.concatenate(read("labels", "f8"))
    goal = read("goal", "f8")[0][0]

    warnings.simplefilter("ignore")  # versions differ in how they want to be asked for L1
    for tolerance in (1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6, 1e-7):
        model = LogisticRegression(penalty="l1", C=1 / STRENGTH, solver="liblinear", fit_intercept=False, tol=tolerance)
        start = time.perf_counter()
        w = model.fit(x, y).coef_[0]
        seconds = time.perf_counter() - start
        if np.logaddexp(0, -y * (x @ w)).mean() + STRENGTH * np.abs(w).sum() / len(y) <= goal:
            print(f"admm/liblinear/seconds,{seconds}")
            return


if __name__ == "__main__":
    time_liblinear()
