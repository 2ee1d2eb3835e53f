"""The public conformance cases, and the demo."""

import shutil
import subprocess
import sys

import pytest

from support import BINARY, ROOT, assert_no_sanitizer_report, once, shared


def run_cases(harrier, *arguments):
    done = subprocess.run(
        [sys.executable, shared("conformance/run"), "--harrier", BINARY, "--verbose", *arguments],
        env=harrier.environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)


def test_the_quick_cases_on_bare_metal(harrier):
    run_cases(harrier, "--without", "docker", "--without", "pwsh", "--without", "slow")


@once
@pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell, which ./dev installs if micromamba is there")
def test_every_case(harrier, docker):
    run_cases(harrier, "--image", docker.debian)


def test_the_demo_sends_each_job_to_its_runner():
    done = subprocess.run([ROOT / "examples/demo.sh", BINARY], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert_no_sanitizer_report(done.stderr)
    table = done.stdout.rpartition("JOB ")[2].splitlines()
    for job, pool in [("kernels", "gpu"), ("wheel (aarch64)", "arm"), ("wheel (riscv64)", "riscv")]:
        assert any(row.startswith(job) and "success" in row and f"-{pool}-1" in row for row in table), done.stdout
    assert "not-for-the-log" not in done.stdout
