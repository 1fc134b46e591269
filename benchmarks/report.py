"""Prints each speed and memory target beside what run.sh measured, and plots the scaling.

python3 report.py results.csv scaling.svg
"""

import csv
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

Figures = dict[str, float]

MAIN_SHAPES = ["33554432x32", "10000000x90", "4194304x256", "524288x2048"]
SCALING_WORK = "scaling_round/f32/1048576x256"
SUM_BYTES = 4 << 30
# For a round, and for a whole run.
KMEANS_TARGETS = {
    "33554432x20/10": (4, 5),
    "16777216x32/64": (2, 4),
    "8388608x128/1024": (1.5, 2),
    "1048576x768/4096": (2, 2),
}
# Beyond the data, which for the first two is 1 GiB in 2²⁰ rows, and beyond nmf's W.
ALLOWED_MEBIBYTES = {"regression": 0.1 * 1024 + 256, "kmeans": 0.6 * 1024 + 32 + 256, "matrix": 256, "nmf": 256}


class Comparison(NamedTuple):
    work: str
    ours: float
    peer: float
    target: float


def compare(figures: Figures, ours: str, peers: list[str], target: float) -> Iterator[Comparison]:
    """Against the fastest of the peers that ran."""
    times = [figures[peer] for peer in peers if peer in figures]
    if ours in figures and times:
        yield Comparison(
            f"{ours} against {peers[0].split('/')[1] if len(peers) == 1 else 'MPI'}", figures[ours], min(times), target
        )


def against_bandwidth(figures: Figures, shape: str) -> Iterator[Comparison]:
    rows, columns = map(int, shape.split("x"))
    ours = f"gpu/gd_round/f32/{shape}"
    if ours in figures and "gpu/cub_sum" in figures:
        reading = figures["gpu/cub_sum"] * 4 * rows * (columns + 1) / SUM_BYTES
        yield Comparison(f"{ours} against reading", figures[ours], reading, 0.85 if columns == 90 else 0.9)


def comparisons(figures: Figures) -> Iterator[Comparison]:
    yield from compare(figures, "gpu/value_sum", ["gpu/cub_sum"], 0.97)
    yield from compare(figures, "gpu/user_round/f32/10000x32", ["gpu/torch_round/f32/10000x32"], 1.5)
    for shape, target in zip(MAIN_SHAPES, [1.5, 1.5, 1.1, 1.1], strict=True):
        yield from against_bandwidth(figures, shape)
        yield from compare(figures, f"gpu/direct/f32/{shape}", [f"gpu/torch_direct/f32/{shape}"], target)
    for kind in ["near", "equal", "rounded"]:
        ours = f"gpu/ill_direct/{kind}/f32/400000x784"
        yield from compare(figures, ours, ["gpu/torch_direct/f32/400000x784"], 0.167)
    yield from compare(figures, "cpu/svm/40000x8", ["cpu/liblinear_svm/40000x8"], 0.334)
    for job in ["kmeans", "gmm", "logreg"]:
        for setting, target in [("slow", 2.5), ("none", 0.95)]:
            yield from compare(figures, f"cpu/steal_on/{job}/{setting}", [f"cpu/steal_off/{job}/{setting}"], target)
    for ranks, target in [(2, 8), (4, 3)]:
        yield from compare(figures, f"device{ranks}/exchange/16000000", [f"device{ranks}/mpi_plain/16000000"], target)
    rules = [
        ("gpu/gd_round/", "gd_round", ["torch_round"], 1),
        ("gpu/histogram/f32/4194304x28/", "histogram", ["torch_histogram"], 4),
        ("gpu/histogram/f32/4194304x100/", "histogram", ["torch_histogram"], 0),
        ("gpu/histogram/f64/", "histogram", ["torch_histogram"], 0),
        ("gpu/histogram_hot/", "histogram", ["torch_histogram"], 0),
        ("cpu/gd_round/", "gd_round", ["gemv_round"], 1.5),
        ("cpu/direct/", "direct", ["sklearn_direct"], 3),
        ("cpu/team_dots/", "team", ["plain"], 0.85),
        ("cpu/pairs_page_rank/", "pairs", ["plain"], 0.1),
        ("cpu/scattered_page_rank/", "scattered", ["plain"], 0),
        ("cpu/load_csv/", "load_csv", ["pyarrow_csv"], 1),
        ("gpu/streamed_round/", "streamed_round", ["pinned_copy"], 0.85),
        ("gpu/borrowed_round/", "borrowed_round", ["pinned_copy"], 0.85),
        ("cpu/sum/pairs/", "pairs", ["mpi"], 10),
        ("cpu/sum/array/", "array", ["mpi"], 0.85),
        ("/traced", "traced", ["plain"], 0.97),
        ("/exchange/", "exchange", ["mpi_plain", "mpi_staged"], 0.9),
    ]
    for marker, ours, peers, goal in rules:
        for name in figures:
            if marker in name:
                yield from compare(figures, name, [name.replace(ours, peer) for peer in peers], goal)


def kmeans_comparisons(figures: Figures) -> Iterator[Comparison]:
    for shape, targets in KMEANS_TARGETS.items():
        for work, target in zip(["round", "run"], targets, strict=True):
            yield from compare(figures, f"gpu/kmeans_{work}/{shape}", [f"gpu/flash_{work}/{shape}"], target)
    for name in figures:
        if name.startswith("cpu/kmeans_run/"):
            columns = 784 if "fashion" in name else int(name.split("/")[2].split("x")[1])
            target = 2 if columns <= 32 else 1.5 if columns <= 128 else 1.1
            yield from compare(figures, name, [name.replace("kmeans", "sklearn")], target)
            yield from compare(figures, name, [name.replace("kmeans", "faiss")], 0)
        elif name.startswith("gpu/kmeans_apart/"):
            yield from compare(figures, name, [name.replace("kmeans", "flash")], 1)
        elif "/kmeans_start/" in name and name.endswith("/default"):
            yield from compare(figures, name, [name.replace("/default", "/first")], 0.334)
        elif name.startswith("weak/"):
            yield from compare(figures, name, [f"weak/1/{name.split('/', 2)[2]}"], 0.85)
        elif "/keyed_hot/" in name:
            yield from compare(figures, name, [name.replace("_hot", "")], 0)


def cnn_comparisons(figures: Figures) -> Iterator[Comparison]:
    steps = [("gpu/{}/default/tf32/256", 1.5), ("gpu/{}/default/tf32/4096", 2), ("cpu/{}/default/f32/128", 1)]
    steps += [(f"gpu/{{}}/{net}/tf32/256", 1.3) for net in ("four", "lenet", "strided", "wide")]
    for step, target in steps:
        yield from compare(figures, step.format("cnn_step"), [step.format("torch_step")], target)
    yield from compare(figures, "gpu/layer_gradient", ["gpu/cudnn_gradient"], 0.95)


def data_lines(figures: Figures) -> Iterator[str]:
    """The figures that have no peer."""
    for name, value in figures.items():
        if "/sparse_round/" in name:
            yield f"{name}: {value:.1f} µs; no target"
        elif "/library_round/" in name:
            yield f"{name}: {1000 * value:.2f} ms; no target"
    for name in ["cpu/load_peak/full", "cpu/load_peak/short"]:
        if name in figures:
            yield f"{name}: {figures[name]:.2f} times the parsed data; allowed: 1.5"
    if "cpu/load_peak/tenth" in figures:
        time = figures["cpu/load_csv/full"] / figures["cpu/load_csv/tenth"]
        memory = 10 * figures["cpu/load_peak/full"] / figures["cpu/load_peak/tenth"]
        yield f"Loading ten times the rows: {time:.1f} times the time, {memory:.1f} times the memory; allowed: 11"


def admm_lines(figures: Figures) -> Iterator[str]:
    for ours, peer, figure, target in [
        ("dense", "master", "busiest_bytes", 1 / (1 - 0.8)),
        ("dense", "master", "exchange_seconds", 0),
        ("thrifty", "dense", "exchange_seconds", 1 / (1 - 0.36)),
        ("thrifty", "dense", "bytes", 10),
        ("slow_async", "slow_bsp", "seconds", 1.5),
        ("thrifty", "liblinear", "seconds", 0),
    ]:
        own, other = (figures.get(f"cpu/admm/{run}/{figure}") for run in (ours, peer))
        if own and other:
            goal = f"; target: {target:.2f}{'' if other / own >= target else ', missed'}" if target else ""
            found = f"{own:.3g} and {other:.3g}, a ratio of {other / own:.2f}"
            yield f"ADMM's {figure}, {ours} against {peer}: {found}{goal}"


def slow_link_lines(figures: Figures) -> Iterator[str]:
    for name, seconds in figures.items():
        match name.split("/"):
            case ["slow_links", job, way, "seconds"] if way not in ("bsp", "dense"):
                peer, target = ("bsp", 0.9) if way in ("fsp", "async") else ("dense", 0)
                ratio = figures[name.replace(f"/{way}/", f"/{peer}/")] / seconds
                goal = f"; target: {target}{'' if ratio >= target else ', missed'}" if target else ""
                yield f"On slow links, {job} by {way} against {peer}: {seconds:.2f} s, a ratio of {ratio:.2f}{goal}"


def speedups(figures: Figures) -> Figures:
    """Over one thread, by layout: ranks x threads, or the GPU."""
    times = {name.split("/")[1]: time for name, time in figures.items() if name.startswith("scaling/")}
    if times and f"gpu/{SCALING_WORK}" in figures:
        times["GPU"] = figures[f"gpu/{SCALING_WORK}"]
    return {layout: times["1x1"] / time for layout, time in times.items()}


def plot(gains: Figures, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(6, 3.5), layout="constrained")
    cores = [count for count in (1, 2, 4, 8, 16) if f"1x{count}" in gains]
    axes.plot(cores, cores, ":", color="grey", label="linear")
    axes.plot(cores, [gains[f"1x{count}"] for count in cores], "o-", label="threads of one rank")
    axes.plot(cores, [gains[f"{count}x1"] for count in cores], "s-", label="ranks of one thread")
    if "GPU" in gains:
        axes.axhline(gains["GPU"], color="green", label="one GPU")
    axes.set(xscale="log", yscale="log", xlabel="cores", ylabel="speed-up over one thread")
    axes.set_xticks(cores, [str(count) for count in cores])
    axes.minorticks_off()
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main(results: Path, picture: Path) -> None:
    with results.open() as lines:
        figures = {name: float(value) for name, value in csv.reader(lines)}
    print("| Work | Ours, µs | Peer, µs | Ratio | Target | |\n|---|---|---|---|---|---|")
    for work, ours, peer, target in [*comparisons(figures), *kmeans_comparisons(figures), *cnn_comparisons(figures)]:
        verdict = "" if peer / ours >= target else "missed"
        print(f"| {work} | {ours:.1f} | {peer:.1f} | {peer / ours:.2f} | {target or ''} | {verdict} |")
    for name, value in figures.items():
        if "/memory/" in name:
            print(f"{name}: {value:.0f} MiB beyond the data; allowed: {ALLOWED_MEBIBYTES[name.split('/')[2]]:.0f}")
    for line in [*data_lines(figures), *admm_lines(figures), *slow_link_lines(figures)]:
        print(line)
    gains = speedups(figures)
    if gains:
        print("Speed-up:", ", ".join(f"{layout} {gain:.1f}" for layout, gain in gains.items()))
        if importlib.util.find_spec("matplotlib"):
            plot(gains, picture)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
