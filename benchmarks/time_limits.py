"""Prints the seconds that each job's whole command takes when it is told to stop after one. It needs NumPy.

python3 time_limits.py METAMR FOLDER cpu|cuda
"""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

ROWS, COLUMNS = 40_000, 1024
ENDLESS = "--tol 0 --max-rounds 1000000"
JOBS = {
    "kmeans": "-k 2000 --restarts 100",
    "gmm": f"-k 200 {ENDLESS}",
    "gmm/full": f"-k 4 --covariance full --init random {ENDLESS}",
    "fcm": f"-k 200 {ENDLESS}",
    "nmf": f"-k 100 {ENDLESS}",
    "pca": "-k 100",
    "linreg": "",
    "logreg": ENDLESS,
    "admm": f"--l1 1e-4 {ENDLESS}",
    "cnn": "--epochs 10000",
}


def seconds_of(command: list[str], signals: bool) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        if signals:
            time.sleep(1)
            run.terminate()
        complaint = run.communicate()[1]
    if run.returncode not in ((0, 143, -signal.SIGTERM) if signals else (0,)):  # a GPU can be done before the signal
        sys.exit(f"{' '.join(command)} ended with status {run.returncode}: {complaint}")
    return time.perf_counter() - start


def main(metamr: str, folder: Path, device: str) -> None:
    table, checkpoint = folder / "slow.npy", folder / "slow.checkpoint"
    cells = np.random.default_rng(0).random((ROWS, COLUMNS + 1), np.float32)
    cells[:, -1] = cells[:, :100].argmax(axis=1)
    np.save(table, cells)
    for job, options in JOBS.items():
        command = [metamr, job.partition("/")[0], str(table), *options.split(), "--device", device, "--threads", "1"]
        print(f"stop/{device}/{job}/limit,{seconds_of([*command, '--max-seconds', '1'], signals=False):.2f}")
        saving = [*command, "--checkpoint", str(checkpoint)]
        print(f"stop/{device}/{job}/signal,{seconds_of(saving, signals=True):.2f}", flush=True)
        checkpoint.unlink(missing_ok=True)
    table.unlink()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
