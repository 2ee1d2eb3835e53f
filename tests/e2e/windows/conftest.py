"""The tests of harrier.exe, under Wine. They are collected if they are named, or if HARRIER_WINDOWS_BINARY is set."""

import os
from pathlib import Path

import pytest

from windows_rig import windows  # noqa: F401
from wine_rig import wine  # noqa: F401

collect_ignore_glob = [] if os.environ.get("HARRIER_WINDOWS_BINARY") else ["test_*.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "short: the part of the Windows tests that CI has time for")
    config.addinivalue_line("markers", "windows: every test in this folder")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker("windows")
