"""The same rounds in PyTorch, in f32 with tf32 off: the fastest of eager and compiled, with R.T @ X whole or split."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

SHAPES = [
    (1 << 22, 32, 16),
    (1 << 21, 100, 10),
    (1 << 20, 100, 64),
    (1 << 18, 784, 10),
    (1 << 20, 128, 256),
    (1 << 18, 512, 2048),
]
Work = Callable[[], object]


def one_hot(labels: Tensor, k: int) -> Tensor:
    return (labels[:, None] == torch.arange(k, device=labels.device)).float()


def closeness(x: Tensor, w: Tensor) -> Tensor:
    """Minus the squared distances, without the rows' norms, which neither functor needs."""
    return 2 * (x @ w.T) - (w * w).sum(1)


WEIGHTS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "softmax gradient": lambda x, w, y: (x @ w.T).softmax(1) - one_hot(y, len(w)),
    "soft means": lambda x, w, _: (closeness(x, w) / x.shape[1]).softmax(1),
    "nearest centre": lambda x, w, _: one_hot(closeness(x, w).argmax(1), len(w)),
    "subspace step": lambda x, w, _: x @ w.T,
}


def one_round(name: str, parts: int, x: Tensor, w: Tensor, y: Tensor) -> Tensor:
    r = WEIGHTS[name](x, w, y)
    if parts == 1:
        return r.T @ x
    return torch.bmm(r.view(parts, -1, len(w)).mT, x.view(parts, -1, x.shape[1])).sum(0)


def median_ms(work: Work, runs: int = 7) -> float:
    events = [torch.cuda.Event(enable_timing=True) for _ in range(runs + 1)]
    work()
    for event in events:
        work()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(events[i].elapsed_time(events[i + 1]) for i in range(runs)))


def candidates(rows: int, d: int, k: int) -> Iterator[tuple[str, list[Work]]]:
    x, w = torch.randn(rows, d, device="cuda"), torch.randn(k, d, device="cuda") / d**0.5
    y = torch.randint(k, (rows,), device="cuda")
    forms = [one_round, torch.compile(one_round, dynamic=False)]
    for name in WEIGHTS:
        yield name, [partial(form, name, parts, x, w, y) for form in forms for parts in (1, 256)]


if __name__ == "__main__":
    for shape in SHAPES:
        torch.compiler.reset()
        for functor, works in candidates(*shape):
            print(*shape, functor, f"{min(map(median_ms, works)):.3f} ms", flush=True)
