"""The workflows of JAX, zarr and RISE, unedited, with GitHub's own actions. It is not collected by default:

    HARRIER_STOCK_ACTIONS=FOLDER python3 -m pytest tests/e2e/peer_workflows.py

FOLDER holds releases of the actions, as in checkout@v3/action.yml. The workflows install packages and call outside
hosts, so they run as a job user with no rights, in a network with no route out, and with stand-ins first on the PATH.
"""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import docker_images
from fake_hardware import FakeHost
from support import assert_in_order, shared, wait_for

SAYS_ITS_CALL = '#!/bin/sh\necho "stand-in: ${0##*/} $*"\n'
SUDO = '#!/bin/sh\nexec "${0%/*}/$@"\n'
PIP = (
    '#!/bin/sh\nif [ "$*" = "cache dir" ]; then mkdir -p ~/pip && touch ~/pip/wheel && echo ~/pip; '
    'else echo "stand-in: pip $*"; fi\n'
)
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
        harrier.write(name.replace("_", "-"), text, harrier.scratch / folder).chmod(0o755)
    return harrier.scratch / folder


def node_for_all(harrier):
    """A copy that the job user can reach."""
    prefix = Path(shutil.which("node")).resolve().parents[1]
    harrier.scratch.joinpath("node").mkdir()
    shutil.copy(prefix / "bin/node", harrier.scratch / "node")
    return f'[node]\n20 = "{harrier.scratch}/node/node"\n24 = "{harrier.scratch}/node/node"\n'


def test_jax_builds_in_its_container_and_is_cancelled_cleanly(harrier, docker, project):
    actions = project(checkout="v3")
    image = "us-central1-docker.pkg.dev/tensorflow-sigs/tensorflow/ml-build:702526224"
    run = harrier.start(
        "run", ".github/workflows/jax-build.yml", "--actions", actions, "--image", f"{image}={docker.debian}"
    )

    def sleepers():
        return subprocess.run(["pgrep", "-fx", "sleep 500"], capture_output=True).stdout.split()

    wait_for(lambda: len(sleepers()) == 2 or run.process.poll() is not None, "both jobs")
    start = time.monotonic()
    assert run.stop(signal.SIGINT) == 1
    print(f"ended {time.monotonic() - start:.1f} s after the cancellation")
    assert run.output().count("pyproject.toml\n") == 2 and "Run result: cancelled" in run.output()
    assert "Initializing the repository" in run.output()
    assert (docker.containers(), docker.networks(), sleepers()) == ([], [], [])


def test_zarr_runs_on_a_gpu(harrier, docker, project):
    hub = harrier.start_hub("--actions", project(checkout="v4", setup_python="v5"))
    gpus = FakeHost(harrier).add_nvidia()
    stand_ins = write_programs(
        harrier, "bin", sudo=SUDO, **dict.fromkeys(["wget", "dpkg", "apt_get", "nvcc"], SAYS_ITS_CALL)
    )
    write_programs(harrier, "tools/Python/3.11.9/x64/bin", python=SAYS_ITS_CALL, hatch=SAYS_ITS_CALL, pip=PIP)
    (harrier.scratch / "tools/Python/3.11.9/x64.complete").touch()
    config = gpus.config(
        f'{node_for_all(harrier)}[jobs]\ntool_cache = "tools"\n'
        '[[pool]]\nname = "gpu"\nlabels = ["gpu-runner"]\ndevices = 1',
        hub,
    )
    harrier.start("serve", "--config", config, env={"PATH": f"{stand_ins}:{gpus.root}/usr/bin:/usr/bin:/bin"})
    harrier.wait_for_states("idle")
    first, second = (harrier.call("run", ".github/workflows/zarr-gpu.yml", *hub.run_flags).stdout for _ in range(2))
    assert_in_order(
        first,
        "stand-in: apt-get -y install cuda-toolkit-12-6",
        "GPU 0: NVIDIA H100 (UUID: GPU-00",
        "\n/usr/local/cuda/bin:",
        "\n/usr/local/cuda/extras/CUPTI/lib64:",
        "Successfully set up CPython (3.11.9)",
        "stand-in: hatch env run --env gputest.py3.11-2.1-minimal run-coverage",
        "Cache saved",
        "Device record",
    )
    assert "Cache restored" in second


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
    stand_ins = write_programs(
        harrier, "bin", sudo=SUDO.replace('exec "${0%/*}/$@"', 'echo "stand-in: sudo $*"'), bazel=BAZEL
    )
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
