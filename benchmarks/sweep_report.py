"""Prints the sweep's median ratios, its five worst, and the fits that end worse than their peer's.

python3 sweep_report.py results.csv
"""

import csv
import statistics
import sys
from pathlib import Path


def report(level: str, figures: dict[str, float]) -> None:
    pairs = {name: name.replace("/sweep/", "/sweep_peer/") for name in figures if name.startswith(f"{level}/sweep/")}
    ratios = {name: figures[peer] / figures[name] for name, peer in pairs.items() if f"{peer}/objective" in figures}
    if not ratios:
        return
    ranked = sorted(ratios, key=lambda name: ratios[name])
    print(f"\nThe {level} sweep's {len(ranked)} cases have a median ratio of {statistics.median(ratios.values()):.2f}")
    for job in dict.fromkeys(name.split("/")[2] for name in ratios):
        own = [ratios[name] for name in ranked if name.split("/")[2] == job]
        print(f"  {job}: {statistics.median(own):.2f}, from {own[0]:.2f} to {own[-1]:.2f}")
    print("\n| Worst cases | Ours, µs | Peer, µs | Ratio | Target | |\n" + "|---" * 6 + "|")
    for name in ranked[:5]:
        verdict = "" if ratios[name] >= 0.5 else "missed"
        print(f"| {name} | {figures[name]:.0f} | {figures[pairs[name]]:.0f} | {ratios[name]:.2f} | 0.5 | {verdict} |")
    for name in ratios:
        ours, peer = figures[f"{name}/objective"], figures[f"{pairs[name]}/objective"]
        if ours > 1.05 * peer:
            print(f"{name} ends with an objective of {ours:.4g}, and its peer with {peer:.4g}")


if __name__ == "__main__":
    results = {name: float(value) for name, value in csv.reader(Path(sys.argv[1]).read_text().splitlines())}
    report("gpu", results)
    report("cpu", results)
