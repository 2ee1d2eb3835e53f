#!/usr/bin/python3
"""Times the first and the second job of a host, each with a checkout, a cache and a container, over a slow link."""

import argparse
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from comparison import add_common_flags, contenders, print_table
from contender import Contender, Steps, at_distance, hub_and_engine
from rigs import docker_images, docker_rig

CACHE = {"uses": "actions/cache@v4", "id": "cache", "with": {"key": "weights", "path": "weights"}}
STEPS: Steps = [
    {"uses": "actions/checkout@v4"},
    CACHE,
    {"run": "test ${{ steps.cache.outputs.cache-hit }} = true && test -f weights/499 && test -f source/0/0"},
]
POOL = '[jobs]\nwarm = { git = "1G", cache = "1G" }\n'


def git(folder: Path, *words: str) -> None:
    settings = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "core.compression=1"]
    subprocess.run(["git", *settings, *words], cwd=folder, check=True)


def make_repository(folder: Path) -> None:
    """300 MB in 3,000 files that do not compress."""
    git(folder, "init", "-qb", "main")
    git(folder, "config", "remote.origin.url", "https://github.invalid/acme/app")
    (folder / ".git/info/exclude").write_text(".github\n")
    bytes_of = random.Random(1).randbytes
    for number in range(3000):
        (folder / f"source/{number // 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"source/{number // 100}/{number}").write_bytes(bytes_of(100_000))
    git(folder, "add", "--all")
    git(folder, "commit", "-qm", "first")
    git(folder, "repack", "-qad", "--window=0")


def push_image() -> str:
    """Debian with zstd, which actions/cache prefers."""
    program = shutil.which("zstd")
    if not program:
        raise SystemExit("this needs zstd; install it")
    layers = [
        docker_images.debian_layer(),
        docker_images.layer(
            {"usr/bin/zstd": Path(program).read_bytes()}, {"usr/bin/unzstd": "zstd", "usr/bin/zstdmt": "zstd"}
        ),
    ]
    return str(docker_images.push(docker_rig.REGISTRY, "bench", layers))


def job_keys(hub: Any, image: str, folder: Path) -> dict[str, Any]:
    """The official runner does not tell containers of a private CA."""
    trusted = shutil.copy(hub.ca_file, folder / "ca.pem")
    os.chmod(trusted, 0o644)
    container = {"image": image, "volumes": [f"{trusted}:/ca.pem:ro"]}
    return {"container": container, "env": {"NODE_EXTRA_CA_CERTS": "/ca.pem", "GIT_SSL_CAINFO": "/ca.pem"}}


def save_cache(rig: tuple[Any, Any, str], job: dict[str, Any]) -> None:
    """From a runner with no distance and no warm starts."""
    saver = Contender("harrier", rig, 1)
    saver.start(1)
    script = "mkdir weights; for n in $(seq 0 499); do head -c 1000000 /dev/urandom > weights/$n; done"
    saver.duration([CACHE, {"run": script}], **job)
    saver.stop()


def measure(contender: Contender, job: dict[str, Any]) -> dict[str, float]:
    harrier = contender.harrier
    subprocess.run(
        ["docker", "rmi", job["container"]["image"]], env=harrier.environment, check=True, stdout=subprocess.DEVNULL
    )
    contender.start(1, "--config", harrier.config(POOL))
    figures = {}
    for name in "The first job, s", "The second job, s":
        for workspace in [*harrier.state.glob("work/*/app"), *harrier.scratch.glob("official-*/_work/app")]:
            shutil.rmtree(workspace)
        # The second is of a later commit.
        (harrier.repository / "source/new").write_text(name)
        git(harrier.repository, "add", "--all")
        git(harrier.repository, "commit", "-qm", name)
        os.sync()
        figures[name] = contender.duration(STEPS, **job)
    contender.stop()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("actions", type=Path, help="a folder with GitHub's checkout@v4 and cache@v4")
    add_common_flags(parser, megabits=100)
    flags = parser.parse_args()
    names = contenders(parser, flags.peer)
    with tempfile.TemporaryDirectory(prefix="harrier-actions-") as actions:
        for name in "checkout", "cache":
            if not (flags.actions / f"{name}@v4/action.yml").exists():
                parser.error(f"{flags.actions} has no {name}@v4/action.yml; put that action there")
            shutil.copytree(flags.actions / f"{name}@v4", Path(actions, "actions", name))
        with hub_and_engine("--actions", actions) as rig:
            harrier, hub, _ = rig
            make_repository(harrier.repository)
            job = job_keys(hub, push_image(), harrier.scratch)
            save_cache(rig, job)
            far = at_distance(rig, flags.round_trip, flags.bandwidth)
            figures = [measure(Contender(name, far, 1), job) for name in names]
    goals = {"The first job, s": "no slower", "The second job, s": "10 times"}
    print_table(f"At {flags.round_trip:g} ms and {flags.bandwidth:g} Mbit/s", figures, goals)


if __name__ == "__main__":
    main()
