"""A daemon on a host of the test's own: its users, sudoers and mounts never reach the machine's."""

import json
import subprocess

from support import Background

OWN_ETC = """
mount --make-rshared /
mkdir -p "$0/upper" "$0/work"; mount -t overlay overlay -o "lowerdir=/etc,upperdir=$0/upper,workdir=$0/work" /etc
"""


class OwnHost:
    def __init__(self, harrier, hub, settings="", runners=2, prepare="", limits=()):
        """`settings` is TOML that goes on in the pool, `prepare` a script for root, and `limits` a command that the
        daemon starts under."""
        self.harrier, self.hub = harrier, hub
        pool = f'[[pool]]\nname = "p"\nlabels = ["x"]\nrunners = {runners}\n{settings}'
        serve = harrier.command(["serve", "--config", harrier.config(pool, hub)])
        script = f'{OWN_ETC}{prepare}\nexec "$@"'
        self.daemon = Background(
            ["unshare", "-m", "sh", "-ec", script, harrier.scratch / "etc", *limits, *serve],
            harrier.scratch / f"serve-{len(harrier.started)}.log",
            env=harrier.environment,
        )
        harrier.started.append(self.daemon)

    def as_root(self, script):
        command = ["nsenter", "-m", "-t", str(self.daemon.pid), "sh", "-ec", script]
        return subprocess.check_output(command, text=True)

    def start(self, script, **job):
        return self.harrier.submit(self.hub, script, "x", **job)

    def run(self, script, **job):
        return self.finish(self.start(script, **job))

    def run_two_at_once(self, script, meeting):
        """`meet NAME` in the script waits for the other job. Each has $JOB, which is 1 or 2."""
        meet = f"meet() {{ touch {meeting}/$1-$JOB; until [ -e {meeting}/$1-$((3 - JOB)) ]; do sleep 0.05; done; }}\n"
        jobs = [self.start(meet + script, env={"JOB": str(number)}) for number in (1, 2)]
        return [self.finish(job) for job in jobs]

    @staticmethod
    def finish(job):
        assert job.wait() == 0, job.output()
        return job.output()

    def worker_pid(self):
        (record,) = self.harrier.state.glob("runners/*/job.json")
        return json.loads(record.read_text())["worker_pid"]


def said(output, name):
    """What a step printed after `NAME=`."""
    return next(line.partition("=")[2] for line in output.splitlines() if line.startswith(name + "="))
