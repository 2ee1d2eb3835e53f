"""Starts and watches Harrier's processes."""

import json
import os
import signal
import subprocess
import textwrap
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HARRIER_BINARY", ROOT / "build/release/harrier")).resolve()
# Generous, since a sanitized build shares two cores with other tests. Nothing waits this long unless it fails.
PATIENCE = int(os.environ.get("HARRIER_TEST_PATIENCE", 120))

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to run steps as another user")


def shared(name):
    """Public test material beside the checkout; skips the test without it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"needs {path}")
    return path


def wait_for(condition, what="the condition", patience=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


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
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output,
                                            stderr=subprocess.STDOUT, **options)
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


class Harrier:
    """Runs commands in `repository`, with `state` as the state folder unless they name another."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.state = scratch / "state"
        self.repository = scratch / "repository"
        self.repository.mkdir()
        self.started = []
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.lower().endswith("_proxy")
                            and not name.startswith(("GITHUB_", "RUNNER_", "ACTIONS_")) and name != "CI"}

    def command(self, arguments):
        arguments = [str(argument) for argument in arguments]
        return [str(BINARY), *arguments, *([] if "--state-dir" in arguments else ["--state-dir", str(self.state)])]

    def call(self, *arguments, expect=0, env=None, cwd=None):
        """Runs to the end and checks the exit code, unless `expect` is None."""
        done = subprocess.run(self.command(arguments), cwd=cwd or self.repository, stdin=subprocess.DEVNULL,
                              env={**self.environment, **(env or {})}, capture_output=True, text=True,
                              errors="replace", timeout=3 * PATIENCE)
        assert_no_sanitizer_report(done.stderr)
        assert expect is None or done.returncode == expect, done.stdout[-8000:] + done.stderr
        return done

    def start(self, *arguments, env=None, cwd=None):
        log = self.scratch / f"{arguments[0]}-{len(self.started)}.log"
        self.started.append(Background(self.command(arguments), log, cwd=cwd or self.repository,
                                       env={**self.environment, **(env or {})}))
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

    def run_steps(self, steps, *flags, expect=0, env=None):
        """The output of `harrier run` for one job with these steps."""
        head = "on: push\njobs:\n  test:\n    runs-on: self-hosted\n    steps:\n"
        workflow = self.workflow(head + textwrap.indent(textwrap.dedent(steps), " " * 6))
        return self.call("run", workflow, *flags, expect=expect, env=env).stdout

    def start_hub(self, *flags, listen="127.0.0.1:0"):
        state = self.scratch / "hub-state"
        (state / "hub/url").unlink(missing_ok=True)
        return Hub(self.start("hub", "--listen", listen, "--state-dir", state, *flags), state)

    def register(self, hub, *flags, scope="acme", expect=0):
        return self.call("register", "--url", f"{hub.url}/{scope}", "--pat", hub.token, "--ca-file", hub.ca_file,
                         *flags, expect=expect)

    def runners(self):
        return json.loads(self.call("status", "--json").stdout)["runners"]

    def wait_for_states(self, *states):
        """Until the runners are in these states, in any order."""
        def reached():
            runners = self.runners()
            return sorted(runner["state"] for runner in runners) == sorted(states) and runners
        return wait_for(reached, f"the states {states}")
