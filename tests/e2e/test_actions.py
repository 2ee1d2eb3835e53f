"""Remote, nested and faulty actions."""

import json
import shutil

import pytest

import support
from support import assert_in_order

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


@pytest.fixture
def actions(harrier, scratch):
    """acme/leaf prints each of its stages; acme/outer is a composite of two of them."""
    folder = scratch / "actions"
    harrier.write(
        "acme/leaf/action.yml",
        """
        inputs: {label: {default: "${{ github.job }}"}, old: {deprecationMessage: use label}}
        runs: {using: node16, pre: stage.js, main: stage.js, post: stage.js, post-if: success()}
    """,
        folder,
    )
    harrier.write(
        "acme/leaf/stage.js",
        """
        const env = process.env, count = Number(env.STATE_count || 0);
        require('fs').appendFileSync(env.GITHUB_STATE, `count=${count + 1}\\n`);
        console.log(`${['pre', 'main', 'post'][count]}:${env.INPUT_LABEL}@${env.GITHUB_ACTION_REF}`);
    """,
        folder,
    )
    harrier.write(
        "acme/outer/action.yml",
        """
        inputs: {prefix: {}}
        runs:
          using: composite
          steps:
            - {uses: acme/leaf@v1, with: {label: "${{ inputs.prefix }}1"}}
            - {uses: $/inner}
            - {uses: acme/leaf@v2, with: {label: "${{ inputs.prefix }}2"}}
    """,
        folder,
    )
    harrier.write(
        "acme/outer/inner/action.yaml",
        """
        runs:
          using: composite
          steps: [{shell: bash, run: 'echo "inner of ${GITHUB_ACTION_PATH#*/_actions/}"'}]
    """,
        folder,
    )
    return folder


def test_stages_run_in_the_official_order_and_numbering(harrier, actions):
    output = harrier.run_steps(
        """
        - {uses: acme/outer@v3, with: {prefix: n}}
        - {uses: acme/leaf@v1, if: false, with: {label: skipped}}
        - {uses: acme/leaf@v1, name: Last, with: {old: 1, surprise: 2}}
    """,
        "--actions",
        actions,
    )
    assert_in_order(
        output,
        "pre:n1@v1",
        "pre:n2@v2",
        "pre:skipped",
        "pre:test",
        "main:n1",
        "inner of acme/outer/v3/inner",
        "main:n2",
        "main:test",
        "post:test",
        "main:skipped",
        "post:n2@v2",
        "post:n1@v1",
    )
    assert "'old' has been deprecated with message: use label" in output
    assert "Unexpected input(s) 'surprise', valid inputs are ['label', 'old']" in output
    [result] = harrier.state.glob("hub/runs/*/jobs/*/result.json")
    steps = {step["number"]: step["name"] for step in json.loads(result.read_text())["steps"]}
    assert [steps[number] for number in (2, 4, 7, 12, 14, 15)] == [
        "Pre Run acme/outer@v3",
        "Pre Last",
        "Last",
        "Post Last",
        "Post Run acme/outer@v3",
        "Complete job",
    ]


def test_a_second_job_downloads_nothing_and_gets_a_clean_copy(harrier, actions):
    steps = """
        - uses: acme/leaf@v1
        - run: echo 'throw 1' > "$RUNNER_WORKSPACE/../_actions/acme/leaf/v1/stage.js"; exit 1
    """
    assert "Download action repository 'acme/leaf@v1'" in harrier.run_steps(steps, "--actions", actions, expect=1)
    second = harrier.run_steps(steps, "--actions", actions, expect=1)
    assert "Download action" not in second and "main:test" in second and "post:test" not in second
    [archive] = harrier.state.glob("actions/embedded+acme_leaf/*.tar.gz")
    archive.write_bytes(archive.read_bytes()[:100])
    assert "main:test" in harrier.run_steps(steps, "--actions", actions, expect=1)


def test_a_faulty_action_fails_the_job_before_any_step(harrier, actions):
    harrier.write("acme/bad/action.yml", "runs:\n  using: node24\n  mian: index.js\n", actions)
    harrier.write("acme/loop/action.yml", "runs: {using: composite, steps: [uses: acme/loop@v1]}\n", actions)
    for uses, text in [
        ("acme/bad@v1", "action.yml (Line: 3, Col: 3)"),
        ("acme/loop@v1", "exceeded max depth 9"),
        ("acme/leaf/absent@v1", "Can't find 'action.yml'"),
    ]:
        output = harrier.run_steps(f"- run: echo ran-$((6 * 7))\n- uses: {uses}", "--actions", actions, expect=1)
        assert text in output and "ran-42" not in output


def test_the_nearest_node_runs_with_a_warning_and_none_is_explained(harrier, scratch, actions, monkeypatch):
    # A copy of the program has no bundled Node beside it.
    monkeypatch.setattr(support, "BINARY", shutil.copy(support.BINARY, scratch / "harrier"))
    folder = scratch / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    steps, bare = "- uses: acme/leaf@v1", {"PATH": str(folder)}
    assert "the runner has no Node at all" in harrier.run_steps(steps, "--actions", actions, expect=1, env=bare)

    harrier.write("nodejs", '#!/bin/sh\n[ "$1" = --version ] && echo v22.1.0 || echo "system node"\n', folder).chmod(
        0o755
    )
    assert_in_order(harrier.run_steps(steps, "--actions", actions, env=bare), "it runs on Node 22", "system node")

    harrier.write("nodejs", '#!/bin/sh\n[ "$1" = --version ] && echo v18.20.4 || echo "first: $1"\n', folder)
    assert "first: --experimental-global-webcrypto" in harrier.run_steps(steps, "--actions", actions, env=bare)

    harrier.write("node-20", '#!/bin/sh\necho "configured node"\n', scratch).chmod(0o755)
    config = harrier.write("harrier.toml", '[node]\n20 = "node-20"\n', scratch)
    bare["ACTIONS_ALLOW_USE_UNSECURE_NODE_VERSION"] = "true"
    output = harrier.run_steps(steps, "--actions", actions, "--config", config, env=bare)
    assert "configured node" in output and "it runs on Node" not in output


def test_composite_steps_are_marked_on_request(harrier, actions):
    output = harrier.run_steps(
        "- {uses: acme/outer/inner@v1, id: a}",
        "--actions",
        actions,
        env={"ACTIONS_RUNNER_EMIT_COMPOSITE_MARKERS": "true"},
    )
    assert_in_order(
        output,
        "##[start-action display=Run echo",
        ";id=a.__run]",
        "inner of",
        "##[end-action id=a.__run;outcome=success;conclusion=success;duration_ms=",
    )


def test_an_action_built_into_the_official_runner_fails_only_its_own_step(harrier, actions):
    harrier.write("acme/old/action.yml", "runs: {plugin: checkout}", actions)
    steps = [{"uses": "acme/old@v1", "if": "false"}, {"run": "echo ran-$((6 * 7))"}, {"uses": "acme/old@v1"}]
    workflow = harrier.workflow(json.dumps({"on": "push", "jobs": {"a": {"runs-on": "x", "steps": steps}}}))
    output = harrier.call("run", workflow, "--actions", actions, expect=1).stdout
    assert_in_order(output, "ran-42", "use a later version of the action")
