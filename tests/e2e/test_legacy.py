"""The protocol of GitHub Enterprise Server, against the hub's legacy mode."""

import json
import os
import re
import signal

import pytest

from fake_clock import FakeClock
from support import wait_for

WORKFLOW = """
    on: push
    jobs:
      build:
        runs-on: old
        outputs: {score: "${{ steps.bench.outputs.score }}"}
        environment: {name: lab, url: "https://lab.invalid/42"}
        steps:
          - id: bench
            run: |
              echo "key is ${{ secrets.KEY }}"; echo "score=$((6 * 7))" >> "$GITHUB_OUTPUT"
              echo "## Fast" >> "$GITHUB_STEP_SUMMARY"; echo "::warning file=kernel.cu,line=12::uncoalesced load"
          - run: seq -f 'line %.0f of a log that is long enough for several blocks' 60000
          - uses: acme/greet@v1
      report:
        needs: build
        runs-on: old
        steps: [run: 'echo "score was ${{ needs.build.outputs.score }}"']
"""


@pytest.fixture
def clock(scratch):
    return FakeClock(scratch)


@pytest.fixture
def legacy(harrier, scratch, clock):
    action = 'runs: {using: composite, steps: [{run: "echo greeted-$((6 * 7))", shell: bash}]}'
    harrier.write("acme/greet/action.yml", action, scratch / "actions")
    hub = harrier.start_hub(
        "--legacy", "--lock-seconds", "90", "--actions", scratch / "actions", env=clock.environment("hub")
    )
    harrier.register(hub, "--labels", "old")
    hub.daemon = harrier.start("serve")
    return hub


def test_logs_outputs_summaries_annotations_and_actions(harrier, legacy):
    output = harrier.call("run", harrier.workflow(WORKFLOW), *legacy.run_flags, "--secret", "KEY=mk-4f9a2c71").stdout
    lines = output.splitlines()
    assert {"key is ***", "greeted-42", "score was 42"} <= set(lines)
    assert [int(line.split()[1]) for line in lines if line.startswith("line ")] == list(range(1, 60001))
    stored = legacy.folder / "runs/1/jobs/1"
    assert (stored / "job.log").read_text().count("long enough for several blocks\n") == 60000
    assert [summary.read_text() for summary in stored.glob("steps/*.md")] == ["## Fast\n"]
    result = json.loads((stored / "result.json").read_text())
    [annotation] = result["steps"][1]["annotations"]
    assert (annotation["path"], annotation["startLine"]) == ("kernel.cu", 12)
    assert result["environment_url"] == "https://lab.invalid/42"


def test_lines_are_live_and_a_cancelled_job_runs_its_always_step(harrier, legacy):
    steps = [{"run": "echo began-$((6 * 7)); sleep 300"}, {"if": "always()", "run": "echo tidied-$((6 * 7))"}]
    run = harrier.submit(legacy, "", "old", steps=steps)
    run.wait_for_output("began-42")
    assert run.stop(signal.SIGINT) == 1
    assert "tidied-42" in run.output() and "Run result: cancelled" in run.output()


def test_a_new_daemon_keeps_the_lock(harrier, legacy, clock, meeting):
    script = f"echo began-$((6 * 7)); until [ -e {meeting}/go ]; do sleep 0.1; done; echo ended-$((6 * 7))"
    run = harrier.submit(legacy, script, "old")
    run.wait_for_output("began-42")
    legacy.daemon.stop(signal.SIGKILL)
    daemon = harrier.start("serve", env={"HARRIER_LOG": "debug", **clock.environment("host")})
    # Together these outlast the lock.
    for renewals in range(1, 5):
        wait_for(lambda: len(re.findall(r"PATCH \S+/jobrequests/\S+ 200", daemon.output())) >= renewals, "a renewal")
        clock.advance(35)
    (meeting / "go").touch()
    assert run.wait() == 0 and "ended-42" in run.output()


def test_a_job_whose_lock_ran_out_is_stopped_by_the_next_daemon(harrier, legacy, clock):
    run = harrier.submit(legacy, "echo began-$((6 * 7)); sleep 300", "old")
    run.wait_for_output("began-42")
    legacy.daemon.stop(signal.SIGKILL)
    clock.advance(91)
    assert run.wait() == 1 and "stopped renewing" in run.output()
    harrier.start("serve")
    harrier.wait_for_states("idle")
    assert harrier.submit(legacy, "true", "old").wait() == 0


def test_a_killed_worker_fails_its_job_with_the_reason(harrier, legacy):
    run = harrier.submit(legacy, "echo began-$((6 * 7)); sleep 300", "old")
    run.wait_for_output("began-42")
    os.kill(wait_for(lambda: harrier.runners()[0]["job"])["worker_pid"], signal.SIGKILL)
    assert run.wait() == 1 and "was killed by signal 9" in run.output()
