"""The MSI, and the service that it installs."""

import json
import os
import signal
import zipfile

import pytest

from support import assert_in_order, wait_for
from windows_rig import package, python_step

NODE_ACTION = python_step(
    """
    open("action.yml", "w").write("runs: {using: node24, main: main.js}")
    open("main.js", "w").write("console.log('node ' + process.version + ' at ' + process.execPath)")
    """
)


@pytest.mark.short
def test_the_msi_starts_a_service_whose_job_outlives_a_restart(windows):
    windows.install()
    assert "The running daemon has taken that in." in windows.register("builder").stdout
    [runner] = windows.hub.runners()
    assert {"self-hosted", "Windows", "X64"} <= {label["name"] for label in runner["labels"]}

    run = windows.submit(NODE_ACTION, windows.waiting_step("first"), {"uses": "./"}, {"run": "'pwsh ' + (6 * 7)"})
    run.wait_for_output("\nfirst waits")
    before = windows.status()["daemon"]["pid"]
    windows.service("stop")
    assert windows.status()["daemon"] is None
    windows.service("start")
    assert windows.wait_for_daemon()["pid"] != before
    windows.wait_for_states("busy")
    windows.release("first")

    assert run.wait() == 0, run.output()
    assert_in_order(run.output(), "\nfirst goes on", "\nnode v24.", "\npwsh 42")
    windows.wait_for_states("idle")
    [job] = wait_for(lambda: json.loads(windows.call("jobs", "--json").stdout)["jobs"])
    assert job["result"] == "succeeded"


def test_a_job_outlives_an_upgrade_and_removal_keeps_the_state(windows):
    windows.install("0.1.0")
    windows.register("builder")
    windows.configure("[history]\njobs = 77\n")
    run = windows.submit(NODE_ACTION, windows.waiting_step("old"), {"uses": "./"})
    run.wait_for_output("\nold waits")
    [old_copy] = (windows.state / "programs").iterdir()

    windows.install("0.2.0")
    windows.wait_for_states("busy")
    windows.release("old")
    assert run.wait() == 0, run.output()
    assert f"\\programs\\{old_copy.name}\\externals" in run.output()
    [new_copy] = set((windows.state / "programs").iterdir()) - {old_copy}
    assert f"\\programs\\{new_copy.name}\\externals" in windows.run(NODE_ACTION, {"uses": "./"})

    windows.wait_for_states("idle")
    windows.service("stop")
    windows.service("start")
    wait_for(lambda: list((windows.state / "programs").iterdir()) == [new_copy], "the old copy to go")

    windows.wine.run("msiexec", "/x", package("0.2.0"), "/qn")
    assert not windows.program.exists() and not windows.processes_with("harrier.exe")
    assert "jobs = 77" in (windows.state / "harrier.toml").read_text()
    assert (windows.state / "runners/builder/registration.json").exists()


def test_a_job_outlives_a_service_that_is_killed(windows):
    windows.install()
    windows.register("builder")
    run = windows.submit(windows.waiting_step("alone"))
    run.wait_for_output("\nalone waits")
    [service] = windows.processes_with("harrier.exe service")
    os.kill(service, signal.SIGKILL)
    windows.release("alone")
    assert run.wait() == 0 and "\nalone goes on" in run.output()


def test_the_service_logs_to_the_event_log(windows):
    # Wine keeps no event log, but traces each event, on the standard error of the process that started its services.
    windows.wine.environment["WINEDEBUG"] = "-all,+eventlog"
    windows.wine.host("wineserver", "--persistent")
    windows.wine.is_up = True
    trace = windows.wine.start("wineboot")
    trace.wait()
    windows.install()
    windows.register("builder")
    wait_for(lambda: "builder: listening for jobs" in trace.output(), "the event")

    windows.service("stop")
    windows.configure("[jobs]\nuzer = 'x'\n")
    windows.wine.run("net", "start", "Harrier", expect=None)
    wait_for(lambda: "unknown key 'uzer'" in trace.output(), "the error")
    assert "err:eventlog" in next(line for line in trace.output().splitlines() if "uzer" in line)


def test_the_zip_runs_from_a_folder_with_blanks_and_accents(windows):
    folder = windows.wine.drive_c / "my tøols"
    with zipfile.ZipFile(package("0.1.0").with_suffix(".zip")) as archive:
        archive.extractall(folder)
    windows.program = folder / "harrier-0.1.0/harrier.exe"
    state = ["--state-dir", windows.wine.drive_c / "it's state ✓"]
    windows.register("builder", *state)
    windows.start("serve", *state)
    output = windows.run(NODE_ACTION, {"uses": "./"}, {"run": '"pwsh in $PWD"'})
    assert_in_order(output, "at C:\\my tøols\\harrier-0.1.0\\externals", "\npwsh in C:\\it's state ✓\\work\\builder")


def test_service_is_no_command_for_a_console(windows):
    assert "run `sc.exe start Harrier`, or `harrier serve`" in windows.call("service", expect=2).stderr
