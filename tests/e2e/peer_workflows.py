"""The workflow of RISE, unedited, with GitHub's own actions. It is not collected by default:

    HARRIER_STOCK_ACTIONS=FOLDER python3 -m pytest tests/e2e/peer_workflows.py

FOLDER holds releases of the actions, as in checkout@v7/action.yml. The workflow installs packages and calls outside
hosts, so it runs as a job user with no rights, in a network with no route out, and with stand-ins first on the PATH.
peer_first_day.py has the workflows of JAX and zarr.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import docker_images
from support import shared

SAYS_ITS_CALL = '#!/bin/sh\necho "stand-in: ${0##*/} $*"\n'
BAZEL = """#!/bin/sh
case $1 in
  run) mkdir -p dist/xprof/convert; touch dist/xprof/convert/reference ;;
  info) echo /tmp/base ;;
  build) mkdir -p /tmp/base/external/llvm-raw bazel-bin/xprof/pywrap
    touch bazel-bin/xprof/pywrap/profiler_plugin_c_api.so ;;
esac
"""
IN_THE_IMAGE = {
    "usr/local/bin/dnf": SAYS_ITS_CALL,
    "usr/local/bin/javac": SAYS_ITS_CALL,
    "opt/python/cp312-cp312/bin/python": SAYS_ITS_CALL,
    "usr/local/bin/curl": """#!/bin/sh
        mkdir -p /tmp/r/top/python/private /tmp/r/toolchains
        touch /tmp/r/top/python/private/toolchains_repo.bzl /tmp/r/toolchains/BUILD
        tar -czf "$2" -C /tmp/r top toolchains""",
    "usr/local/bin/unzip": (
        "#!/bin/sh\necho 'mkdir output; cp /opt/bazel output/; " "echo bootstrapped-$((6 * 7))' > compile.sh\n"
    ),
    "usr/local/bin/auditwheel": (
        "#!/bin/sh\n" "echo wheel > /work/wheelhouse/xprof-2.23.1-py3-none-manylinux_2_39_riscv64.whl\n"
    ),
    "opt/bazel": BAZEL,
}


def commit_all(folder, tag="v0"):
    for command in (
        "init -qb main",
        "add -A",
        "-c user.name=Test -c user.email=test@example.invalid commit -qm Start",
        f"tag {tag}",
    ):
        subprocess.run(["git", "-C", folder, *command.split()], check=True)


@pytest.fixture
def project(harrier):
    """Fills the repository and the folder of actions, and returns that folder."""

    def prepare(**versions):
        if not os.environ.get("HARRIER_STOCK_ACTIONS"):
            pytest.skip("HARRIER_STOCK_ACTIONS must name a folder of GitHub's actions")
        for name, version in versions.items():
            name = name.replace("_", "-")
            releases = sorted(Path(os.environ["HARRIER_STOCK_ACTIONS"]).glob(f"{name}@{version}"))
            shutil.copytree(releases[-1], harrier.scratch / "actions/actions" / name)
        shutil.copytree(shared("workflows/.github"), harrier.repository / ".github")
        harrier.write("pyproject.toml", "[project]\n")
        harrier.write("patches/xprof/2.23.1/a.patch", "--- /dev/null\n+++ b/patched\n@@ -0,0 +1 @@\n+yes\n")
        commit_all(harrier.repository)
        return harrier.scratch / "actions"

    return prepare


def write_programs(harrier, folder, **programs):
    for name, text in programs.items():
        harrier.write(name, text, harrier.scratch / folder).chmod(0o755)
    return harrier.scratch / folder


def node_for_all(harrier):
    """A copy that the job user can reach."""
    prefix = Path(shutil.which("node")).resolve().parents[1]
    harrier.scratch.joinpath("node").mkdir()
    shutil.copy(prefix / "bin/node", harrier.scratch / "node")
    return f'[node]\n20 = "{harrier.scratch}/node/node"\n24 = "{harrier.scratch}/node/node"\n'


def test_xprof_goes_through_all_five_jobs_twice(harrier, docker, project):
    actions = project(checkout="v7", cache="*", upload_artifact="*", download_artifact="*")
    harrier.write(
        "jlumbroso/free-disk-space/action.yml", "runs: {using: composite, steps: [{run: df ., shell: sh}]}", actions
    )
    commit_all(harrier.write("openxla/xprof/README", "xprof", actions).parent, "xprof-v2.23.1")
    hub = harrier.start_hub("--actions", actions)
    image = docker.push(
        "manylinux",
        [
            docker_images.debian_layer(),
            docker_images.layer({name: text.encode() for name, text in IN_THE_IMAGE.items()}),
        ],
    )
    stand_ins = write_programs(harrier, "bin", sudo=SAYS_ITS_CALL, bazel=BAZEL)
    config = harrier.config(
        f"""{node_for_all(harrier)}
        [docker]
        rewrite = {{ "quay.io/pypa/manylinux_2_39_riscv64" = "{image}" }}
        [[pool]]
        name = "riscv"
        labels = ["ubuntu-24.04-riscv"]
        [[pool]]
        name = "x64"
        labels = ["ubuntu-24.04"]
    """,
        hub,
    )
    harrier.start("serve", "--config", config, env={"PATH": f"{stand_ins}:/usr/bin:/bin"})
    harrier.wait_for_states("idle", "idle")
    first, second = (harrier.call("run", ".github/workflows/xprof-riscv.yml", *hub.run_flags).stdout for _ in range(2))
    for output in first, second:
        assert (
            output.rpartition("JOB ")[2].count(" success ") == 5 + 1
            and "riscv64.whl\n" in output.rpartition("find wheels")[2]
        )
    assert "\nbootstrapped-42" in first and "\nbootstrapped-42" not in second and "Cache restored" in second


def test_checkout_cache_and_setup_python_work_with_no_daemon(harrier, project):
    actions = project(checkout="v7", cache="*", setup_python="*")
    write_programs(harrier, "tools/Python/3.11.9/x64/bin", python=SAYS_ITS_CALL)
    (harrier.scratch / "tools/Python/3.11.9/x64.complete").touch()
    steps = """
        - uses: actions/checkout@v7
        - {uses: actions/setup-python@v5, with: {python-version: '3.11'}}
        - {uses: actions/cache@v5, with: {path: kept, key: "k-${{ hashFiles('pyproject.toml') }}"}}
        - run: python -V; cat kept || echo kept-$((6 * 7)) > kept
    """
    environment = {"RUNNER_TOOL_CACHE": str(harrier.scratch / "tools")}
    first, second = (harrier.run_steps(steps, "--actions", actions, env=environment) for _ in range(2))
    assert "stand-in: python -V" in first and "kept-42" not in first and "\nkept-42\n" in second
