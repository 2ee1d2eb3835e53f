"""Actions built on GitHub's own @actions packages, against the hub's artifact, cache and OIDC services."""

import shutil
from pathlib import Path

import pytest

from peak_memory import LEAN_SANITIZER, PeakMemory
from support import wait_for

ACTIONS = Path(__file__).with_name("actions")
PAYLOAD_MB = 200


@pytest.fixture
def workflow(harrier):
    """Writes a workflow in which `uses: ./a/NAME` is a fixture action, once a step has run `ln -s $ACTIONS a`."""
    if not (ACTIONS / "node_modules").is_dir() or not shutil.which("node"):
        pytest.skip(f"needs Node, and `npm ci` in {ACTIONS}")
    return lambda text: harrier.workflow(text.replace("$ACTIONS", str(ACTIONS)))


def test_a_large_artifact_and_cache_entry_make_the_round_trip_with_flat_memory(harrier, workflow, scratch):
    gate = scratch / "gate"
    file = workflow(
        f"""
        on: push
        jobs:
          produce:
            runs-on: self-hosted
            outputs:
              sum: ${{{{ steps.make.outputs.sum }}}}
            steps:
              - run: echo "ready-$((6 * 7))"; until [ -e {gate}1 ]; do sleep 0.1; done
              - id: make
                run: |
                  ln -s $ACTIONS a
                  head -c {PAYLOAD_MB}M /dev/urandom > model.bin
                  echo "sum=$(cksum < model.bin)" >> "$GITHUB_OUTPUT"
              - uses: ./a/artifact
                with: {{operation: upload, name: model, path: model.bin}}
              - uses: ./a/cache
                with: {{operation: save, key: model-1, path: model.bin}}
              - run: rm a model.bin
          consume:
            needs: produce
            runs-on: other
            steps:
              - run: ln -s $ACTIONS a
              - uses: ./a/artifact
                with: {{operation: download, name: model, path: downloaded}}
              - uses: ./a/cache
                with: {{operation: restore, key: model-1, path: model.bin}}
              - run: |
                  test "$(cksum < downloaded/model.bin)" = "${{{{ needs.produce.outputs.sum }}}}"
                  test "$(cksum < model.bin)" = "${{{{ needs.produce.outputs.sum }}}}"
                  echo "checked-$((6 * 7))"; until [ -e {gate}2 ]; do sleep 0.1; done
    """
    )
    run = harrier.start("run", file, env=LEAN_SANITIZER)
    run.wait_for_output("ready-42")
    memory = PeakMemory(run.pid)
    Path(f"{gate}1").touch()
    wait_for(lambda: "checked-42" in run.output() or run.process.poll() is not None, "the round trip", patience=600)
    assert "checked-42" in run.output()
    assert memory.growth_in_megabytes() < PAYLOAD_MB / 5
    Path(f"{gate}2").touch()
    assert run.wait() == 0


def test_artifacts_and_cache_entries_outlast_their_run(harrier, workflow):
    harrier.call(
        "run",
        workflow(
            """
        on: push
        jobs:
          first:
            runs-on: self-hosted
            steps:
              - run: ln -s $ACTIONS a; echo kept > note.txt
              - {uses: ./a/artifact, with: {operation: upload, name: draft, path: note.txt}}
              - {uses: ./a/artifact, with: {operation: upload, name: final note, path: note.txt}}
              - {uses: ./a/artifact, with: {operation: delete, name: draft}}
              - {uses: ./a/artifact, id: list, with: {operation: list}}
              - {uses: ./a/cache, id: new, with: {operation: save, key: note-1, path: note.txt, service: v1}}
              - {uses: ./a/cache, id: again, with: {operation: save, key: note-1, path: note.txt}}
              - run: |
                  test "${{ steps.list.outputs.names }}" = "final note"
                  test "${{ steps.new.outputs.saved }} ${{ steps.again.outputs.saved }}" = "true false"
    """
        ),
    )
    output = harrier.call(
        "run",
        workflow(
            """
        on: push
        jobs:
          second:
            runs-on: self-hosted
            permissions: {id-token: write}
            steps:
              - run: ln -s $ACTIONS a; test ! -e note.txt
              - {uses: ./a/artifact, with: {operation: download, name: final note, path: earlier, run-id: 1}}
              - uses: ./a/cache
                id: cache
                with: {operation: restore, key: note-2, restore-keys: note-, path: note.txt, service: v1}
              - {uses: ./a/id-token, with: {audience: sts}}
              - run: echo $(cat earlier/note.txt note.txt) ${{ steps.cache.outputs.matched }}
    """
        ),
    ).stdout
    assert "\nkept kept note-1\n" in output
    assert "\naud=sts sub=repo:local/repository:ref:refs/heads/main\n" in output


def test_a_job_finds_and_cancels_an_earlier_run_of_its_workflow(harrier, hub):
    harrier.start("serve", "--config", harrier.config('[[pool]]\nname = "a"\nrunners = 2\n', hub))
    script = """
        const call = (path, method, repository = process.env.GITHUB_REPOSITORY) => fetch(
          `${process.env.GITHUB_API_URL}/repos/${repository}/actions/${path}`,
          {method, headers: {authorization: `token ${process.env.TOKEN}`}});
        const own = await (await call(`runs/${process.env.GITHUB_RUN_ID}`)).json();
        const all = await (await call(`workflows/${own.workflow_id}/runs?branch=${own.head_branch}`)).json();
        const earlier = all.workflow_runs.filter(run => run.created_at < own.created_at);
        console.log("earlier", earlier.length, "elsewhere", (await call(`runs/${own.id}`, "GET", "acme/other")).status);
        for (const run of earlier) await call(`runs/${run.id}/cancel`, "POST");
        if (!earlier.length) setTimeout(() => {}, 600000);
    """
    write_action = 'echo "runs: {using: node24, main: main.mjs}" >action.yml; echo "$SCRIPT" >main.mjs'
    steps = [{"run": write_action, "env": {"SCRIPT": script}}, {"uses": "./", "env": {"TOKEN": "${{ github.token }}"}}]
    first = harrier.submit(hub, "", steps=steps)
    first.wait_for_output("earlier 0 elsewhere 404")
    second = harrier.call("run", first.process.args[2], *hub.run_flags)
    assert "earlier 1 elsewhere 404" in second.stdout
    assert first.wait() == 1 and "Run result: cancelled" in first.output()
