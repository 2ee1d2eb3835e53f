"""Starts and watches Harrier's processes."""

import contextlib
import json
import os
import shutil
import signal
import ssl
import subprocess
import textwrap
import time
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HARRIER_BINARY", ROOT / "build/release/harrier")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "harrier"
# The release of actions/runner.
IMPLEMENTED = "2.338.2"
# Generous, since a sanitized build shares two cores with other tests. Nothing waits this long unless it fails.
PATIENCE = int(os.environ.get("HARRIER_TEST_PATIENCE", 120))

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to run steps as another user")
# For slow tests that a second run, under the sanitizers, would add little to.
once = pytest.mark.once


def shared(name):
    """Public test material beside the checkout; skips the test without it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"needs {path}")
    return path


def wait_for(condition, what="the condition", patience=PATIENCE, longest_pause=0.5):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    pause = 0.03
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause := min(pause * 1.3, longest_pause))
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def remove_cgroups(name):
    """A test's own, at the top of each tree, with all below it."""
    for top in [*Path("/sys/fs/cgroup").glob(f"*/{name}"), Path("/sys/fs/cgroup", name)]:
        for folder, _, _ in os.walk(top, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)


def assert_no_sanitizer_report(text):
    assert "Sanitizer" not in text and "runtime error:" not in text, text


def assert_in_order(output, *texts):
    for text in texts:
        assert text in output, f"{text!r} is missing, or out of order"
        output = output.partition(text)[2]


class Background:
    """A running command whose output, both streams, goes to a file."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, **options
            )
        self.pid = self.process.pid

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for_output(self, text):
        wait_for(lambda: text in self.output() or self.process.poll() is not None, repr(text))
        assert text in self.output(), self.output()

    def wait(self):
        return self.process.wait(PATIENCE)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()


class Hub:
    def __init__(self, process, state):
        self.process = process
        self.state = state
        self.folder = state / "hub"
        wait_for(lambda: (self.folder / "url").exists() or process.process.poll() is not None, "the hub")
        assert process.process.poll() is None, process.output()
        self.url = (self.folder / "url").read_text().strip()
        self.token = (self.folder / "token").read_text().strip()
        self.ca_file = self.folder / "ca.pem"
        self.run_flags = ["--hub", self.url, "--hub-token-file", self.folder / "token", "--ca-file", self.ca_file]

    def call(self, method, path):
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca_file)),
        )
        request = urllib.request.Request(
            f"{self.url}/api/v3/orgs/acme/actions/{path}",
            method=method,
            headers={"Authorization": f"token {self.token}"},
        )
        with opener.open(request, timeout=PATIENCE) as reply:
            return json.loads(reply.read() or "null")

    def runners(self):
        return self.call("GET", "runners")["runners"]

    def online_runners(self):
        return sum(runner["status"] == "online" for runner in self.runners())

    def remove_runner(self, number):
        self.call("DELETE", f"runners/{number}")


class Harrier:
    """Runs commands in `repository`, with `state` as the state folder unless they name another."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.state = scratch / "state"
        self.repository = scratch / "repository"
        self.repository.mkdir()
        self.started = []
        self.files = 0
        self.calls_under_way = 0
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.lower().endswith("_proxy")
            and not name.startswith(("GITHUB_", "RUNNER_", "ACTIONS_", "SLURM_", "KUBERNETES_"))
            and not name.endswith("_VISIBLE_DEVICES")
            and name != "CI"
        }
        # No test may reach an engine that the machine has.
        self.environment["DOCKER_HOST"] = f"unix://{scratch}/no-engine.sock"

    def command(self, arguments):
        arguments = [str(argument) for argument in arguments]
        return [str(BINARY), *arguments, *([] if "--state-dir" in arguments else ["--state-dir", str(self.state)])]

    def call(self, *arguments, expect=0, env=None, cwd=None):
        """Runs to the end and checks the exit code, unless `expect` is None."""
        self.calls_under_way += 1
        try:
            done = subprocess.run(
                self.command(arguments),
                cwd=cwd or self.repository,
                stdin=subprocess.DEVNULL,
                env={**self.environment, **(env or {})},
                capture_output=True,
                text=True,
                errors="replace",
                timeout=3 * PATIENCE,
            )
        finally:
            self.calls_under_way -= 1
        assert_no_sanitizer_report(done.stderr)
        assert expect is None or done.returncode == expect, done.stdout[-8000:] + done.stderr
        return done

    def start(self, *arguments, env=None, cwd=None):
        log = self.scratch / f"{arguments[0]}-{len(self.started)}.log"
        self.started.append(
            Background(
                self.command(arguments), log, cwd=cwd or self.repository, env={**self.environment, **(env or {})}
            )
        )
        return self.started[-1]

    def stop_all(self):
        for background in reversed(self.started):
            try:
                background.stop()
            finally:
                background.process.kill()
        for record in self.scratch.glob("**/job.json"):
            pid = json.loads(record.read_text()).get("worker_pid")
            if pid and is_running(pid) and Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"harrier\0"):
                os.kill(pid, signal.SIGKILL)
        for background in self.started:
            print(f"--- {background.log.name}\n{background.output()[-6000:]}")
            assert_no_sanitizer_report(background.output())

    def write(self, name, text, folder=None):
        path = (folder or self.repository) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def workflow(self, text, name="ci.yml"):
        return self.write(f".github/workflows/{name}", text).relative_to(self.repository)

    def config(self, text, hub=None):
        """A new configuration file. With a hub, the daemon registers its pools there by itself."""
        self.files += 1
        github = (
            ""
            if hub is None
            else (f'[github]\nurl = "{hub.url}/acme"\ntoken_file = "{hub.folder}/token"\nca_file = "{hub.ca_file}"\n')
        )
        return self.write(f"harrier-{self.files}.toml", github + text, self.scratch)

    def job_workflow(self, script, label="self-hosted", **job):
        """A new workflow of one job, which runs the script."""
        self.files += 1
        jobs = {"build": {"runs-on": label, "steps": [{"run": script}], **job}}
        return self.workflow(json.dumps({"on": "push", "jobs": jobs}), f"job-{self.files}.yml")

    def submit(self, hub, script, label="self-hosted", **job):
        """Starts such a workflow on a standing hub, as soon as a runner with the label is registered there."""
        wait_for(lambda: any(label == each["name"] for runner in hub.runners() for each in runner["labels"]), label)
        return self.start("run", self.job_workflow(script, label, **job), *hub.run_flags)

    def steps_workflow(self, steps):
        head = "on: push\njobs:\n  test:\n    runs-on: self-hosted\n    steps:\n"
        return self.workflow(head + textwrap.indent(textwrap.dedent(steps), " " * 6))

    def run_steps(self, steps, *flags, expect=0, env=None):
        """The output of `harrier run` for one job with these steps."""
        return self.call("run", self.steps_workflow(steps), *flags, expect=expect, env=env).stdout

    def run_steps_as_nobody(self, steps, config=None, expect=0):
        """As run_steps(), from root. That user may be unable to reach the build, so it gets a copy."""
        home = self.scratch / "nobody"
        home.mkdir(exist_ok=True)
        for file in BINARY, BINARY.parent / "libfake_nvml.so":
            shutil.copy(file, home)
        shutil.copy(self.repository / self.steps_workflow(steps), home / "ci.yml")
        (home / "harrier.toml").write_text(config.read_text().replace(str(BINARY.parent), str(home)) if config else "")
        shutil.chown(home, "nobody")
        done = subprocess.run(
            [home / "harrier", "run", "ci.yml", "--config", "harrier.toml", "--state-dir", "state"],
            cwd=home,
            user="nobody",
            group="nogroup",
            extra_groups=[],
            stdin=subprocess.DEVNULL,
            env={**self.environment, "HOME": str(home), "PATH": "/usr/local/bin:/usr/bin:/bin"},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout

    def start_hub(self, *flags, listen="127.0.0.1:0", env=None):
        state = self.scratch / "hub-state"
        (state / "hub/url").unlink(missing_ok=True)
        return Hub(self.start("hub", "--listen", listen, "--state-dir", state, *flags, env=env), state)

    def register(self, hub, *flags, scope="acme", expect=0):
        return self.call(
            "register",
            "--url",
            f"{hub.url}/{scope}",
            "--pat",
            hub.token,
            "--ca-file",
            hub.ca_file,
            *flags,
            expect=expect,
        )

    def status(self):
        return json.loads(self.call("status", "--json").stdout)

    def runners(self):
        return self.status()["runners"]

    def wait_for_states(self, *states):
        """Until the runners are in these states, in any order."""

        def reached():
            runners = self.runners()
            return sorted(runner["state"] for runner in runners) == sorted(states) and runners

        return wait_for(reached, f"the states {states}")

    def wait_for_pools(self, *states):
        """Until a daemon runs, and its on-demand pools are in these states."""

        def reached():
            status = self.status()
            return status["daemon"] and [pool["state"] for pool in status["on_demand_pools"]] == list(states) and status

        return wait_for(reached, f"pools in the states {states}")["on_demand_pools"]
