"""Times LIBLINEAR's SVM on the rows that bench_admm left, and prints a `name,microseconds` line.

    python3 svm.py sklearn

It gets the loosest tolerance, and then the fewest passes, that bring it to the objective that bench_admm had to reach.
"""

import os
import warnings
from functools import partial
from pathlib import Path

from timing import median_us

L2 = 1e-4


def time_liblinear() -> None:
    import numpy as np
    from sklearn.svm import LinearSVC

    folder = Path(os.environ["BENCH_FILES"])
    x, y, goal = (np.fromfile(folder / f"admm_svm_{name}_0.bin") for name in ("x", "labels", "goal"))
    x = x.reshape(len(y), -1)

    def model_of(tolerance: float, passes: int) -> LinearSVC:
        return LinearSVC(loss="hinge", C=1 / (L2 * len(y)), tol=tolerance, max_iter=passes, dual=True, random_state=0)

    def reaches_goal(model: LinearSVC) -> bool:
        losses = np.maximum(1 - y * model.fit(x, y).decision_function(x), 0)
        return bool(losses.mean() + L2 / 2 * (model.coef_**2).sum() <= goal[0])

    warnings.simplefilter("ignore")  # that it has run out of passes
    tolerance = next(t for t in (1, 0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4) if reaches_goal(model_of(t, 1 << 20)))
    model = next(m for m in (model_of(tolerance, 1 << bits) for bits in range(21)) if reaches_goal(m))
    print(f"liblinear_svm/{len(y)}x{x.shape[1]},{median_us(partial(model.fit, x, y), lambda: None, 5)}")


if __name__ == "__main__":
    time_liblinear()
