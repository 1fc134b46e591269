"""Times PyTorch's training step for each network, and prints `name,microseconds` lines.

    python3 cnn.py torch results.csv

The results name the networks, devices and batches. Each figure is the fastest of the forms tried, as a median after a
warm-up.
"""

import csv
import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from timing import median_us
from torch import nn


def graphed(step: Callable[[], None]) -> Any:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def convolve(channels: int, filters: int, size: int, padding: int, stride: int = 1) -> list[Any]:
    return [nn.Conv2d(channels, filters, size, stride, padding), nn.ReLU()]


def classify(*widths: int, drop: float = 0) -> list[Any]:
    hidden = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return [nn.Flatten(), *hidden, *([nn.Dropout(drop)] if drop else []), nn.Linear(widths[-1], 10)]


def network(name: str) -> tuple[tuple[int, int, int], list[Any]]:
    """The input's shape and the layers, as benchmarks/cnn.cpp has them."""
    halve = nn.MaxPool2d(2)
    if name == "default":
        return (1, 28, 28), [*convolve(1, 32, 3, 1), halve, *convolve(32, 64, 3, 1), halve, *classify(3136, 128)]
    if name == "four":
        layers = [*convolve(3, 32, 3, 1), *convolve(32, 32, 3, 1), halve]
        return (3, 32, 32), [*layers, *convolve(32, 64, 3, 1), *convolve(64, 64, 3, 1), halve, *classify(4096, 256)]
    if name == "lenet":
        return (1, 28, 28), [*convolve(1, 6, 5, 2), halve, *convolve(6, 16, 5, 0), halve, *classify(400, 120, 84)]
    if name == "strided":
        layers = [*convolve(3, 24, 5, 2, 2), *convolve(24, 48, 3, 1, 2), *convolve(48, 96, 3, 1, 2)]
        return (3, 64, 64), [*layers, *convolve(96, 96, 1, 0), nn.AvgPool2d(2), *classify(1536)]
    layers = [*convolve(3, 64, 5, 2), nn.MaxPool2d(3, 2, 1), *convolve(64, 128, 3, 1), halve]
    return (3, 32, 32), [*layers, *convolve(128, 256, 3, 1), halve, *classify(4096, 512, drop=0.5)]


def time_step(name: str, device: str, batch: int, layout: Any) -> float:
    shape, layers = network(name)
    net = nn.Sequential(*layers).to(device).to(memory_format=layout)
    optimiser = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9, fused=True)
    images = torch.randn(batch, *shape, device=device).to(memory_format=layout)
    labels = torch.randint(10, (batch,), device=device)

    def loss() -> Any:
        return nn.functional.cross_entropy(net(images), labels)

    def step(forward: Callable[[], Any]) -> None:
        optimiser.zero_grad()
        forward().backward()
        optimiser.step()

    if device == "cpu":
        return median_us(partial(step, loss), lambda: None, 5, 20)
    torch.compiler.reset()
    forms = (loss, torch.compile(loss, dynamic=False))
    return min(median_us(graphed(partial(step, form)), torch.cuda.synchronize, 5, 20) for form in forms)


def main(results: Path) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    names = [name for name, _ in csv.reader(results.read_text().splitlines()) if "/cnn_step/" in name]
    group = names[-1].split("/")[0]
    for name in names:
        _, _, net, precision, batch = name.split("/")
        if name.startswith(group) and precision != "bf16":
            layouts = [torch.channels_last, *([torch.contiguous_format] if group == "cpu" else [])]
            best = min(time_step(net, "cpu" if group == "cpu" else "cuda", int(batch), layout) for layout in layouts)
            print(f"torch_step/{net}/{precision}/{batch},{best}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[2]))
