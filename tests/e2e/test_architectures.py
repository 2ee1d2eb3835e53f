"""Builds for other architectures, under QEMU. HARRIER_ARCHITECTURES lists them; ./dev test builds each."""

import os
import subprocess

import pytest

from node_rig import report_of, write_action
from support import ROOT, Background, once

QEMU_NAMES = {"riscv64": "riscv64", "arm64": "aarch64"}

# The emulator is registered in namespaces of the test's own. The daemon then runs as an ordinary user.
EMULATED = """
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
cat /usr/lib/binfmt.d/qemu-$0.conf > /proc/sys/fs/binfmt_misc/register
exec unshare --map-user=1000 --map-group=1000 "$@"
"""


@once
@pytest.mark.parametrize("arch", os.environ.get("HARRIER_ARCHITECTURES", "riscv64").split())
def test_it_pulls_a_job_over_https_and_runs_a_shell_step_and_a_node_action(harrier, scratch, arch):
    program = ROOT / os.environ.get("HARRIER_CROSS_BUILD", "build/cross-quick-{}").format(arch) / "harrier"
    if not program.exists():
        pytest.skip(f"needs {program}, which ./dev test builds")
    sysroot = subprocess.check_output([ROOT / "scripts/roots.sh", "sysroot", arch], text=True).strip()
    major = next(program.parent.glob("externals/node*")).name.removeprefix("node")
    hub = harrier.start_hub(*write_action(harrier))
    config = harrier.config('[[pool]]\nname = "board"\nlabels = ["board"]', hub)
    command = [
        "unshare",
        "-Urm",
        "sh",
        "-ec",
        EMULATED,
        QEMU_NAMES[arch],
        "env",
        f"PATH={sysroot}/usr/bin:{sysroot}/bin",
        program,
        "serve",
        "--config",
        config,
        "--state-dir",
        harrier.state,
    ]
    harrier.started.append(
        Background(command, scratch / "emulated.log", env={**harrier.environment, "QEMU_LD_PREFIX": sysroot})
    )
    harrier.started[-1].wait_for_output("listening for jobs")
    assert arch.upper() in harrier.runners()[0]["labels"]

    output = harrier.call(
        "run",
        harrier.workflow(
            """
        on: push
        jobs:
          build:
            runs-on: board
            steps:
              - run: echo "$RUNNER_ARCH $(uname -m) $HOSTTYPE"
              - uses: acme/js@v1
    """
        ),
        *hub.run_flags,
    ).stdout
    assert f"\n{arch.upper()} {QEMU_NAMES[arch]} {QEMU_NAMES[arch]}\n" in output
    assert report_of(major, arch=arch) in output
