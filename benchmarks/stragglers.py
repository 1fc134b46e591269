"""Prints the straggler targets beside what run.sh measured, and plots the objectives against time.

python3 stragglers.py RESULTS_FOLDER
"""

import csv
import importlib.util
import sys
from pathlib import Path

JOBS = {"kmeans": "k-means", "gmm": "Gaussian mixture", "logreg": "Logistic regression"}
TARGETS = {"fixed": 3.2, "changing": 2.5, "none": 0.95}


def show(work: str, ours: float, peer: float, target: float) -> None:
    verdict = "" if peer / ours >= target else "missed"
    print(f"| {work} | {1e6 * ours:.0f} | {1e6 * peer:.0f} | {peer / ours:.2f} | {target} | {verdict} |")


def report(seconds: dict[str, float]) -> None:
    for job in JOBS:
        start = f"cpu/stragglers/{job}/"
        times = {name.removeprefix(start): time for name, time in seconds.items() if name.startswith(start)}
        if not times:
            continue
        for setting, target in TARGETS.items():
            show(f"{job}, stragglers {setting}", times[f"{setting}/fsp"], times[f"{setting}/bsp"], target)
        best = min(time for name, time in times.items() if name.startswith("sweep/"))
        show(f"{job}, tuned against the best fixed interval", times["fixed/fsp"], best, 0.85)
    if "mixed/mixed_round" in seconds:
        show("A round on GPU and CPU ranks", seconds["mixed/mixed_round"], seconds["alone/mixed_round"], 0.9)
        print(f"They were in balance after {seconds['mixed/mixed_balance']:.2f} s")


def plot(traces: Path, picture: Path) -> None:
    import matplotlib.pyplot as plt

    with traces.open() as lines:
        rows = [(name, float(time), float(excess)) for name, time, excess, *_ in csv.reader(lines)]
    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, len(JOBS), figsize=(9, 3), layout="constrained", sharey=True)
    curves = {"fixed/bsp": "Bsp, stragglers", "fixed/fsp": "Fsp, stragglers", "none/bsp": "Bsp, none"}
    for axes, (job, title) in zip(panels, JOBS.items(), strict=True):
        for curve, label in curves.items():
            points = [(time, 100 * excess) for name, time, excess in rows if name == f"{job}/{curve}"]
            axes.plot(*zip(*points, strict=True), ":" if "none" in curve else "-", label=label)
        axes.set(title=title, xlabel="seconds", yscale="log")
    panels[0].set_ylabel("% short of Bsp's last objective")
    panels[0].legend()
    figure.savefig(picture, metadata={"Date": None, "Creator": None})


def main(folder: Path) -> None:
    with (folder / "results.csv").open() as lines:
        seconds = {name: float(value) for name, value in csv.reader(lines)}
    report(seconds)
    if any("stragglers" in name for name in seconds) and importlib.util.find_spec("matplotlib"):
        plot(folder / "traces.csv", folder / "stragglers.svg")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
