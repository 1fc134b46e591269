"""The clock of the peers' scripts."""

import statistics
import time
from collections.abc import Callable


def median_us(
    work: Callable[[], object], wait: Callable[[], None], runs: int, calls: int = 1, warm_ups: int = 2
) -> float:
    for _ in range(warm_ups):
        work()
    times = []
    for _ in range(runs):
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        wait()
        times.append((time.perf_counter() - start) * 1e6 / calls)
    return statistics.median(times)
