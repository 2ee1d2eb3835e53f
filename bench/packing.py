#!/usr/bin/python3
"""How busy on-demand pools keep eight fake GPUs, with a queue of jobs of 1, 2, 4 and 8. Needs root."""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from rigs import fake_hardware, support

SIZES = (1, 2, 4, 8)
GPUS = 8
# A device counts as busy only while this runs.
SCRIPT = 'from=$EPOCHREALTIME; sleep ${{ matrix.seconds }}; echo "span $from $EPOCHREALTIME $HARRIER_DEVICES"'

Span = tuple[float, float, list[str]]


def run_jobs(scratch: Path, jobs: list[dict[str, float]]) -> list[Span]:
    harrier = support.Harrier(scratch)
    try:
        hub = harrier.start_hub()
        pools = "".join(f'[[pool]]\nname = "g{n}"\nlabels = ["g{n}"]\non_demand = true\ndevices = {n}\n' for n in SIZES)
        harrier.start("serve", "--config", fake_hardware.FakeHost(harrier).add_nvidia(GPUS).config(pools, hub))
        harrier.wait_for_pools(*["idle"] * len(SIZES))
        job = {"runs-on": "g${{ matrix.size }}", "strategy": {"matrix": {"include": jobs}}, "steps": [{"run": SCRIPT}]}
        run = harrier.start("run", harrier.workflow(json.dumps({"on": "push", "jobs": {"a": job}})), *hub.run_flags)
        if run.process.wait() != 0:
            sys.exit(f"the run failed:\n{run.output()[-4000:]}")
        lines = [line.split() for line in run.output().splitlines() if line.startswith("span ")]
        return sorted((float(start), float(end), devices.split(",")) for _, start, end, devices in lines)
    finally:
        for process in reversed(harrier.started):
            process.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200, help="at most 256")
    parser.add_argument("--seconds", type=float, default=6, help="a job's mean length; each is within a third of it")
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    chance = random.Random(flags.seed)
    jobs = [
        {"n": n, "size": SIZES[n % len(SIZES)], "seconds": round(flags.seconds * chance.uniform(2 / 3, 4 / 3), 2)}
        for n in range(flags.jobs)
    ]
    chance.shuffle(jobs)
    with tempfile.TemporaryDirectory(prefix="harrier-bench-") as folder:
        Path(folder).chmod(0o755)
        spans = run_jobs(Path(folder), jobs)

    free_at: dict[str, float] = {}
    for start, end, devices in spans:
        if any(free_at.get(device, 0) > start for device in devices):
            sys.exit(f"two jobs had one of {devices} at once")
        free_at.update(dict.fromkeys(devices, end))
    begin, finish = spans[0][0], max(free_at.values())
    busy = sum((end - start) * len(devices) for start, end, devices in spans) / (GPUS * (finish - begin))
    print(f"{len(spans)} of {len(jobs)} jobs ran in {finish - begin:.0f} s; the devices were busy {busy:.1%} of it")
    for size in SIZES:
        starts = [begin] + [start for start, _, devices in spans if len(devices) == size]
        pause = max((later - earlier for earlier, later in zip(starts, starts[1:])), default=0)
        print(f"jobs of {size}: at most {pause:.0f} s between two starts")


if __name__ == "__main__":
    main()
