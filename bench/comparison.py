"""The flags and the table of a benchmark that sets Harrier beside the official runner."""

import argparse
import os
from pathlib import Path


def positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("it must be more than 0")
    return float(text)


def add_common_flags(parser: argparse.ArgumentParser, megabits: float) -> None:
    parser.add_argument("peer", nargs="?", type=Path, help="the folder of a built actions/runner, with its config.sh")
    parser.add_argument("--round-trip", type=positive, default=80, metavar="MS", help="to the server (80)")
    parser.add_argument(
        "--bandwidth", type=positive, default=megabits, metavar="MBIT", help=f"each way ({megabits or 'no limit'})"
    )


def contenders(parser: argparse.ArgumentParser, peer: Path | None) -> list[str]:
    if peer is None:
        return ["harrier"]
    if not (peer / "bin/Runner.Listener").exists():
        parser.error(f"{peer} has no bin/Runner.Listener; name the folder of a built actions/runner")
    os.environ["HARRIER_OFFICIAL_RUNNER"] = str(peer.resolve())
    return ["harrier", "official"]


def print_table(title: str, figures: list[dict[str, float]], goals: dict[str, str]) -> None:
    """`figures` has Harrier's, and may have the official runner's."""
    own, *peers = figures
    print(f"| {title} | Harrier |{' Official runner | Ratio |' * len(peers)} Goal |")
    print("|---" * (3 + 2 * len(peers)) + "|")
    for work, figure in own.items():
        row = f"| {work} | {figure:.2f} |"
        for peer in peers:
            ratio = figure / peer[work] if work.endswith("a second") else peer[work] / figure
            row += f" {peer[work]:.2f} | {ratio:.1f} |"
        print(f"{row} {goals.get(work, '')} |")
    print(flush=True)
