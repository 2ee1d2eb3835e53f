"""What `doctor` runs, and what it leaves out."""

import json
import shutil
from pathlib import Path

import pytest

import support
from support import BINARY, needs_root


def findings(harrier, *flags):
    checks = json.loads(harrier.call("doctor", "--json", *flags, expect=None).stdout)["checks"]
    return {check["name"]: check for check in checks}


@needs_root
@pytest.mark.parametrize("flags", [[], ["--no-self-test"]])
def test_root_runs_nothing_that_a_job_can_write(harrier, scratch, meeting, monkeypatch, flags):
    # Away from the Node that lies beside the build.
    monkeypatch.setattr(support, "BINARY", Path(shutil.copy(BINARY, scratch)))
    harrier.environment["PATH"] = "/usr/sbin"
    for name in "node", "sh", "grep", "hook.sh":
        harrier.write(name, f"#!/bin/sh\n/usr/bin/id -un >> {meeting}/users\necho v24.1.0", meeting).chmod(0o755)
    (scratch / "bin").mkdir()
    for name in "sh", "grep":
        (scratch / "bin" / name).symlink_to(shutil.which(name))
    variables = f"PATH={meeting}:{scratch}/bin\nACTIONS_RUNNER_HOOK_JOB_STARTED={meeting}/hook.sh"
    harrier.write(".env", variables, harrier.state)
    found = findings(harrier, *flags)
    assert found["node"]["status"] == "ok" and f"{meeting}/node" in found["node"]["detail"]
    assert flags or found["self-test (host)"]["status"] == "ok"
    assert "root" not in (meeting / "users").read_text().split()


def test_the_report_has_nothing_that_a_hook_or_the_setup_info_says(harrier, scratch):
    hook = harrier.write("hook.sh", "echo secret-1", scratch)
    harrier.write(".setup_info", '[{"group": "Image", "detail": "secret-2"}]', harrier.state)
    config = harrier.config(f'[jobs]\nstarted_hook = "{hook}"')
    assert "secret-1" in harrier.run_steps("- run: 'true'", "--config", config)
    findings(harrier, "--config", config, "--report", scratch / "report.json")
    report = (scratch / "report.json").read_text()
    assert "SELF-TEST host done" in report and "secret-" not in report


def test_the_version_is_judged_before_there_is_a_state_folder(harrier):
    hub = harrier.start_hub("--minimum-runner-version", "2.400.0")
    finding = findings(harrier, "--no-self-test", "--config", harrier.config("", hub))["runner version"]
    assert finding["status"] == "warning" and "which has 2.400.0" in finding["detail"]
