"""What --trace costs, and a picture of a trace.

python3 timeline.py cost METAMR FOLDER MPIEXEC    prints NAME,FIGURE for runs with and without --trace
python3 timeline.py draw TRACE.json PICTURE.svg   draws the last rounds of a trace
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

REPEATS = int(os.environ.get("BENCH_REPEATS", "7"))
# In the order of painting: a wait lies within an exchange.
COLOURS = {"map": "#3b75af", "exchange": "#e08a1e", "wait": "#d9d9d9", "update": "#2b8a3e"}


class Span(NamedTuple):
    rank: int
    name: str
    start: float  # in ms
    end: float


def cost(metamr: str, folder: Path, mpiexec: str) -> None:
    """Times the whole command, so that writing the file counts."""
    points = folder / "points.npy"
    for name, rows, rounds in [("long_rounds", 200_000, 200), ("short_rounds", 10_000, 3000)]:
        make = [metamr, *f"generate blobs --rows {rows} --columns 16 --noise 30 --out".split(), str(points)]
        subprocess.run(make, check=True, capture_output=True)
        job = f"-k 10 --init first --tol 0 --max-rounds {rounds} --device cpu --threads 1 --json"
        command = [mpiexec, "-n", "2", metamr, "gmm", str(points), *job.split()]
        ways = {"plain": command, "traced": [*command, "--trace", str(folder / "trace.json")]}
        seconds: dict[str, list[float]] = {way: [] for way in ways}
        for _ in range(REPEATS):
            for way, arguments in ways.items():
                start = time.perf_counter()
                fit = json.loads(subprocess.run(arguments, check=True, capture_output=True).stdout)
                seconds[way].append(time.perf_counter() - start)
                if fit["rounds"] != rounds:
                    sys.exit(f"{name} ended after {fit['rounds']} of {rounds} rounds")
        for way, times in seconds.items():
            print(f"trace/{name}/{way},{1e6 * statistics.median(times):.0f}", flush=True)


def read_spans(trace: Path) -> list[Span]:
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    return [Span(one["pid"], one["name"], one["ts"] / 1000, (one["ts"] + one["dur"]) / 1000) for one in events]


def draw(spans: list[Span], rounds_shown: int = 5) -> str:
    rounds = sorted(span for span in spans if span.rank == 0 and span.name == "round")
    shown = rounds[-rounds_shown - 1 : -1]  # the last one only stops the loop
    begin, end = shown[0].start, shown[-1].end
    ranks = max(span.rank for span in spans) + 1
    left, width, top, lane = 60, 640, 30, 26
    bottom = top + ranks * lane
    shapes = ['<rect width="100%" height="100%" fill="white"/>']

    def place(moment: float) -> float:
        return left + width * (min(max(moment, begin), end) - begin) / (end - begin)

    def box(x: float, y: float, length: float, height: float, colour: str) -> None:
        shapes.append(f'<rect x="{x:.2f}" y="{y}" width="{length:.2f}" height="{height}" fill="{colour}"/>')

    def label(x: float, y: float, words: str, anchor: str = "start") -> None:
        shapes.append(f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{words}</text>')

    for number, (name, colour) in enumerate(COLOURS.items()):
        box(left + 100 * number, 8, 12, 12, colour)
        label(left + 100 * number + 17, 18, name)
        for span in spans:
            if span.name == name and span.end > begin and span.start < end:
                box(place(span.start), top + span.rank * lane, place(span.end) - place(span.start), lane - 6, colour)
    for rank in range(ranks):
        label(left - 8, top + rank * lane + 14, f"rank {rank}", "end")
    for moment in [*(one.start for one in shown), end]:
        box(place(moment), bottom - 4, 1, 6, "black")
        label(place(moment), bottom + 16, f"{moment - begin:.1f}", "middle")
    label(left + width / 2, bottom + 34, "milliseconds, with a mark where a round of rank 0 begins", "middle")
    size = f'width="{left + width + 24}" height="{bottom + 42}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, *shapes, "</svg>\n"])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["cost", program, place, launcher]:
            cost(program, Path(place), launcher)
        case ["draw", source, picture]:
            Path(picture).write_text(draw(read_spans(Path(source))))
        case _:
            sys.exit(__doc__)
