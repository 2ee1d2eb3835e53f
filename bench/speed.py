#!/usr/bin/python3
"""Measures Harrier, and the official runner if its folder is given, against one hub: far away, and on loopback."""

import argparse

from comparison import add_common_flags, contenders, print_table
from contender import Contender, at_distance, hub_and_engine

FAR_GOALS = {
    "From a job's offer to its first step, ms": "3 round trips",
    "From offer to completion, one step, ms": "8 round trips",
    "A 50 MB log with 50 secrets, MB a second": "25",
    "A 50 MB log with 50 secrets: peak memory, MB": "under 50",
    "One-step jobs on 4 runners, a second": "10 times",
    "From the last line to the result after 30 steps, round trips": "5",
    "From the last line to the result after 100 steps, round trips": "5",
}
NEAR_GOALS = {
    "Memory (PSS) of 8 idle runners, MB": "25 times",
    "Each further step on the host, ms": "4.5 times",
    "One-step jobs on 4 runners, a second": "30 times",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_flags(parser, megabits=0)
    parser.add_argument("--repeats", type=int, default=5, help="of the short jobs, whose median counts")
    parser.add_argument("--only", choices=["far", "near"], help="one of the two tables")
    flags = parser.parse_args()
    names = contenders(parser, flags.peer)
    with hub_and_engine() as rig:
        if flags.only != "near":
            far = at_distance(rig, flags.round_trip, flags.bandwidth)
            figures = [Contender(name, far, flags.repeats).measure_at_distance(flags.round_trip) for name in names]
            print_table(f"At {flags.round_trip:g} ms", figures, FAR_GOALS)
        if flags.only != "far":
            print_table("On loopback", [Contender(name, rig, flags.repeats).measure() for name in names], NEAR_GOALS)


if __name__ == "__main__":
    main()
