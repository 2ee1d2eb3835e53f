"""GitHub's own runner against the hub. It is not collected by default:

    HARRIER_OFFICIAL_RUNNER=FOLDER python3 -m pytest tests/e2e/peer_official_runner.py

FOLDER holds the runner's config.sh and bin/. The runner drops the port from REST URLs, so the tests that register
through config.sh need port 443 on loopback: run them in `unshare -rn`, after `ip link set lo up`.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from hub_wire import Wire
from support import PATIENCE, Background

WORKFLOW = """
    on: push
    jobs:
      build:
        runs-on: official
        outputs:
          score: ${{ steps.bench.outputs.score }}
        steps:
          - id: bench
            env:
              KEY: ${{ secrets.MODEL_KEY }}
            run: |
              echo "key is $KEY"
              echo "score=$((6 * 7))" >> "$GITHUB_OUTPUT"
              echo "## Fast" >> "$GITHUB_STEP_SUMMARY"
              echo "::warning file=kernel.cu,line=12::uncoalesced load"
          - run: seq -f 'line %.0f of a log that is long enough for several blocks' 60000
          - uses: acme/greet@v1
      report:
        needs: build
        runs-on: official
        steps:
          - run: echo "score was ${{ needs.build.outputs.score }}"
"""
SHORT_WORKFLOW = "on: push\njobs:\n  one:\n    runs-on: official\n    steps:\n      - run: echo ran-$((6 * 7))\n"


class OfficialRunner:
    """A copy of the runner, which keeps its configuration beside its programs."""

    def __init__(self, harrier, hub, folder="official"):
        if not os.environ.get("HARRIER_OFFICIAL_RUNNER"):
            pytest.skip("HARRIER_OFFICIAL_RUNNER must name the folder of a built actions/runner")
        self.harrier = harrier
        self.hub = hub
        self.root = harrier.scratch / folder
        # By hard links, so that several copies share their pages in memory.
        original = harrier.scratch / "official-original"
        if not original.exists():
            shutil.copytree(Path(os.environ["HARRIER_OFFICIAL_RUNNER"]), original, symlinks=True)
        shutil.copytree(original, self.root, symlinks=True, copy_function=os.link)
        self.environment = {**harrier.environment, "SSL_CERT_FILE": str(hub.ca_file), "RUNNER_ALLOW_RUNASROOT": "1"}

    def config(self, *arguments):
        done = subprocess.run(
            ["bash", self.root / "config.sh", *arguments],
            cwd=self.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def register(self, *flags):
        self.config(
            "--unattended",
            "--url",
            f"{self.hub.url}/acme/app",
            "--pat",
            self.hub.token,
            "--name",
            "peer",
            "--labels",
            "official",
            "--disableupdate",
            *flags,
        )

    def listen(self, *flags):
        listener = Background(
            [self.root / "bin/Runner.Listener", "run", *flags],
            self.root / "listener.log",
            cwd=self.root,
            env=self.environment,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.harrier.started.append(listener)
        listener.wait_for_output("Listening for Jobs")
        return listener


def start_on_443(harrier, *flags):
    try:
        socket.create_server(("127.0.0.1", 443)).close()
    except OSError as error:
        pytest.skip(f"needs port 443 on loopback: {error}")
    return harrier.start_hub(*flags, listen="127.0.0.1:443")


def registered(hub):
    return Wire(hub).call("GET", "/api/v3/repos/acme/app/actions/runners", token=hub.token).json["runners"]


@pytest.mark.parametrize(
    "flags",
    [[], ["--registration-flow", "runner-admin"], ["--broker-migration"], ["--legacy"]],
    ids=["pipelines", "runner-admin", "broker-migration", "legacy"],
)
def test_it_registers_runs_jobs_and_is_removed(harrier, scratch, flags):
    harrier.write(
        "acme/greet/action.yml",
        """
        runs:
          using: composite
          steps:
            - {run: "echo greeted-$((6 * 7))", shell: bash}
    """,
        scratch / "actions",
    )
    hub = start_on_443(harrier, "--actions", scratch / "actions", *flags)
    runner = OfficialRunner(harrier, hub)
    runner.register()
    runner.config("remove", "--local")
    runner.register("--replace")
    listener = runner.listen()

    output = harrier.call("run", harrier.workflow(WORKFLOW), *hub.run_flags, "--secret", "MODEL_KEY=mk-4f9a2c71").stdout
    lines = output.splitlines()
    assert {"key is ***", "##[warning]uncoalesced load", "greeted-42", "score was 42"} <= set(lines)
    assert [int(line.split()[1]) for line in lines if line.startswith("line ")] == list(range(1, 60001))
    stored = hub.folder / "runs/1/jobs/1"
    job_log = (stored / "job.log").read_text()
    assert job_log.count("of a log that is long enough for several blocks\n") == 60000
    assert "mk-4f9a2c71" not in job_log + output
    assert [summary.read_text() for summary in stored.glob("steps/*.md")] == ["## Fast\n"]
    [annotation] = json.loads((stored / "result.json").read_text())["steps"][1]["annotations"]
    assert (annotation["path"], annotation["startLine"]) == ("kernel.cu", 12)

    assert listener.stop(signal.SIGINT) == 0
    assert [each["status"] for each in registered(hub)] == ["offline"]
    runner.config("remove", "--pat", hub.token)
    assert registered(hub) == []


def test_a_jit_runner_takes_one_job(harrier, hub):
    runner = OfficialRunner(harrier, hub)
    request = {"name": "once", "runner_group_id": 1, "labels": ["official"]}
    answer = Wire(hub).call("POST", "/api/v3/repos/acme/app/actions/runners/generate-jitconfig", request, hub.token)
    listener = runner.listen("--jitconfig", answer.json["encoded_jit_config"])
    assert "\nran-42\n" in harrier.call("run", harrier.workflow(SHORT_WORKFLOW), *hub.run_flags).stdout
    assert listener.wait() == 0
    assert registered(hub) == []


@pytest.mark.parametrize("flags", [[], ["--legacy"]], ids=["broker", "legacy"])
def test_a_cancelled_job_runs_its_always_step(harrier, flags):
    hub = start_on_443(harrier, *flags)
    runner = OfficialRunner(harrier, hub)
    runner.register()
    runner.listen()
    workflow = SHORT_WORKFLOW.replace("7))", "7)); sleep 300\n      - {if: always(), run: 'echo tidied-$((6 * 7))'}")
    run = harrier.start("run", harrier.workflow(workflow), *hub.run_flags)
    run.wait_for_output("ran-42")
    assert run.stop(signal.SIGINT) == 1
    assert "tidied-42" in run.output() and "Run result: cancelled" in run.output()


@pytest.mark.parametrize(
    "flags",
    [[], ["--registration-flow", "runner-admin"], ["--broker-migration"], ["--legacy"]],
    ids=["pipelines", "runner-admin", "broker-migration", "legacy"],
)
def test_harrier_takes_over_its_registration(harrier, flags):
    hub = start_on_443(harrier, *flags)
    runner = OfficialRunner(harrier, hub)
    runner.environment["JAVA_HOME"] = "/opt/java-42"
    runner.register()
    listener = runner.listen()
    assert "is running" in harrier.call("import", runner.root, "--ca-file", hub.ca_file, expect=1).stderr
    assert listener.stop(signal.SIGINT) == 0

    harrier.call("import", runner.root, "--ca-file", hub.ca_file)
    daemon = harrier.start("serve")
    workflow = harrier.workflow(SHORT_WORKFLOW.replace("ran-", "$RUNNER_NAME $JAVA_HOME "))
    assert "\npeer /opt/java-42 42\n" in harrier.call("run", workflow, *hub.run_flags).stdout
    assert daemon.stop() == 0
    harrier.call("unregister", "--pat", hub.token)
    assert registered(hub) == []
