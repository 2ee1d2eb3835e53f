"""Packages of the build under test. Each version is made once, since packing Node takes a while."""

import fcntl
import os
import subprocess

import pytest

from support import BINARY, ROOT

ARCH = subprocess.getoutput("dpkg --print-architecture")


class Packages:
    def __init__(self, folder):
        self.folder = folder

    def deb(self, version):
        deb = self.folder / f"harrier_{version}_{ARCH}.deb"
        with (self.folder / "packages.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not deb.exists():
                command = [ROOT / "scripts/package.sh", BINARY.parent, ARCH, "/", self.folder]
                subprocess.run(command, check=True, env={**os.environ, "HARRIER_PACKAGE_VERSION": version})
        return deb

    def tarball(self, version):
        return self.deb(version).with_suffix(".tar.gz")


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    # Each of xdist's workers has a folder within the run's.
    return Packages(base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base)
