"""A daemon with a pool of each kind behind the fault proxy, on a fake clock, and the jobs that it is given."""

import collections
import contextlib
import json
import os
import random
import signal
import subprocess
import time
from dataclasses import dataclass, field

from campaign_canaries import Canaries
from fake_clock import FakeClock
from fake_hardware import FakeHost
from fault_proxy import FaultProxy, no_fault
from hub_wire import RUNS, Wire, b64
from support import wait_for

USUAL_SPEED = 20
# For waits in which nothing else goes on, such as for a lock to run out.
IDLE_SPEED = 150
# A label for each job that can run at once.
SEATS = ["gpu", "gpu", "gpu", "ephemeral", "on-demand"]
POOLS = """
[health]
timeout = "1h"
[disk]
min_free = "4M"
workspace_limit = "10M"
[jobs]
worker_grace = "2m"
[isolation]
memory = "100M"
[[pool]]
name = "gpu"
labels = ["gpu", "edition-{edition}"]
runners = 3
devices = 1
[[pool]]
name = "ephemeral"
labels = ["ephemeral"]
ephemeral = true
[[pool]]
name = "on-demand"
labels = ["on-demand"]
# With the label `gpu` it could take the job that is meant for another seat.
hardware_labels = false
on_demand = true
scale_set = "set-{edition}"
runners = 1
devices = 1
"""
# The first half of its lines comes before the batch's gate. A container's root may read all in its workspace.
SCRIPT = """
lines() {
  busybox awk "BEGIN { for (n = $1; n <= $2; n++) printf \\"line %090d %s\\\\n\\", n, ENVIRON[\\"KEY\\"] }"
}
cd "$MEETING"
echo "$RUNNER_NAME" >> "$NAME.started"
CAMPAIGN_STRAY=$MEETING/$NAME busybox setsid sleep 1000 > /dev/null 2>&1 &
if [ -n "$HARRIER_DEVICES" ]; then
  exec 9< "../$HARRIER_DEVICES"
  flock -n 9 || touch "$NAME.shared"
fi
[ "$UID" = 0 ] || cat "$GITHUB_WORKSPACE/data/private" 2> /dev/null || true
lines 1 $((LINES / 2))
touch "$NAME.waits"
until [ -e gate ]; do sleep 0.05; done
eval "$EXTRA"
lines $((LINES / 2 + 1)) $LINES
echo "$NAME has $KEY" >> "$GITHUB_STEP_SUMMARY"
"""


@dataclass
class Job:
    name: str
    label: str
    lines: int
    in_container: bool = False
    uses_action: bool = False
    extra: str = ""
    # Each conclusion that it may have, with words that must then explain it.
    may_end_as: dict = field(default_factory=lambda: {"success": ""})
    # Of a job that does not succeed.
    fewest_lines: int = 0


class Batch:
    """One run."""

    def __init__(self, rig, jobs):
        self.rig, self.jobs = rig, {job.name: job for job in jobs}
        rig.batch_count += 1
        self.meeting = rig.meeting / str(rig.batch_count)
        self.meeting.mkdir()
        self.meeting.chmod(0o777)
        workflow = json.dumps({"on": "push", "jobs": {job.name: self.describe(job) for job in jobs}})
        request = {
            "workflow": "ci.yml",
            "files": {"ci.yml": b64(workflow.encode())},
            "repository": "acme/app",
            "secrets": {"KEY": rig.secret},
        }
        self.id = rig.wire.call("POST", RUNS, request, rig.hub.token, expect=201).json["id"]
        self.folder = rig.hub.folder / f"runs/{self.id}"

    def describe(self, job):
        env = {"NAME": job.name, "LINES": job.lines, "MEETING": str(self.meeting), "EXTRA": job.extra}
        steps = [{"run": SCRIPT, "shell": "bash", "env": {**env, "KEY": "${{ secrets.KEY }}"}}]
        described = {"runs-on": job.label, "steps": [{"uses": "acme/greet@v1"}] * job.uses_action + steps}
        if job.in_container:
            volume = f"{self.rig.meeting}:{self.rig.meeting}"
            described["container"] = {"image": self.rig.engine.debian, "volumes": [volume]}
        return described

    def waiting(self):
        return sorted(file.stem for file in self.meeting.glob("*.waits"))

    def wait_until_seats_are_taken(self):
        self.rig.wait_for(lambda: len(self.waiting()) >= len(SEATS), "a job on every runner")
        return [self.jobs[name] for name in self.waiting()]

    def open_gate(self):
        (self.meeting / "gate").touch()

    def cancel(self):
        self.rig.wire.call("POST", f"{RUNS}/{self.id}/cancel", {}, self.rig.hub.token, expect=202)

    def is_over(self):
        with (self.folder / "events").open("rb") as events:
            events.seek(max(0, events.seek(0, os.SEEK_END) - 200))
            return b'"run_finished"' in events.read()

    def events(self):
        return self.rig.wire.events({"id": self.id})


class Rig:
    def __init__(self, harrier, engine, seed, batch_size):
        self.harrier, self.engine, self.batch_size = harrier, engine, batch_size
        self.random = random.Random(seed)
        self.secret = "secret-" + self.random.randbytes(12).hex()
        self.canaries = Canaries(self)
        self.batch_count = 0
        self.tally = collections.Counter()
        self.meeting = harrier.scratch / "meeting"
        self.meeting.mkdir()
        for index in range(4):
            (self.meeting / f"gpu{index}").touch()
        self.clock = FakeClock(harrier.scratch)
        self.speed = USUAL_SPEED
        self.last_activity = time.monotonic()

    @contextlib.contextmanager
    def running(self):
        harrier = self.harrier
        action = "runs: {using: composite, steps: [{run: echo greetings, shell: bash}]}"
        harrier.write("actions/acme/greet/action.yml", action, harrier.scratch)
        self.hub = harrier.start_hub("--actions", harrier.scratch / "actions", env=self.clock.environment("hub"))
        self.wire = Wire(self.hub)
        self.proxy = FaultProxy(self.hub, harrier.scratch)
        self.host = FakeHost(harrier).add_nvidia(4)
        self.change_config()
        harrier.state = self.engine.mounts / harrier.scratch.name
        harrier.state.mkdir()
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=200m,nr_inodes=20000,mode=755", "none", harrier.state], check=True
        )
        try:
            self.start_daemon()
            wait_for(lambda: self.hub.online_runners() == len(SEATS) - 1, "the runners")
            harrier.wait_for_pools("idle")
            # The hub and the daemon would take a caller who waits for a core for one who has gone silent.
            with self.clock.running(unless=lambda: self.proxy.at_hub or harrier.calls_under_way):
                yield self
        finally:
            for worker in self.workers().values():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGKILL)
            for process in reversed(harrier.started):
                process.stop()
            self.proxy.close()
            subprocess.run(["umount", "--lazy", harrier.state], check=True)

    def change_config(self):
        """The next daemon must register its runners anew, and replace its scale set."""
        pools = POOLS.format(edition=self.harrier.files)
        self.config = self.host.config(self.proxy.config(self.hub.folder / "token") + pools)

    def start_daemon(self):
        self.daemon = self.harrier.start("serve", "--config", self.config, env=self.clock.environment("host"))

    def restart_daemon(self, number):
        self.daemon.stop(number)
        self.start_daemon()

    def workers(self):
        """The process of each running job, by the job's name."""
        found = {}
        for record in self.harrier.state.glob("*/*/job.json"):
            with contextlib.suppress(FileNotFoundError):
                job = json.loads(record.read_text())
                if job["worker_pid"]:
                    found[job["display_name"]] = job["worker_pid"]
        return found

    def make_jobs(self, count=None):
        """The first ones fill the seats."""
        labels = SEATS + self.random.choices(SEATS, k=(count or self.batch_size) - len(SEATS))
        return [Job(f"job-{n}", label, 2 * self.random.randint(1, 400)) for n, label in enumerate(labels)]

    def submit(self, jobs=None):
        self.last_activity = time.monotonic()
        return Batch(self, jobs or self.make_jobs())

    def set_speed(self, speed):
        self.clock.speed = self.speed = speed

    def wait_for(self, condition, what):
        def pace():
            if any(self.harrier.state.glob("*/*/job.json")):
                self.last_activity = time.monotonic()
            self.clock.speed = IDLE_SPEED if time.monotonic() - self.last_activity > 1 else self.speed
            return condition()

        self.last_activity = time.monotonic()
        try:
            return wait_for(pace, what, longest_pause=0.05)
        finally:
            self.clock.speed = self.speed

    def wait_for_state(self, state):
        self.wait_for(lambda: any(runner["state"] == state for runner in self.harrier.runners()), state)

    def pause(self, longest=0.4):
        """Until a random moment."""
        time.sleep(self.random.uniform(0, longest))

    @contextlib.contextmanager
    def faulty(self, fault):
        self.proxy.fault = fault
        try:
            yield
        finally:
            self.proxy.fault = no_fault
