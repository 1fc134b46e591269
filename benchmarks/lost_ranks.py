"""Kills ranks at seeded moments, and checks that each fit still ends with the unbroken run's objective.

scripts/ulfm -- python3 lost_ranks.py METAMR [KILLS [SEED]]

The moments lie anywhere from the start of loading to the end. Every fourth run loses a second rank soon after.
"""

import contextlib
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

RANKS = 4
TOLERANCE = 1e-6
PATIENCE_SECONDS = 60
DATA = [
    "classes --rows 4000 --columns 20 --noise 9 --out classes.csv",
    "blobs --rows 4000 --columns 4 --centers 6 --noise 4 --out blobs.csv",
]
# Each with the key of its objective.
JOBS = {
    "logreg classes.csv --l2 1 --test classes.csv": "objective",
    "kmeans blobs.csv -k 12 --restarts 3 --test blobs.csv --labels-out labels.csv": "inertia",
    "gmm blobs.csv -k 4 --restarts 2 --test blobs.csv --labels-out labels.csv": "objective",
}


def lines_of(name: str) -> list[str]:
    return Path(name).read_text().splitlines() if Path(name).exists() else []


class Run:
    """A job on all ranks, from when they have started MPI."""

    def __init__(self, metamr: Path, job: str) -> None:
        for old in [*Path().glob("pid*"), *Path().glob("labels.csv"), Path("log.csv"), Path("model.safetensors")]:
            old.unlink(missing_ok=True)
        rank = ["sh", "-c", 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"', "sh", str(metamr), *job.split()]
        rank += ["--device", "cpu", "--threads", "1", "--json", "--log", "log.csv", "--out", "model.safetensors"]
        with open("out", "w") as out, open("err", "w") as err:
            command = [*os.environ["WITH_ULFM"].split(), "-n", str(RANKS), *rank]
            self.launcher = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        self.deadline = time.monotonic() + PATIENCE_SECONDS
        self.pids: list[int] = []
        self.wait_until(self.has_started)
        self.start = time.monotonic()

    def has_started(self) -> bool:
        """Ranks share memory once they have made their first level."""
        self.pids = [int(line) for rank in range(RANKS) for line in lines_of(f"pid{rank}")]
        with contextlib.suppress(OSError):
            return len(self.pids) == RANKS and "/metamr-" in Path(f"/proc/{self.pids[0]}/maps").read_text()
        return False

    def wait_until(self, condition: Callable[[], bool]) -> bool:
        """Returns whether it came true while the job ran."""
        while self.launcher.poll() is None:
            if condition():
                return True
            if time.monotonic() > self.deadline:
                self.launcher.terminate()
                raise TimeoutError("the job hangs")
            time.sleep(0.002)
        return False

    def kill(self, rank: int, delay: float) -> float:
        """Returns when."""
        moment = time.monotonic() + delay
        if self.wait_until(lambda: time.monotonic() >= moment):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pids[rank], signal.SIGKILL)
        return time.monotonic()

    def reaches_next_round(self) -> bool:
        """Waits for one that follows the notice of a loss."""
        self.wait_until(lambda: "going on with" in Path("err").read_text())
        earlier = set(lines_of("log.csv"))
        return self.wait_until(lambda: not earlier.issuperset(lines_of("log.csv")[1:]))

    def has_printed(self) -> bool:
        return Path("out").stat().st_size > 0

    def result(self, key: str) -> tuple[float, int]:
        """The objective, and how many ranks were lost."""
        self.wait_until(lambda: False)
        if self.launcher.returncode != 0 or not Path("model.safetensors").exists() or not self.has_printed():
            raise RuntimeError(f"status {self.launcher.returncode}, or an output is missing")
        fit = json.loads(lines_of("out")[-1])
        return fit[key], len(fit["lost_ranks"])


def kill_series(metamr: Path, wanted: int, seed: int) -> None:
    for data in DATA:
        subprocess.run([*os.environ["WITH_ULFM"].split(), "-n", "1", metamr, "generate", *data.split()], check=True)
    unbroken = []
    for job, key in JOBS.items():
        run = Run(metamr, job)
        run.wait_until(run.has_printed)
        unbroken.append((job, key, time.monotonic() - run.start, run.result(key)[0]))

    runs = hits = deaths = 0
    worst = 0.0
    delays = []
    while hits < wanted:
        job, key, seconds, expected = unbroken[hits % len(unbroken)]
        draw = random.Random(f"{seed} {runs}")
        first, second = draw.sample(range(RANKS), 2)
        run = Run(metamr, job)
        try:
            death = run.kill(first, draw.uniform(0, seconds))
            if runs % 4 == 3:
                run.kill(second, draw.uniform(0, 0.1))
            elif run.reaches_next_round():
                delays.append(time.monotonic() - death)
            objective, lost = run.result(key)
            worst = max(worst, error := abs(objective / expected - 1))
            if not error <= TOLERANCE:
                raise RuntimeError(f"the objective is {objective}, not {expected}")
        except (RuntimeError, TimeoutError) as failure:
            sys.exit(f"run {runs}, {job}, rank {first} killed: {failure}\n{Path('err').read_text()}")
        runs += 1
        hits += lost > 0  # a kill may come after the end
        deaths += lost
    for name, figure in {
        "runs": hits,
        "deaths": deaths,
        "worst_error": worst,
        "median_ms_to_next_round": 1000 * statistics.median(delays or [float("nan")]),
        "most_ms_to_next_round": 1000 * max(delays, default=float("nan")),
    }.items():
        print(f"lost_ranks/{name},{figure:g}")


if __name__ == "__main__":
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        kill_series(program, int(sys.argv[2]) if sys.argv[2:] else 100, int(sys.argv[3]) if sys.argv[3:] else 1)
