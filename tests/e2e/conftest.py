"""Fixtures for the tests that drive the binary, which HARRIER_BINARY names."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from browser_rig import browser  # noqa: F401
from docker_rig import docker, docker_engine, podman, podman_engine  # noqa: F401
from fake_github import FakeGitHub
from package_rig import packages  # noqa: F401
from private_network import private_network  # noqa: F401
from support import Harrier


@pytest.fixture
def scratch():
    """A folder that the job user can reach, unlike pytest's own."""
    path = Path(tempfile.mkdtemp(prefix="harrier-e2e-")).resolve()
    path.chmod(0o755)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def meeting(scratch):
    """A folder that steps and the test can both write to."""
    (scratch / "meeting").mkdir()
    (scratch / "meeting").chmod(0o777)
    return scratch / "meeting"


@pytest.fixture
def harrier(scratch):
    driver = Harrier(scratch)
    yield driver
    driver.stop_all()


@pytest.fixture
def hub(harrier):
    return harrier.start_hub()


@pytest.fixture
def github(harrier, scratch):
    server = FakeGitHub(scratch)
    harrier.environment["SSL_CERT_FILE"] = str(server.ca_file)
    yield server
    harrier.stop_all()
    server.close()


def pytest_configure(config):
    config.addinivalue_line("markers", "once: runs on the release build alone")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("HARRIER_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip here, but this one did: {report.longrepr}"
