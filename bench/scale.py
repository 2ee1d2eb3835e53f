#!/usr/bin/python3
"""Measures Harrier at ten times each size, on very long lines, and with 256 idle runners. Needs root."""

import statistics
import time
from pathlib import Path

from contender import Contender, hub_and_engine

IDLE_RUNNERS = 256
# More than two of the hub's polls.
IDLE_SECONDS = 120


def cpu_seconds(pid: int) -> float:
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def main() -> None:
    with hub_and_engine() as rig:
        usual = Contender("harrier", rig, repeats=3).measure()
        tenfold = Contender("harrier", rig, repeats=1, scale=10).measure()
        print("| Work | As named | Ten times the size |\n|---|---|---|")
        for work, figure in usual.items():
            print(f"| {work} | {figure:.1f} | {tenfold[work]:.1f} |", flush=True)

        contender = Contender("harrier", rig, repeats=5)
        contender.start(IDLE_RUNNERS)
        memory, [daemon] = contender.idle_memory(), contender.pids()
        before = cpu_seconds(daemon)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(daemon) - before) / IDLE_SECONDS
        print(f"\n{IDLE_RUNNERS} idle runners: {share:.2%} of a core, {memory:.1f} MB")
        for line_bytes in 100, 10_000_000:
            speeds, peaks = zip(*(contender.big_log(line_bytes) for _ in range(5)))
            print(f"50 MB in lines of {line_bytes:,} bytes: {statistics.median(speeds):.0f} MB/s, {max(peaks):.0f} MB")


if __name__ == "__main__":
    main()
