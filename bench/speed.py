#!/usr/bin/python3
"""Measures Harrier, and the official runner if its folder is given, against one hub. Needs root."""

import argparse
import os
from pathlib import Path

from contender import Contender, hub_and_engine


def print_table(own: dict[str, float], peer: dict[str, float]) -> None:
    print("| Work | Harrier |" + (" Official runner | Ratio |" if peer else ""))
    print("|---" * (4 if peer else 2) + "|")
    for work, figure in own.items():
        row = f"| {work} | {figure:.1f} |"
        if peer:
            ratio = figure / peer[work] if work.endswith("a second") else peer[work] / figure
            row += f" {peer[work]:.1f} | {ratio:.1f} |"
        print(row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", nargs="?", type=Path, help="the folder of a built actions/runner, with its config.sh")
    parser.add_argument("--repeats", type=int, default=7, help="of the short jobs, whose median counts")
    flags = parser.parse_args()
    if flags.peer and not (flags.peer / "bin/Runner.Listener").exists():
        parser.error(f"{flags.peer} has no bin/Runner.Listener; name the folder of a built actions/runner")
    if flags.peer:
        os.environ["HARRIER_OFFICIAL_RUNNER"] = str(flags.peer.resolve())
    with hub_and_engine() as rig:
        own = Contender("harrier", rig, flags.repeats).measure()
        print_table(own, Contender("official", rig, flags.repeats).measure() if flags.peer else {})


if __name__ == "__main__":
    main()
