"""Times PyTorch's training step for the default network, and prints `name,microseconds` lines.

    python3 cnn.py torch results.csv

The results name the devices and batches. Each figure is the fastest of the forms tried, as a median after a warm-up.
"""

import csv
import sys
from collections.abc import Callable
from functools import partial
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


def time_step(device: str, batch: int, layout: Any) -> float:
    features = [nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    features += [nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    net = nn.Sequential(*features, nn.Flatten(), nn.Linear(3136, 128), nn.ReLU(), nn.Linear(128, 10))
    net = net.to(device).to(memory_format=layout)
    optimiser = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9, fused=True)
    images = torch.randn(batch, 1, 28, 28, device=device).to(memory_format=layout)
    labels = torch.randint(10, (batch,), device=device)

    def loss() -> Any:
        return nn.functional.cross_entropy(net(images), labels)

    def step(forward: Callable[[], Any]) -> None:
        optimiser.zero_grad()
        forward().backward()
        optimiser.step()

    if device == "cpu":
        return median_us(partial(step, loss), lambda: None, 5, 20)
    forms = (loss, torch.compile(loss, dynamic=False))
    return min(median_us(graphed(partial(step, form)), torch.cuda.synchronize, 5, 20) for form in forms)


def main(results: Path) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    names = [name for name, _ in csv.reader(results.read_text().splitlines()) if "/cnn_step/" in name]
    group = names[-1].split("/")[0]
    for name in names:
        _, _, precision, batch = name.split("/")
        if name.startswith(group) and precision != "bf16":
            layouts = [torch.channels_last, *([torch.contiguous_format] if group == "cpu" else [])]
            best = min(time_step("cpu" if group == "cpu" else "cuda", int(batch), layout) for layout in layouts)
            print(f"torch_step/{precision}/{batch},{best}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[2]))
