"""Times other k-means programs on the benchmark's data and start, and prints `name,microseconds` lines.

    python3 kmeans.py flash_kmeans|sklearn|faiss results.csv

The results name the problems, and the rounds that each run gets. Each figure is a median after a warm-up.
"""

import csv
import gzip
import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from timing import median_us

FASHION_MNIST = "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz"
GOLDEN_RATIO = 0x9E3779B97F4A7C15 - (1 << 64)


def shift(bits: Any, places: int) -> Any:
    return (bits >> places) & ((1 << (64 - places)) - 1)


def mix(bits: Any) -> Any:
    bits = (bits ^ shift(bits, 30)) * (0xBF58476D1CE4E5B9 - (1 << 64))
    bits = (bits ^ shift(bits, 27)) * (0x94D049BB133111EB - (1 << 64))
    return bits ^ shift(bits, 31)


def random_bits(xp: Any, seed: int, counters: Any) -> Any:
    """`xp` is NumPy or PyTorch, whose signed integers stand in for unsigned ones."""
    return mix(mix(xp.asarray([seed + GOLDEN_RATIO])) + (counters + 1) * GOLDEN_RATIO)


def blob_numbers(xp: Any, rows: Any, k: int) -> Any:
    return shift(random_bits(xp, 1, rows), 32) % k


def blobs(xp: Any, rows: int, columns: int, k: int, spread: float = 1) -> Any:
    """What blobs.hpp draws."""

    def normal(seed: int, first: int, end: int) -> Any:
        bits = random_bits(xp, seed, xp.arange(first * columns, end * columns))
        high, low = (xp.asarray(half, dtype=xp.float64) / 2**32 for half in (shift(bits, 32) + 1, bits & 0xFFFFFFFF))
        return (xp.sqrt(-2 * xp.log(high)) * xp.cos(2 * math.pi * low)).reshape(-1, columns)

    centres = spread * normal(2, 0, k)
    x = xp.empty((rows, columns), dtype=xp.float32)
    step = (1 << 24) // columns
    for first in range(0, rows, step):
        end = min(first + step, rows)
        x[first:end] = centres[blob_numbers(xp, xp.arange(first, end), k)] + normal(3, first, end)
    return x


def apart(xp: Any, kind: str, rows: int, columns: int, k: int) -> Any:
    """What kmeans.cpp draws: blobs in `kind` groups, or with Cauchy noise."""
    x = blobs(xp, rows, columns, k)
    if kind == "cauchy":
        bits = shift(random_bits(xp, 4, xp.arange(rows * columns)), 32).reshape(rows, columns)
        more = xp.tan(xp.asarray(bits, dtype=xp.float64) / 2**32 * math.pi)
    else:
        more = xp.asarray(xp.arange(rows)[:, None] % int(kind) * 3000, dtype=xp.float64)
    return xp.asarray(x + more, dtype=xp.float32)


def problems(xp: Any, results: Path, group: str) -> Iterator[tuple[str, Any, int, int]]:
    """Each one's name, data, k and rounds."""
    for label, rounds in csv.reader(results.read_text().splitlines()):
        if label.startswith(f"{group}/kmeans_rounds/"):
            shape, k = label.split("/")[2:]
            if shape == "fashion":
                pixels = xp.frombuffer(gzip.decompress(Path(FASHION_MNIST).read_bytes()), xp.uint8, offset=16)
                x = pixels.reshape(-1, 784).astype(xp.float32)
            else:
                rows, columns = map(int, shape.removeprefix("overlapping").split("x"))
                x = blobs(xp, rows, columns, int(k), 0.3 if shape.startswith("overlapping") else 1)
            yield f"{shape}/{k}", x, int(k), round(float(rounds))


def time_flash_kmeans(results: Path) -> None:
    import torch
    from flash_kmeans.kmeans_triton_impl import batch_kmeans_Euclid  # the top level can fall back to a slower one

    def fit(x: Any, k: int, rounds: int) -> Any:
        return batch_kmeans_Euclid(x[None], k, max_iters=rounds, tol=0.0, init_centroids=x[None, :k].clone())

    torch.set_default_device("cuda")
    for name, x, k, rounds in problems(torch, results, "gpu"):
        one, eleven, whole = (
            median_us(partial(fit, x, k, count), torch.cuda.synchronize, 3, warm_ups=1 if count == 1 else 0)
            for count in (1, 11, rounds)
        )
        sample = x[:200_000].double()
        wrong = torch.cdist(sample, sample[:k]).argmin(1) != fit(x, k, 1)[0][0, : len(sample)]
        print(f"flash_round/{name},{(eleven - one) / 10}\nflash_run/{name},{whole}")
        print(f"flash_wrong_share/{name},{wrong.double().mean().item()}", flush=True)
    for label, _ in csv.reader(results.read_text().splitlines()):
        if label.startswith("gpu/kmeans_apart/"):
            kind, shape, clusters = label.split("/")[2:]
            rows, columns = map(int, shape.split("x"))
            x = apart(torch, kind, rows, columns, int(clusters))
            one, eleven = (median_us(partial(fit, x, int(clusters), n), torch.cuda.synchronize, 3) for n in (1, 11))
            print(f"flash_apart/{kind}/{shape}/{clusters},{(eleven - one) / 10}", flush=True)


def fit_sklearn(x: Any, k: int, rounds: int, algorithm: str) -> None:
    from sklearn.cluster import KMeans

    KMeans(k, init=x[:k], n_init=1, max_iter=rounds, tol=0, algorithm=algorithm).fit(x)


def fit_faiss(x: Any, k: int, rounds: int) -> None:
    import faiss

    faiss.Kmeans(x.shape[1], k, niter=rounds, max_points_per_centroid=len(x)).train(x, init_centroids=x[:k])


def time_on_cpu(peer: str, fits: list[Callable[[Any, int, int], None]], results: Path) -> None:
    """Takes the fastest of a peer's methods."""
    import numpy as np

    for name, x, k, rounds in problems(np, results, "cpu"):
        for fit in fits:
            fit(x, k, 1)
        best = min(median_us(partial(fit, x, k, rounds), lambda: None, 3, warm_ups=0) for fit in fits)
        print(f"{peer}_run/{name},{best}", flush=True)


if __name__ == "__main__":
    peers: dict[str, Callable[[Path], None]] = {
        "flash_kmeans": time_flash_kmeans,
        "sklearn": partial(time_on_cpu, "sklearn", [partial(fit_sklearn, algorithm=a) for a in ("lloyd", "elkan")]),
        "faiss": partial(time_on_cpu, "faiss", [fit_faiss]),
    }
    peers[sys.argv[1]](Path(sys.argv[2]))
