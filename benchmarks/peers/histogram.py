"""Times PyTorch's `index_add_` on the histograms of keyed.cpp, and prints `name,microseconds` lines.

    python3 histogram.py torch

The keys and the repeated targets are made beforehand, so only the additions are timed. The figure is the better of
32-bit and 64-bit keys.
"""

from functools import partial

import torch
from timing import median_us

ROWS = 1 << 22

for name, dtype, columns, bins, reach in [
    ("histogram/f32", torch.float32, 28, 256, 1.74),
    ("histogram_hot/f32", torch.float32, 28, 256, 0.17),
    ("histogram/f64", torch.float64, 28, 256, 1.74),
    ("histogram/f32", torch.float32, 100, 64, 1.74),
]:
    x = (torch.rand(ROWS, columns, device="cuda") - 0.5) * 12**0.5
    keys = ((x + reach) * (bins / (2 * reach))).long().clamp(0, bins - 1) + bins * torch.arange(columns, device="cuda")
    values = (2 * x[:, 0] + x[:, -1]).to(dtype).repeat_interleave(columns)
    sums = torch.zeros(columns * bins, device="cuda", dtype=dtype)
    best = min(
        median_us(partial(sums.index_add_, 0, keys.flatten().to(kind), values), torch.cuda.synchronize, 5)
        for kind in (torch.int32, torch.int64)
    )
    print(f"torch_{name}/{ROWS}x{columns}/{bins},{best}")
