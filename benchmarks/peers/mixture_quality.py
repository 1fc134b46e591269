"""Compares the likelihood of `metamr gmm` with scikit-learn's GaussianMixture, both with default options.

    python3 mixture_quality.py path/to/metamr [SET ...]

Prints the median over ten seeds of the mean log-likelihood, for each set and kind of covariance, and how many of our
fits converged. Fails if one of our medians is more than 0.1% below scikit-learn's.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.mixture import GaussianMixture

SEEDS = range(10)
MARGIN = 1e-3
LARGE = 25  # times the rows: enough for our start to take a sample


def made_up_sets(times: int) -> Iterator[tuple[str, Any, int]]:
    """With so many times their rows, but for the outliers."""
    random = np.random.default_rng(0)

    def groups(sizes: list[int], spreads: list[float], columns: int, reach: float) -> Any:
        centers = random.uniform(-reach, reach, (len(sizes), columns))
        parts = zip(centers, spreads, sizes, strict=True)
        return np.concatenate([random.normal(center, spread, (times * n, columns)) for center, spread, n in parts])

    yield "unequal-sizes", groups([500, 100, 30, 10], [1] * 4, 3, 8), 4
    yield "unequal-variances", groups([150] * 4, [0.1, 0.5, 1, 4], 2, 6), 4
    yield "anisotropic", groups([120] * 4, [1] * 4, 2, 8) @ [[0.6, -0.6], [-0.4, 0.8]], 4
    yield "badly-scaled", groups([120] * 4, [1] * 4, 4, 6) * [1e-2, 1, 30, 1e3], 4
    yield "heavy-tails", groups([150] * 3, [0] * 3, 3, 10) + random.standard_t(2, (times * 450, 3)), 3
    yield "duplicates", np.repeat(groups([20] * 4, [1] * 4, 3, 5), random.integers(1, 12, times * 80), axis=0), 4
    yield "constant-column", np.c_[groups([100] * 4, [1] * 4, 3, 5), np.full(times * 400, 7.0)], 4
    yield "counts", random.poisson(np.repeat(random.gamma(1, 3, (4, 6)), times * 120, axis=0)).astype(float), 4
    yield "overlapping", groups([150] * 4, [1] * 4, 2, 2), 4
    yield "many-groups", groups([30] * 20, [1] * 20, 2, 30), 20
    yield "outliers", np.r_[groups([130] * 3, [1] * 3, 2, 10), random.uniform(-100, 100, (10, 2))], 4
    yield "moons", datasets.make_moons(times * 400, noise=0.08, random_state=0)[0], 6
    yield "zero-inflated", groups([120] * 4, [3] * 4, 5, 15).clip(0), 4
    yield "binary", random.random((times * 400, 12)) < np.repeat(random.beta(0.3, 0.3, (4, 12)), times * 100, 0), 4
    yield "sparse-counts", 5 * random.poisson(np.repeat(random.gamma(0.2, 3, (5, 15)), times * 80, axis=0)), 5


def data_sets() -> Iterator[tuple[str, Any, int]]:
    """Each set's name, rows and count of components."""
    yield "iris", datasets.load_iris().data, 3
    yield "wine", datasets.load_wine().data, 3
    yield "breast-cancer", datasets.load_breast_cancer().data, 2
    yield "diabetes", datasets.load_diabetes(scaled=False).data, 4
    yield "digits", datasets.load_digits().data, 10
    yield from made_up_sets(1)
    for name, rows, k in made_up_sets(LARGE):
        yield f"large-{name}", rows, k
    random = np.random.default_rng(1)  # these are large enough for a diagonal mixture to try fewer partitions
    for name, k, columns, reach in (("crowded", 50, 8, 1), ("wide-unequal", 20, 40, 1), ("wide-far", 12, 150, 3)):
        group = random.choice(k, 8000, p=random.dirichlet([3] * k))
        noise = random.normal(size=(8000, columns)) * random.uniform(0.5, 2, (k, 1))[group]
        yield name, random.normal(0, reach, (k, columns))[group] + noise, k
    yield "cauchy", random.standard_cauchy((6000, 4)), 3
    steps = np.linspace(-1, 1, 21)
    yield "three-groups", np.r_[steps, steps + 10, steps + 100][:, None], 3
    yield (
        "grid-of-groups",
        np.add.outer([0, 10, 20, 30, 40], [-1, 0, 1]).ravel()[np.mgrid[:15, :15].reshape(2, -1).T],
        25,
    )


def our_fit(command: str, path: Path, k: int, kind: str, seed: int) -> Any:
    options = ["-k", str(k), "--covariance", kind, "--seed", str(seed), "--threads", "1", "--json"]
    return json.loads(subprocess.run([command, "gmm", str(path), *options], check=True, capture_output=True).stdout)


def main() -> int:
    command, *wanted = sys.argv[1:]
    behind = 0
    print("set,covariance,metamr,scikit-learn,lead_percent,converged,most_rounds")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npy"
        for name, rows, k in data_sets():
            if wanted and name not in wanted:
                continue
            x = np.ascontiguousarray(rows, dtype=float)
            np.save(path, x)
            for kind in ("diag", "full"):
                fits = [our_fit(command, path, k, kind, seed) for seed in SEEDS]
                ours = statistics.median(fit["objective"] for fit in fits)
                peers = [GaussianMixture(k, covariance_type=kind, random_state=seed).fit(x) for seed in SEEDS]
                theirs = statistics.median(peer.score(x) for peer in peers)
                lead = (ours - theirs) / abs(theirs)
                behind += lead < -MARGIN
                converged = sum(fit["converged"] for fit in fits)
                rounds = max(fit["rounds"] for fit in fits)
                print(f"{name},{kind},{ours:.6f},{theirs:.6f},{100 * lead:.3f},{converged},{rounds}", flush=True)
    return 1 if behind else 0


if __name__ == "__main__":
    sys.exit(main())
