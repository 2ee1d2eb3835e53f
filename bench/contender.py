"""The measurements of one kind of runner against a hub."""

import base64
import contextlib
import json
import os
import random
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from rigs import distance, docker_rig, official, support

Steps = list[dict[str, Any]]
# Containers reach it too.
FAR_ADDRESS = "192.0.2.1"


def own_and_descendants(pid: int) -> list[int]:
    try:
        children = [
            int(each) for file in Path(f"/proc/{pid}/task").glob("*/children") for each in file.read_text().split()
        ]
    except OSError:
        return []
    return [pid, *(found for child in children for found in own_and_descendants(child))]


def megabytes(pid: int, file: str, field: str) -> float:
    try:
        found = re.search(rf"^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    except OSError:
        return 0
    return int(found[1]) / 1024 if found else 0


def log_file(folder: Path, size_in_megabytes: int, line_bytes: int) -> Path:
    """Varied text, ready beforehand so that its producer limits nothing."""
    file = folder / f"log-{size_in_megabytes}-{line_bytes}.txt"
    if file.exists():
        return file
    text = base64.b64encode(random.Random(1).randbytes(7_500_000)).replace(b"+", b" ")
    ten_megabytes = b"".join(text[at : at + line_bytes - 1] + b"\n" for at in range(0, len(text), line_bytes))
    file.write_bytes(ten_megabytes * (size_in_megabytes // 10))
    return file


class Contender:
    """Runners of one kind on the hub. Times are the hub's own, from the events of its runs."""

    def __init__(self, name: str, rig: tuple[Any, Any, str], repeats: int, scale: int = 1):
        self.name, self.repeats, self.scale = name, repeats, scale
        self.harrier, self.hub, self.image = rig
        self.processes: list[Any] = []

    def start(self, count: int, *serve_flags: Any) -> None:
        """Of the runners, four have the label NAME and one also NAME-first."""
        labels = [[self.name, f"{self.name}-first"], *[[self.name]] * 3, *[["spare"]] * (count - 4)][:count]
        for number, own in enumerate(labels):
            flags = ["--name", f"{self.name}-{number}", "--labels", ",".join(own)]
            if self.name == "harrier":
                self.harrier.register(self.hub, "--replace", *flags)
                continue
            runner = official.OfficialRunner(self.harrier, self.hub, f"official-{len(self.harrier.started)}")
            runner.config("--unattended", "--url", f"{self.hub.url}/acme", "--pat", self.hub.token, "--replace", *flags)
            self.processes.append(runner.listen())
        if self.name == "harrier":
            self.processes.append(self.harrier.start("serve", *serve_flags))
        support.wait_for(lambda: self.online_runners() == count, "the runners")

    def online_runners(self) -> int:
        if self.name == "harrier":
            return sum(runner["state"] == "idle" for runner in self.harrier.runners())
        return int(self.hub.online_runners())

    def stop(self) -> None:
        for process in self.processes:
            process.stop(signal.SIGINT)
        self.processes.clear()
        for runner in self.hub.runners():
            self.hub.remove_runner(runner["id"])
        shutil.rmtree(self.harrier.state / "runners", ignore_errors=True)

    def pids(self) -> list[int]:
        return [pid for process in self.processes for pid in own_and_descendants(process.pid)]

    def submit(self, steps: Steps, *flags: str, copies: int = 1, **job: Any) -> Any:
        # The official runner's poll is not yet open when its job has just ended.
        time.sleep(1)
        job = {"runs-on": f"{self.name}-first", "steps": steps, **job}
        workflow = self.harrier.workflow(json.dumps({"on": "push", "jobs": {f"j{n}": job for n in range(copies)}}))
        return self.harrier.start("run", workflow, *self.hub.run_flags, *flags)

    def run_count(self) -> int:
        return max((int(folder.name) for folder in (self.hub.folder / "runs").glob("[0-9]*")), default=0)

    def run_folder(self, number: int) -> Path:
        return Path(self.hub.folder, f"runs/{number}")

    def times_of(self, run: Any, exit_code: int = 0) -> tuple[float, float]:
        """When the run's first job was queued and its last one ended."""
        if run.process.wait() != exit_code:
            raise SystemExit(f"a run on {self.name} went wrong:\n{run.output()[-3000:]}")
        times: dict[str, list[float]] = {}
        with (self.run_folder(self.run_count()) / "events").open("rb") as events:
            while line := events.readline():
                event = json.loads(line)
                events.seek(event.get("bytes", 0), os.SEEK_CUR)
                times.setdefault(event["type"], []).append(event["time"] / 1000)
        return times["job_queued"][0], times["job_finished"][-1]

    def duration(self, steps: Steps, **job: Any) -> float:
        queued, finished = self.times_of(self.submit(steps, **job))
        return finished - queued

    def median(self, measure: Callable[[], float], repeats: int = 0) -> float:
        return statistics.median(measure() for _ in range(min(repeats or self.repeats, self.repeats)))

    def idle_memory(self) -> float:
        time.sleep(5)
        return sum(megabytes(pid, "smaps_rollup", "Pss") for pid in self.pids())

    def to_first_step(self) -> float:
        return self.one_step()[0]

    def one_step(self) -> tuple[float, float]:
        """Milliseconds to its first step and to its end."""
        run = self.submit([{"run": 'echo "began $EPOCHREALTIME"'}])
        queued, finished = self.times_of(run)
        began = float(re.findall(r"^began (\S+)", run.output(), re.MULTILINE)[0])
        return 1000 * (began - queued), 1000 * (finished - queued)

    def further_step(self, **job: Any) -> float:
        """By the steps' own clock, so that a job's start and end count for nothing."""
        count, mark = 100 * self.scale, {"run": 'echo "began $(date +%s.%N)"'}
        run = self.submit([mark, *[{"run": "true"}] * (count - 1), mark], **job)
        self.times_of(run)
        first, second = map(float, re.findall(r"^began (\S+)", run.output(), re.MULTILINE))
        return 1000 * (second - first) / count

    def big_log(self, line_bytes: int = 100) -> tuple[float, float]:
        """Megabytes a second, and the most memory that one of the runner's processes took."""
        secrets = [word for n in range(50) for word in ("--secret", f"KEY_{n}={os.urandom(12).hex()}")]
        size = 50 * self.scale
        file = log_file(self.harrier.scratch, size, line_bytes)
        # The kernel would otherwise write the last reading's files to disk during this one.
        os.sync()
        folder = self.run_folder(self.run_count() + 1)
        run = self.submit([{"run": f"cat {file}"}], *secrets)
        # Showing the log is no part of storing it, and would take one of the cores.
        support.wait_for(folder.exists)
        run.process.send_signal(signal.SIGSTOP)
        peak = 0.0
        while not any(folder.glob("jobs/*/result.json")):
            peak = max([peak, *(megabytes(pid, "status", "VmHWM") for pid in self.pids())])
            time.sleep(0.05)
        run.process.send_signal(signal.SIGCONT)
        queued, finished = self.times_of(run)
        return size / (finished - queued), peak

    def tail(self, steps: int) -> float:
        """Seconds from the last line of a job of short steps to its result."""
        _, finished = self.times_of(self.submit([{"run": f"echo {n}"} for n in range(steps)]))
        (log,) = self.run_folder(self.run_count()).glob("jobs/*/job.log")
        last = log.read_text(encoding="utf-8-sig").splitlines()[-1].split()[0]
        return finished - datetime.fromisoformat(last).timestamp()

    def jobs_a_second(self, count: int = 200) -> float:
        count = count if self.name == "harrier" else 24
        job = {"runs-on": self.name, "strategy": {"matrix": {"n": list(range(count))}}}
        return count * self.scale / self.duration([{"run": "true"}], copies=self.scale, **job)

    def cancellation(self) -> float:
        run = self.submit([{"run": "echo began-$((6 * 7)); " + " | ".join(["sleep 300"] * self.scale)}])
        run.wait_for_output("began-42")
        asked = time.time()
        run.process.send_signal(signal.SIGINT)
        return 1000 * (self.times_of(run, exit_code=1)[1] - asked)

    def heavy_repeats(self) -> int:
        """The official runner takes half a minute for each."""
        return min(self.repeats, 3 if self.name == "harrier" else 1)

    def measure_at_distance(self, round_trip: float) -> dict[str, float]:
        """`round_trip` is in milliseconds."""
        self.start(4)
        first_step, completion = self.one_step()
        figures = {
            "From a job's offer to its first step, ms": self.median(self.to_first_step),
            "From offer to completion, one step, ms": 1000 * self.median(lambda: self.duration([{"run": "true"}])),
            "To the first step of a runner's first job, ms": first_step,
            "To the completion of a runner's first job, ms": completion,
        }
        speeds, peaks = zip(*(self.big_log() for _ in range(self.heavy_repeats())))
        figures["A 50 MB log with 50 secrets, MB a second"] = statistics.median(speeds)
        figures["A 50 MB log with 50 secrets: peak memory, MB"] = max(peaks)
        figures["One-step jobs on 4 runners, a second"] = self.median(
            lambda: self.jobs_a_second(60), self.heavy_repeats()
        )
        for steps in 30, 100:
            seconds = statistics.median(self.tail(steps) for _ in range(self.heavy_repeats()))
            figures[f"From the last line to the result after {steps} steps, round trips"] = 1000 * seconds / round_trip
        self.stop()
        return figures

    def measure(self) -> dict[str, float]:
        self.start(8 * self.scale)
        heavy = self.heavy_repeats()
        figures = {
            "Memory (PSS) of 8 idle runners, MB": self.idle_memory(),
            "From a job's offer to its first step, ms": self.median(self.to_first_step),
            "From offer to completion, one step, ms": 1000 * self.median(lambda: self.duration([{"run": "true"}])),
            "Each further step on the host, ms": self.median(self.further_step),
            "Each further step in a job container, ms": self.median(
                lambda: self.further_step(container=self.image), heavy
            ),
        }
        speeds, peaks = zip(*(self.big_log() for _ in range(heavy)))
        figures["A 50 MB log with 50 secrets: peak memory, MB"] = max(peaks)
        figures["A 50 MB log with 50 secrets, MB a second"] = statistics.median(speeds)
        figures["One-step jobs on 4 runners, a second"] = self.median(self.jobs_a_second, heavy)
        figures["From cancelling `sleep 300` to completion, ms"] = self.median(self.cancellation, heavy)
        self.stop()
        return figures


@contextlib.contextmanager
def hub_and_engine(*hub_flags: Any) -> Iterator[tuple[Any, Any, str]]:
    """The driver of Harrier's commands, a hub, and the name of an image."""
    for engine in docker_rig.run_engine("docker", "dockerd"):
        # The engine's network is a private one, so the hub can have port 443, which the official runner needs.
        with tempfile.TemporaryDirectory(prefix="harrier-bench-") as folder, engine.network():
            Path(folder).chmod(0o755)
            harrier = support.Harrier(Path(folder))
            harrier.environment["DOCKER_HOST"] = engine.host
            try:
                hub = harrier.start_hub(
                    "--host-name", "127.0.0.1", "--host-name", FAR_ADDRESS, *hub_flags, listen="127.0.0.1:443"
                )
                yield harrier, hub, engine.debian
            finally:
                for process in reversed(harrier.started):
                    process.stop()


def at_distance(rig: tuple[Any, Any, str], round_trip: float, megabits: float) -> tuple[Any, Any, str]:
    """The same rig, for runners that reach the hub over such a link."""
    harrier, hub, image = rig
    subprocess.run(["ip", "address", "replace", f"{FAR_ADDRESS}/32", "dev", "lo"], check=True)
    far = distance.Distance(harrier, hub, round_trip, megabits, f"{FAR_ADDRESS}:443")
    return harrier, far, image
