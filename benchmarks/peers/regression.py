"""Times what a user would pick instead for linear regression, and prints `name,microseconds` lines.

    python3 regression.py torch|sklearn

Each figure is the median of repeated, synchronised runs on random data, after a warm-up.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from timing import median_us

SHAPES = [(1 << 25, 32), (10_000_000, 90), (1 << 22, 256), (1 << 19, 2048)]
OTHER_WIDTHS = [1, 7, 500, 5000, 50_000]


def time_torch() -> None:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    wait = torch.cuda.synchronize

    def step(x: Any, y: Any, w: Any) -> None:
        w.addmv_(x.T, torch.addmv(y, x, w, beta=-1), alpha=-0.1 / len(x))

    def solve(x: Any, y: Any) -> Any:
        return torch.linalg.solve(x.T @ x, x.T @ y)

    def graphed(work: Callable[[], None]) -> Any:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
        return graph.replay

    single = [(10_000, 32), *SHAPES, *(((1 << 30) // (d + 1), d) for d in OTHER_WIDTHS)]
    for name, dtype, shapes in [("f32", torch.float32, single), ("f64", torch.float64, SHAPES)]:
        for n, d in shapes:
            x = torch.randn(n, d, device="cuda", dtype=dtype)
            y = torch.randn(n, device="cuda", dtype=dtype)
            one_round = partial(step, x, y, torch.zeros(d, device="cuda", dtype=dtype))
            calls = 500 if n * d < 1e6 else 3
            eager = median_us(one_round, wait, 5, calls)
            print(f"torch_round/{name}/{n}x{d},{min(eager, median_us(graphed(one_round), wait, 5, calls))}")
            if name == "f32" and (n, d) in SHAPES:
                print(f"torch_direct/{name}/{n}x{d},{median_us(partial(solve, x, y), wait, 5)}")
            del x, y, one_round
            torch.cuda.empty_cache()
    # Its time does not depend on the conditioning.
    x, y = torch.randn(400_000, 784, device="cuda"), torch.randn(400_000, device="cuda")
    print(f"torch_direct/f32/400000x784,{median_us(partial(solve, x, y), wait, 5)}")


def time_sklearn() -> None:
    import numpy as np
    from sklearn.linear_model import LinearRegression

    random = np.random.default_rng(0)
    x = random.standard_normal((1_000_000, 100))
    y = 2 * x[:, 0] + x[:, -1] + random.standard_normal(len(x)) / 10
    print(f"sklearn_direct/f64/1000000x100,{median_us(lambda: LinearRegression().fit(x, y), lambda: None, 3)}")


if __name__ == "__main__":
    {"torch": time_torch, "sklearn": time_sklearn}[sys.argv[1]]()
