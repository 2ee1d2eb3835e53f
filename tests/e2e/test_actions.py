"""Remote actions: their store, and the Node that runs them."""

import shutil

import pytest

import support
from support import assert_in_order

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


@pytest.fixture
def actions(harrier, scratch):
    """acme/leaf prints each of its stages."""
    folder = scratch / "actions"
    harrier.write(
        "acme/leaf/action.yml",
        """
        inputs: {label: {default: "${{ github.job }}"}}
        runs: {using: node16, pre: stage.js, main: stage.js, post: stage.js, post-if: success()}
    """,
        folder,
    )
    harrier.write(
        "acme/leaf/stage.js",
        """
        const env = process.env, count = Number(env.STATE_count || 0);
        require('fs').appendFileSync(env.GITHUB_STATE, `count=${count + 1}\\n`);
        console.log(`${['pre', 'main', 'post'][count]}:${env.INPUT_LABEL}`);
    """,
        folder,
    )
    return folder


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
