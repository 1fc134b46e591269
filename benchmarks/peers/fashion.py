"""Fits the demo's softmax regression and mixture to Fashion-MNIST on a GPU, with the command and in PyTorch.

    python3 fashion.py METAMR [FOLDER]

Prints each fit's seconds and quality, without loading. PyTorch gets as many rounds as the command took.
"""

import gzip
import json
import math
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
from timing import median_us

L2 = 100
VARIANCE_FLOOR = 100
K = 10


def read_idx(file: Path, header_bytes: int) -> Any:
    return torch.frombuffer(bytearray(gzip.decompress(file.read_bytes())[header_bytes:]), dtype=torch.uint8).cuda()


def softmax_regression(x: Any, y: Any, rounds: int) -> tuple[float, Any, Any]:
    """L-BFGS on centred columns that are scaled by their curvature, as ours are."""
    mean, scale = x.mean(0), (x.var(0) / K + L2).rsqrt()
    scaled = (x - mean) * scale
    w, bias = (torch.zeros(shape, device="cuda", requires_grad=True) for shape in ((K, x.shape[1]), (K,)))
    optimiser = torch.optim.LBFGS(
        [w, bias], max_iter=rounds, max_eval=rounds, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Any:
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(scaled @ w.T + bias, y) + L2 / 2 * (w * scale).square().sum()
        loss.backward()
        return loss.detach()

    optimiser.step(objective)
    return float(objective()), (w * scale).detach(), (bias - (w * scale) @ mean).detach()


def mixture(x: Any, rounds: int) -> float:
    """Expectation-maximisation from random rows. Gives the mean log-likelihood."""
    x = x - x.mean(0)
    moments = torch.cat([x, x * x], 1)
    means = x[torch.randperm(len(x), generator=torch.Generator().manual_seed(0))[:K]]
    variances = (x.var(0) + VARIANCE_FLOOR).expand(K, -1)
    weights = torch.full((K,), 1 / K, device="cuda")
    for _ in range(rounds):
        peaks = weights.log() - (means * means / variances + (2 * math.pi * variances).log()).sum(1) / 2
        scores = moments @ torch.cat([means / variances, -0.5 / variances], 1).T + peaks
        shares = scores.softmax(1)
        masses = shares.sum(0)
        means, squares = (shares.T @ moments / masses[:, None]).chunk(2, 1)
        variances, weights = squares - means * means + VARIANCE_FLOOR, masses / len(x)
    return float(scores.logsumexp(1).mean())


def main(metamr: str, folder: Path) -> None:
    images, labels, test_images, test_labels = (
        folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
    )

    def ours(job: str, *options: object) -> Any:
        command = [metamr, job, str(images), *map(str, options), "--device", "cuda", "--json"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    x, test_x = (read_idx(file, 16).view(-1, 784).float() for file in (images, test_images))
    y, test_y = (read_idx(file, 8).long() for file in (labels, test_labels))
    print("| Fit | Rounds | Ours, s | PyTorch, s | Our objective | PyTorch's | Our test accuracy | PyTorch's |")
    print("|---" * 8 + "|")

    tests = ("--test", test_images, "--test-labels", test_labels)
    fit = ours("logreg", "--labels", labels, "--l2", L2, "--max-rounds", 100, *tests)
    objective, w, bias = softmax_regression(x, y, fit["rounds"])
    seconds = median_us(partial(softmax_regression, x, y, fit["rounds"]), torch.cuda.synchronize, 3, warm_ups=0) / 1e6
    accuracy = float(((test_x @ w.T + bias).argmax(1) == test_y).float().mean())
    cells = [fit["rounds"], fit["seconds"], seconds, fit["objective"], objective, fit["test_accuracy"], accuracy]
    print("| Softmax regression |", " | ".join(f"{cell:.5g}" for cell in cells), "|")

    fit = ours("gmm", "-k", K, "--init", "random", "--variance-floor", VARIANCE_FLOOR)
    objective = mixture(x, fit["rounds"])
    seconds = median_us(partial(mixture, x, fit["rounds"]), torch.cuda.synchronize, 3, warm_ups=0) / 1e6
    cells = [fit["rounds"], fit["seconds"], seconds, fit["objective"], objective]
    print("| Mixture |", " | ".join(f"{cell:.5g}" for cell in cells), "| | |")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2] if len(sys.argv) > 2 else "/usr/share/datasets/fashion-mnist"))
