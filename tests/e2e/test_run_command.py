"""`harrier run`: its output, its flags and its exit codes."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest

from fake_clock import FakeClock
from peak_memory import LEAN_SANITIZER, PeakMemory
from support import wait_for

TWO_JOBS = """
    on:
      workflow_dispatch:
        inputs:
          count: {type: number, required: true}
    jobs:
      build:
        runs-on: [gpu, big]
        outputs:
          doubled: ${{ steps.double.outputs.value }}
        steps:
          - id: double
            run: echo "value=$((2 * ${{ inputs.count }}))" >> "$GITHUB_OUTPUT"
      report:
        needs: build
        runs-on: ubuntu-24.04-riscv
        steps:
          - run: echo "got ${{ needs.build.outputs.doubled }} in ${{ vars.PLACE }} with ${{ secrets.KEY }}"
      never:
        if: false
        runs-on: gpu
        steps:
          - run: exit 1
"""


def one_job(script, labels="self-hosted"):
    return f"on: push\njobs:\n  test:\n    runs-on: {labels}\n    steps:\n      - run: |\n          {script}\n"


def table_of(output):
    rows = output[output.rindex("\nJOB ") + 1 :].split("\n\n")[0].splitlines()[1:]
    return dict(row.split()[:2] for row in rows)


def test_jobs_get_runners_for_their_labels_and_end_in_a_table(harrier):
    output = harrier.call(
        "run", harrier.workflow(TWO_JOBS), "--input", "count=21", "--var=PLACE=a=b", "--secret", "KEY=hush-hush"
    ).stdout
    assert "\ngot 42 in a=b with ***\n" in output
    assert "hush-hush" not in output and "\x1b" not in output
    assert table_of(output) == {"build": "success", "report": "success", "never": "skipped"}
    assert not list((harrier.state / "hub/tmp").iterdir())


def test_one_job_can_be_chosen(harrier):
    output = harrier.call("run", harrier.workflow(TWO_JOBS), "--input", "count=1", "--job", "build").stdout
    assert table_of(output) == {"build": "success"}


def test_a_failed_job_exits_with_1(harrier):
    output = harrier.call("run", harrier.workflow(one_job("exit 3")), expect=1).stdout
    assert "\n##[error]Process completed with exit code 3.\n" in output
    assert table_of(output) == {"test": "failure"}


@pytest.mark.parametrize(
    "flags, text",
    [
        ([], "count"),
        (["--input", "count=1", "--job", "biuld"], "build"),
        (["--event", "release"], "workflow_dispatch"),
        (["--secret", "hush-hush"], "--secret takes NAME=VALUE"),
        (["--hub", "http://127.0.0.1:1"], "as in https://"),
        (["--hub", "https://127.0.0.1:1"], "--hub-token-file"),
        (["--ca-file", "ca.pem"], "need --hub"),
    ],
)
def test_bad_usage_exits_with_2(harrier, flags, text):
    done = harrier.call("run", harrier.workflow(TWO_JOBS), *flags, expect=2)
    assert text in done.stderr and "hush-hush" not in done.stderr
    assert done.stdout == ""


def test_a_malformed_workflow_is_refused_with_its_position(harrier):
    workflow = harrier.workflow(one_job("true").replace("steps", "stesp"))
    assert ".github/workflows/ci.yml:5:5" in harrier.call("run", workflow, expect=2).stderr
    assert "missing.yml" in harrier.call("run", "missing.yml", expect=2).stderr


def test_a_job_that_no_runner_can_match_fails_at_once(harrier):
    config = harrier.write("harrier.toml", '[[pool]]\nname = "cpu"\nlabels = ["small"]\n')
    workflow = harrier.workflow(one_job("true", "tpu"))
    for flags in (["--config", config], ["--label", "small"]):
        output = harrier.call("run", workflow, *flags, expect=1).stdout
        assert re.search(r"##\[error\]No runner can match this job: it needs the labels \[tpu\].*small", output)
    assert "Started on cpu-1" in harrier.call("run", workflow, "--config", config, "--label", "tpu").stdout


def test_lines_are_shown_while_their_step_runs(harrier, scratch):
    gate = scratch / "gate"
    os.mkfifo(gate)
    run = harrier.start("run", harrier.workflow(one_job(f'echo; echo "early-$((6 * 7))"; cat {gate}')))
    run.wait_for_output("\n\nearly-42\n")
    gate.write_text("late\n")
    assert run.wait() == 0
    assert run.output().count("early-42") == 1


def test_a_flood_of_lines_is_shown_whole_and_in_order(harrier):
    output = harrier.run_steps(
        """
        - run: seq -f 'n %.0f' 1 150000; printf 'n 150001 %05000d\\n' 7
        - run: seq -f 'n %.0f' 150002 150010
    """
    )
    lines = [line.split() for line in output.splitlines() if line.startswith("n ")]
    assert [int(line[1]) for line in lines] == list(range(1, 150011))
    assert lines[150000][2] == "7".zfill(5000)


def test_a_50_mb_log_is_shown_with_flat_memory(harrier, scratch):
    gate = scratch / "gate"
    os.mkfifo(gate)
    workflow = one_job(f'echo "ready-$((6 * 7))"; cat {gate}; seq -f "n %0497.0f" 100000')
    workflow += f'      - run: echo "done-$((6 * 7))"; cat {gate}\n'
    run = harrier.start("run", harrier.workflow(workflow), env=LEAN_SANITIZER)
    run.wait_for_output("ready-42")
    memory = PeakMemory(run.pid)
    gate.write_text("")
    run.wait_for_output("done-42")
    assert memory.growth_in_megabytes() < 25
    gate.write_text("")
    assert run.wait() == 0
    assert [int(line[2:]) for line in run.output().splitlines() if line.startswith("n ")] == list(range(1, 100001))


def test_lines_that_the_feed_drops_are_shown_while_their_step_runs(harrier):
    run = harrier.start("run", harrier.workflow(one_job("seq -f 'n %.0f' 20000; sleep 600")))
    run.wait_for_output("\nn 20000\n")
    assert run.output().count("\nn ") == 20000


def test_an_interrupt_cancels_the_run_and_a_second_also_what_always_runs(harrier):
    run = harrier.start(
        "run",
        harrier.workflow(
            """
        on: push
        jobs:
          work:
            runs-on: self-hosted
            steps:
              - run: echo "working-$((6 * 7))"; sleep 300
          tidy:
            needs: work
            if: always()
            runs-on: self-hosted
            steps:
              - run: echo "tidying-$((6 * 7))"; sleep 300
    """
        ),
    )
    run.wait_for_output("working-42")
    run.process.send_signal(signal.SIGINT)
    run.wait_for_output("tidying-42")
    assert run.stop(signal.SIGINT) == 1
    assert table_of(run.output()) == {"work": "cancelled", "tidy": "cancelled"}


def test_a_closed_pipe_cancels_the_run(harrier):
    command = harrier.command(["run", harrier.workflow(one_job("while sleep 0.1; do echo tick; done"))])
    with subprocess.Popen(
        command,
        cwd=harrier.repository,
        env=harrier.environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert "tick\n" in process.stdout
        process.stdout.close()
        assert "the run was cancelled" in process.stderr.read()
    assert process.returncode == 1


def test_a_terminal_gets_colours_and_progress_but_no_other_escapes(harrier):
    script = r'''printf '\033[31mred\033[0m \033]0;title\007\033[2Jplain\n'; echo "::warning::careful"'''
    controller, terminal = pty.openpty()
    process = subprocess.Popen(
        harrier.command(["run", harrier.workflow(one_job(script))]),
        cwd=harrier.repository,
        env={**harrier.environment, "TERM": "xterm", "NO_COLOR": ""},
        stdout=terminal,
    )
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError):
        while True:
            shown += os.read(controller, 65536)
    os.close(controller)
    text = shown.decode()
    assert process.wait() == 0
    assert "test │\x1b[0m \x1b[31mred\x1b[0m plain" in text and "Warning: careful" in text
    assert "○ 1 waiting for a runner" in text or "● test" in text
    assert "\x1b]" not in text and "\x1b[2J" not in text and "##[" not in text


def test_runs_share_a_state_folder(harrier, scratch):
    # Each waits for the other two, so all three must run at once.
    script = f"touch {scratch}/id-$GITHUB_RUN_ID; until [ $(ls {scratch}/id-* | wc -l) = 3 ]; do sleep 0.1; done"
    workflow = harrier.workflow(one_job(script))
    runs = [harrier.start("run", workflow) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert sorted(path.parts[-4] for path in harrier.state.glob("hub/runs/*/jobs/1/job.log")) == ["1", "2", "3"]


def test_a_standing_hub_is_found_through_its_state_folder_or_the_flags(harrier, hub):
    harrier.register(hub, "--name", "node", "--labels", "gpu")
    harrier.start("serve")
    workflow = harrier.workflow(one_job('echo "on $RUNNER_NAME"', "gpu"))
    assert "\non node\n" in harrier.call("run", workflow, "--hub", hub.url, "--state-dir", hub.state).stdout
    flags = ["run", workflow, "--hub", hub.url, "--ca-file", hub.ca_file]
    harrier.call(*flags, env={"HARRIER_HUB_TOKEN": hub.token})
    assert "refused the token" in harrier.call(*flags, env={"HARRIER_HUB_TOKEN": "wrong"}, expect=2).stderr
    assert "certificate" in harrier.call(*flags[:4], env={"HARRIER_HUB_TOKEN": hub.token}, expect=1).stderr


def test_the_end_of_its_hub_ends_a_run_with_a_message(harrier):
    hub = harrier.start_hub("--wait-for-runners")
    run = harrier.start("run", harrier.workflow(one_job("true")), *hub.run_flags)
    run.wait_for_output("waiting for one to register")
    hub.process.stop()
    harrier.start_hub(listen=hub.url.removeprefix("https://"))
    wait_for(lambda: run.process.poll() == 1, "the run to give up")
    assert "the hub was restarted" in run.output()


def test_no_library_is_loaded_from_the_checkout(harrier):
    harrier.write("libcurl.so.4", "not a library")
    assert "ran-42" in harrier.run_steps("- run: echo ran-$((6 * 7))")


def test_jobs_that_follow_each_other_share_one_runner(harrier):
    job = {"runs-on": "x", "steps": [{"run": "true"}]}
    harrier.call("run", harrier.workflow(json.dumps({"on": "push", "jobs": {"a": job, "b": {**job, "needs": "a"}}})))
    assert [folder.name for folder in harrier.state.glob("local/*/runners/*")] == ["local-1"]


def test_a_job_does_not_wait_for_ever_behind_a_worker_that_hangs(harrier, meeting):
    clock = FakeClock(harrier.scratch)
    stop_worker = f"read -a stat < /proc/$PPID/stat; kill -STOP ${{stat[3]}}; echo ${{stat[3]}} > {meeting}/worker"
    first = {"runs-on": "x", "steps": [{"run": stop_worker}]}
    second = {"runs-on": "x", "needs": "a", "if": "always()", "steps": [{"run": "echo ran-$((6 * 7))"}]}
    workflow = harrier.workflow(json.dumps({"on": "push", "jobs": {"a": first, "b": second}}))
    run = harrier.start("run", workflow, env=clock.environment("hub"))
    worker = int(wait_for(lambda: (meeting / "worker").exists() and (meeting / "worker").read_text()))
    clock.advance(700)
    run.wait_for_output("ran-42")
    os.kill(worker, signal.SIGKILL)
    assert run.wait() == 1


def test_secrets_vars_and_the_event_come_from_files_as_act_takes_them(harrier, scratch):
    secrets, variables, event = scratch / "secrets", scratch / "vars", scratch / "event.json"
    secrets.write_bytes(b'\xef\xbb\xbf# ours\r\nexport KEY="one-line\r\ntwo-line"  # a key\r\ntoken=old\r\n')
    variables.write_text("SIZE='8 # GPUs'", "utf-16")
    event.write_text('\ufeff{"pull_request": {"number": 7, "head": {"ref": "fix"}, "base": {"ref": "dev"}}}')
    step = {
        "env": {"KEY": "${{ secrets.KEY }}", "TOKEN": "${{ secrets.TOKEN }}"},
        "run": """test "$KEY $TOKEN" = "$(printf 'one-%s\\ntwo-%s' line line) fresh"; echo "$KEY"
            echo "got ${{ vars.SIZE }} $GITHUB_REF $GITHUB_HEAD_REF $GITHUB_BASE_REF" \\
              "${{ github.event.pull_request.number }}"
        """,
    }
    workflow = harrier.workflow(json.dumps({"on": "pull_request", "jobs": {"a": {"runs-on": "x", "steps": [step]}}}))
    flags = ["--secret-file", secrets, "--secret", "TOKEN=fresh", "--var-file", variables, "--event-path", event]
    output = harrier.call("run", workflow, *flags).stdout
    assert "\ngot 8 # GPUs refs/pull/7/merge fix dev 7\n" in output and "two-line" not in output

    secrets.write_text('A=1\nB="hunter2\n')
    complaint = harrier.call("run", workflow, "--secret-file", secrets, expect=2).stderr
    assert f"{secrets}:2: " in complaint and "hunter2" not in complaint
    assert "is not a JSON object" in harrier.call("run", workflow, "--event-path", variables, expect=2).stderr
    assert "--var-file: " in harrier.call("run", workflow, "--var-file", scratch / "missing", expect=2).stderr


def test_an_event_file_gives_a_dispatch_its_inputs(harrier, scratch):
    (scratch / "event.json").write_text('{"inputs": {"a": "file", "b": "file", "fast": true}}')
    inputs = {"a": {"required": True}, "b": {}, "fast": {"type": "boolean"}}
    steps = [
        {"run": "echo got ${{ inputs.a }} ${{ inputs.b }} ${{ inputs.fast == true }} ${{ github.event.inputs.b }}"}
    ]
    document = {"on": {"workflow_dispatch": {"inputs": inputs}}, "jobs": {"a": {"runs-on": "x", "steps": steps}}}
    flags = ["--event-path", scratch / "event.json", "--input", "b=flag"]
    assert "\ngot file flag true flag\n" in harrier.call("run", harrier.workflow(json.dumps(document)), *flags).stdout
