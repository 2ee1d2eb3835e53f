#!/usr/bin/python3
"""Runs jobs under one fault after another, and checks after each that nothing was lost or left. Needs root."""

import argparse
import collections
import shutil
import sys
import tempfile
import time
from pathlib import Path

import campaign_checks as checks
import campaign_host_faults
import campaign_job_faults
import campaign_network_faults
import campaign_protocol_faults
import docker_rig
from campaign_rig import USUAL_SPEED, Rig
from support import Harrier

FAULTS = {
    fault.__name__: fault
    for module in (campaign_network_faults, campaign_protocol_faults, campaign_host_faults, campaign_job_faults)
    for fault in module.FAULTS
}


def why_not_here(name):
    if name == "unkillable_process" and not campaign_host_faults.FREEZER.exists():
        return "needs the freezer of cgroup v1"
    return None


def run_round(rig, name, usual_descriptors):
    """The conclusions of the jobs that met the fault."""
    rig.set_speed(USUAL_SPEED)
    batches = FAULTS[name](rig)
    conclusions = sum(
        map(checks.check_batch, batches if isinstance(batches, tuple) else [batches]), collections.Counter()
    )
    rig.set_speed(USUAL_SPEED)
    checks.check_nothing_is_left(rig, usual_descriptors)
    rig.canaries.check()
    rig.tally["next jobs"] += checks.check_every_runner_takes_a_job(rig).total()
    return conclusions


def run_campaign(rig, names, jobs):
    """In whole passes through the faults, each in an order of its own."""
    totals = {name: collections.Counter() for name in names}
    checks.check_every_runner_takes_a_job(rig)
    rig.canaries.plant()
    usual_descriptors = checks.descriptors_of(rig.daemon.pid)
    checks.check_nothing_is_left(rig, usual_descriptors)
    usual_descriptors = checks.descriptors_of(rig.daemon.pid)
    while sum(total.total() for total in totals.values()) < jobs:
        for name in rig.random.sample(names, len(names)):
            print(name, end=": ", file=sys.stderr, flush=True)
            start, conclusions = time.monotonic(), run_round(rig, name, usual_descriptors)
            print(f"{dict(conclusions)} in {time.monotonic() - start:.0f} s", file=sys.stderr)
            totals[name] += conclusions
    return totals


def print_report(rig, totals):
    print("| Fault | Jobs | Succeeded | Failed | Cancelled |\n|---|---|---|---|---|")
    for name, ends in [*totals.items(), ("all", sum(totals.values(), collections.Counter()))]:
        counts = [ends.total(), ends["success"], ends["failure"], ends["cancelled"]]
        print(f"| {name.replace('_', ' ').capitalize()} | {' | '.join(map(str, counts))} |")
    broken = {key: count for key, count in rig.tally.items() if isinstance(key, tuple)}
    faults = {fault for fault, _ in broken}
    print(f"\nCalls: {rig.proxy.calls.total()} of {len(rig.proxy.calls)} kinds; broken: {sum(broken.values())}")
    for call in sorted(rig.proxy.calls):
        if unmet := sorted(fault for fault in faults if (fault, call) not in broken):
            print(f"{call} never met: {', '.join(unmet)}")
    print(f"Numbered lines checked: {rig.tally['lines']}")
    print(f"Jobs that the hub queued again: {rig.tally['queued again']}")
    print(f"Plain jobs between the faults: {rig.tally['next jobs']}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1000, help="the fewest that meet a fault")
    parser.add_argument("--fault", action="append", choices=FAULTS, help="this one alone; may be repeated")
    flags = parser.parse_args()
    names = flags.fault or list(FAULTS)
    for name in filter(why_not_here, list(names)):
        print(f"Leaving out {name}, which {why_not_here(name)}")
        names.remove(name)
    scratch = Path(tempfile.mkdtemp(prefix="harrier-campaign-"))
    scratch.chmod(0o755)
    print(f"After a failure the logs stay in {scratch}", file=sys.stderr)
    harrier = Harrier(scratch)
    for engine in docker_rig.run_engine("docker", "dockerd"):
        harrier.environment["DOCKER_HOST"] = engine.host
        with engine.network(), Rig(harrier, engine, flags.seed, batch_size=10).running() as rig:
            print_report(rig, run_campaign(rig, names, flags.jobs))
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
