"""GitHub's own runner, under Wine, on the Windows conformance cases. It is not collected by default:

    HARRIER_OFFICIAL_WINDOWS=FOLDER python3 -m pytest tests/e2e/windows/peer_official_windows.py

FOLDER holds bin/ and externals/ of the runner's win-x64 build. With HARRIER_RECORD=1, what the runner does becomes each
case's expectation. The runner drops the port from REST URLs, so the hub needs port 443 on loopback.
"""

import contextlib
import os
import shutil
import signal
import socket

import pytest

from conformance_rig import RUNNER_NAME, cases, open_bench
from windows_rig import PROGRAM


@contextlib.contextmanager
def registered_runner():
    if not os.environ.get("HARRIER_OFFICIAL_WINDOWS"):
        pytest.skip("HARRIER_OFFICIAL_WINDOWS must name the folder of actions/runner, built for win-x64")
    try:
        socket.create_server(("127.0.0.1", 443)).close()
    except OSError as error:
        pytest.skip(f"needs port 443 on loopback: {error}")
    with open_bench("127.0.0.1:443") as bench:
        root = shutil.copytree(os.environ["HARRIER_OFFICIAL_WINDOWS"], bench.wine.drive_c / "runner")
        listener = root / "bin/Runner.Listener.exe"
        flags = ["--url", f"{bench.url}/acme", "--pat", bench.hub.token, "--name", RUNNER_NAME]
        bench.wine.run(listener, "configure", "--unattended", "--disableupdate", *flags)
        yield bench, listener


def test_harrier_takes_over_its_registration():
    with registered_runner() as (bench, listener):
        official = bench.wine.start(listener, "run")
        bench.wait_for_runner(official)
        command = [PROGRAM, "import", listener.parents[1], "--ca-file", bench.hub.ca_file]
        assert "is running (pid" in bench.wine.run(*command, expect=1).stderr
        official.stop(signal.SIGINT)
        assert f"Imported {RUNNER_NAME}" in bench.wine.run(*command).stdout
        bench.wine.start(PROGRAM, "serve")
        assert "(Harrier " in bench.harrier.run_steps("- run: echo ran", *bench.hub.run_flags)


@pytest.fixture(scope="module")
def bench():
    with registered_runner() as (bench, listener):
        bench.wait_for_runner(bench.wine.start(listener, "run"))
        yield bench


@pytest.mark.parametrize("case", cases())
def test_the_official_runner_ends_as_expected(bench, case):
    outcome = bench.run(case)
    if os.environ.get("HARRIER_RECORD"):
        case.record(outcome)
    case.check(outcome)
