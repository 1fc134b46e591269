"""Times pyarrow on the CSV files that bench_load_cpu left, and prints `name,microseconds` lines.

    python3 load.py pyarrow

Each figure is the median of five reads from the page cache, after a warm-up, on as many threads as metamr uses.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

from timing import median_us


def time_pyarrow() -> None:
    import pyarrow
    import pyarrow.csv

    pyarrow.set_cpu_count(int(os.environ.get("BENCH_THREADS", "0")) or len(os.sched_getaffinity(0)))
    folder = Path(os.environ.get("BENCH_FILES", tempfile.gettempdir()))
    for name in ["full", "short"]:
        read = partial(pyarrow.csv.read_csv, folder / f"load_{name}.csv")
        print(f"pyarrow_csv/{name},{median_us(read, lambda: None, 5, warm_ups=1)}")


if __name__ == "__main__":
    time_pyarrow()
