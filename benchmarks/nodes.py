"""Fits on the three nodes of scripts/nodes, under which it must run.

python3 nodes.py slow-links METAMR FOLDER [JOB...]  prints NAME,FIGURE for the policies and the sparse exchange
python3 nodes.py repeat METAMR FOLDER [N]           runs N small fits, 100 by default, and fails if one hangs
"""

import itertools
import json
import math
import os
import random
import shlex
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

Fit = dict[str, Any]

REPEATS = int(os.environ.get("BENCH_REPEATS", "5"))
PATIENCE_SECONDS = 60


def fit_on_nodes(metamr: str, arguments: str) -> Fit:
    launch = ["timeout", str(PATIENCE_SECONDS), *shlex.split(os.environ["ON_NODES"]), metamr]
    command = [*launch, *shlex.split(arguments), "--device", "cpu", "--threads", "1", "--json"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode != 0:
        sys.exit(f"{arguments}: {'it hung' if ended.returncode == 124 else ended.stderr}")
    fit: Fit = json.loads(ended.stdout)
    fit.setdefault("objective", fit.get("inertia"))
    return fit


def generate(metamr: str, path: Path, arguments: str) -> str:
    subprocess.run([metamr, "generate", *arguments.split(), "--out", path], check=True, capture_output=True)
    return shlex.quote(str(path))


def write_sparse_rows(path: Path, rows: int, columns: int) -> str:
    """Up to 20 ones in a row, in columns that follow a power law. The columns' parity tells the class, with noise."""
    draw = random.Random(1)
    with path.open("w") as file:
        for _ in range(rows):
            ones = sorted({int(columns ** draw.random()) for _ in range(20)})
            score = sum(1 if column % 2 else -1 for column in ones) + draw.gauss(0, 2)
            print(int(score > 0), *(f"{column}:1" for column in ones), file=file)
    return f"{shlex.quote(str(path))} --features {columns}"


def compare(metamr: str, name: str, job: str, ways: dict[str, str]) -> None:
    """The ways take turns. Each must converge within 0.1% of the first one's objective, as local optima differ."""
    fits: dict[str, list[Fit]] = {way: [] for way in ways}
    for _, way in itertools.product(range(REPEATS), ways):
        fits[way].append(fit_on_nodes(metamr, f"{job} {ways[way]}"))
    goal = next(iter(fits.values()))[0]["objective"]
    for way, runs in fits.items():
        for fit in runs:
            if not fit["converged"] or not math.isclose(fit["objective"], goal, rel_tol=1e-3):
                sys.exit(f"{name} with {way} has not converged to {goal}: it ends at {fit['objective']}")
        for figure in "seconds", "rounds", "bytes_sent":
            print(f"slow_links/{name}/{way}/{figure},{statistics.median(fit[figure] for fit in runs)}", flush=True)


def slow_links(metamr: str, folder: Path, only: list[str]) -> None:
    policies = {policy: f"--sync {policy}" for policy in ("bsp", "fsp", "async")}
    without_async = {policy: policies[policy] for policy in ("bsp", "fsp")}
    routes = {"dense": "", "sparse": "--exchange sparse", "thrifty": "--wire f32 --increments"}
    classes = generate(metamr, folder / "classes.npy", "classes --rows 3000 --columns 600 -k 20 --noise 30")
    blobs = generate(metamr, folder / "blobs.npy", "blobs --rows 6000 --columns 200 -k 20 --noise 14")
    cloud = generate(metamr, folder / "cloud.npy", "blobs --rows 20000 --columns 200 -k 20 --noise 40")
    sparse = write_sparse_rows(folder / "rows.svm", 3000, 30_000)
    for name, job, ways in [
        ("logreg", f"logreg {classes} --l2 10", policies),
        ("short_kmeans", f"kmeans {blobs} -k 128 --init first", without_async),
        ("long_kmeans", f"kmeans {cloud} -k 64 --init first", without_async),
        ("gmm", f"gmm {blobs} -k 24 --init first", policies),
        ("sparse_logreg", f"logreg {sparse} --l2 0.001", routes),
    ]:
        if not only or name in only:
            compare(metamr, name, job, ways)


def repeat(metamr: str, folder: Path, count: int) -> None:
    classes = generate(metamr, folder / "classes.csv", "classes --rows 600 --columns 4 --noise 9")
    blobs = generate(metamr, folder / "blobs.csv", "blobs --rows 600 --columns 4")
    jobs = [
        f"{job} --sync {policy}"
        for job, policies in [
            (f"linreg {classes} --solver gd", "bsp fsp async"),
            (f"logreg {classes} --l2 1", "bsp fsp async"),
            (f"admm {classes} --l1 1", "bsp async"),
            (f"kmeans {blobs} -k 3", "bsp fsp"),
            (f"gmm {blobs} -k 3", "bsp fsp async"),
        ]
        for policy in policies.split()
    ]
    for job in itertools.islice(itertools.cycle(jobs), count):
        if not fit_on_nodes(metamr, job)["converged"]:
            sys.exit(f"{job}: it has not converged")
    print(f"nodes/runs_without_a_hang,{count}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["slow-links", program, place, *names]:
            slow_links(program, Path(place), names)
        case ["repeat", program, place, *runs]:
            repeat(program, Path(place), int(runs[0]) if runs else 100)
        case _:
            sys.exit(__doc__)
