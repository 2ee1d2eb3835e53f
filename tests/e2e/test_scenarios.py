"""What must hold wherever a job's steps run."""

import json
import signal
import subprocess
import uuid

import pytest

from support import assert_in_order, once, wait_for

PLACES = ["host", "docker", "docker-exec", pytest.param("podman", marks=once)]
# Without it, as on github.com, an expression in a container gives the host's paths.
CONTAINER_PATHS = "--feature", "DistributedTask.UseContainerPathForTemplate=true"


class Place:
    def __init__(self, harrier, name, engine):
        self.harrier, self.name, self.engine = harrier, name, engine
        self.flags = ["--config", harrier.config("[docker]\nstep_helper = false")] if name == "docker-exec" else []

    def workflow(self, steps, **more):
        job = {"runs-on": "self-hosted", "defaults": {"run": {"shell": "bash"}}, "steps": steps, **more}
        if self.engine:
            job["container"] = self.engine.debian
        return self.harrier.workflow(json.dumps({"on": "push", "jobs": {"test": job}}))

    def run(self, steps, *flags, expect=0, **more):
        output = self.harrier.call("run", self.workflow(steps, **more), *self.flags, *flags, expect=expect).stdout
        assert "helper cannot run" not in output
        self.assert_clean()
        return output

    def assert_clean(self):
        assert not self.engine or (self.engine.containers(), self.engine.networks()) == ([], [])


@pytest.fixture(params=PLACES)
def place(request, harrier):
    engine = None if request.param == "host" else request.getfixturevalue(request.param.partition("-")[0])
    return Place(harrier, request.param, engine)


def sleeper():
    """A command that can be looked for among all processes of the machine."""
    return f"sleep 600.{uuid.uuid4().int % 10**9}"


def runs(command):
    return subprocess.run(["pgrep", "-fx", command], capture_output=True).returncode == 0


def test_steps_pass_on_variables_paths_outputs_and_exit_codes(place):
    output = place.run(
        [
            {
                "id": "first",
                "run": """mkdir -p "sub dir" tools; printf '#!/bin/sh\\necho tool-$((6 * 7))' > tools/tool
            chmod +x tools/tool; echo "$PWD/tools" >> $GITHUB_PATH
            printf 'TEXT<<E\\na "b"\\n$c\\nE\\n' >> $GITHUB_ENV; echo n=42 >> $GITHUB_OUTPUT""",
            },
            {
                "run": 'tool; echo "[$TEXT] ${{ steps.first.outputs.n }} ${PWD##*/} $CI"',
                "working-directory": "sub dir",
            },
            # A step of its own, since an engine keeps no order between the two streams.
            {"run": "echo err-$((6 * 7)) > /dev/stderr"},
            {
                "run": (
                    'test "${{ github.workspace }} ${{ runner.temp }}" = "$PWD $RUNNER_TEMP"; '
                    'echo "::warning file=$PWD/a.c::look"'
                )
            },
            {"run": "read -r line || exit 7", "continue-on-error": True},
            {"run": "echo key $KEY; kill -TERM $$", "env": {"KEY": "${{ secrets.KEY }}"}},
        ],
        "--secret",
        "KEY=sk-81723",
        *CONTAINER_PATHS,
        expect=1,
    )
    assert_in_order(
        output, "tool-42", '[a "b"\n$c] 42 sub dir true', "##[warning]look", "exit code 7", "key ***", "exit code 143"
    )
    assert "err-42" in output and "sk-81723" not in output


def test_a_large_log_arrives_whole_and_in_order(place):
    lines = place.run([{"run": "seq -f 'line %.0f' 50000; printf no-newline"}]).splitlines()
    assert [line for line in lines if line.startswith(("line ", "no-newline"))] == [
        *(f"line {n}" for n in range(1, 50001)),
        "no-newline",
    ]


def test_a_node_action_and_a_composite_one(place):
    actions = place.harrier.scratch / "actions"
    place.harrier.write(
        "acme/js/action.yml", "inputs: {who: {}}\nruns: {using: node24, main: main.js, post: main.js}", actions
    )
    place.harrier.write(
        "acme/js/main.js",
        """
        const env = process.env
        console.log(`hello ${env.INPUT_WHO} ${env.STATE_n} ${process.cwd() == env.GITHUB_WORKSPACE}`)
        require('fs').appendFileSync(process.env.GITHUB_STATE, 'n=42\\n')""",
        actions,
    )
    place.harrier.write(
        "acme/mix/action.yml",
        """
        runs:
          using: composite
          steps:
            - {run: 'ls "${{ github.action_path }}" "$GITHUB_ACTION_PATH"', shell: sh}
            - {uses: acme/js@v1, with: {who: you}}""",
        actions,
    )
    assert_in_order(
        place.run([{"uses": "acme/mix@v1"}], "--actions", actions, *CONTAINER_PATHS),
        "action.yml",
        "hello you undefined true",
        "hello you 42 true",
    )


def test_a_server_lives_from_step_to_step_and_ends_with_the_job(place):
    server = sleeper()
    place.run([{"run": f"setsid {server} >/dev/null 2>&1 & echo $! > pid"}, {"run": "kill -0 $(cat pid)"}])
    assert not runs(server)


def test_cancelling_reaches_every_process_before_the_next_step(place):
    child, orphan = sleeper(), sleeper()
    steps = [
        {
            "run": f"""trap 'echo interrupted-$((6 * 7)); exit 1' INT
                (setsid sh -c 'trap "" INT TERM; echo $$ > pid; exec {orphan}' >/dev/null 2>&1 &)
                {child}"""
        },
        {"if": "always()", "run": "sleep 0.3; grep -qs '^State:.[RS]' /proc/$(cat pid)/status || echo gone-$((6 * 7))"},
    ]
    run = place.harrier.start("run", place.workflow(steps), *place.flags)
    wait_for(lambda: runs(child) and runs(orphan), "the step")
    assert run.stop(signal.SIGINT) == 1
    assert_in_order(run.output(), "interrupted-42", "The operation was canceled", "gone-42")
    assert not runs(child) and not runs(orphan)
    place.assert_clean()


def test_a_missing_shell_or_folder_fails_only_its_step(place):
    output = place.run(
        [
            {"run": "true", "shell": "absent {0}", "continue-on-error": True, "id": "shell"},
            {"run": "true", "working-directory": "absent", "continue-on-error": True, "id": "folder"},
            {"run": "echo ${{ steps.shell.outcome }}-${{ steps.folder.outcome }}"},
        ]
    )
    assert "\nfailure-failure\n" in output
