#!/usr/bin/python3
"""Times `harrier run` beside nektos/act, from the command's start to its end, with the output going to a file."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from contender import log_file
from rigs import support

# With these it starts no server and calls no host.
ACT_FLAGS = ["push", "-P", "self-hosted=-self-hosted", "--no-cache-server", "--action-offline-mode"]
REPEATS = 5


def seconds_for(command: list[Any], harrier: Any) -> float:
    environment = {**harrier.environment, "HOME": str(harrier.scratch), "ACT_DISABLE_VERSION_CHECK": "1"}
    with (harrier.scratch / "output").open("wb") as output:
        start = time.monotonic()
        subprocess.run(command, cwd=harrier.repository, env=environment, stdout=output, stderr=output, check=True)
        return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("act", type=Path, help="the program")
    act = parser.parse_args().act.resolve()
    with tempfile.TemporaryDirectory(prefix="harrier-bench-") as folder:
        harrier = support.Harrier(Path(folder))
        works = {
            "One step": ["true"],
            "100 steps": ["true"] * 100,
            "A 50 MB log": [f"cat {log_file(harrier.scratch, 50, 100)}"],
        }
        print("| Work | `harrier run`, s | act, s |\n|---|---|---|")
        for work, scripts in works.items():
            job = {"runs-on": "self-hosted", "steps": [{"run": script} for script in scripts]}
            workflow = harrier.workflow(json.dumps({"on": "push", "jobs": {"a": job}}))
            commands = harrier.command(["run", workflow]), [act, *ACT_FLAGS]
            times = zip(*([seconds_for(command, harrier) for command in commands] for _ in range(REPEATS)))
            print(f"| {work} | {' | '.join(f'{statistics.median(each):.2f}' for each in times)} |", flush=True)


if __name__ == "__main__":
    main()
