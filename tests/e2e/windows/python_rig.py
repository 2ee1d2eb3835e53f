"""What a Windows builder of Python projects has: a tool cache of Pythons, a package index, and tar.exe.
All are made of conda-forge's packages, once, and kept in the cache."""

import contextlib
import fcntl
import functools
import hashlib
import http.server
import json
import os
import re
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

from support import CACHE

PYTHONS = ["3.9", "3.10", "3.11", "3.12"]
# They are solved for the oldest Python, so that one set serves all.
PACKAGES = ["pip", "setuptools", "wheel", "pytest", "pytest-xdist"]


@contextlib.contextmanager
def from_conda_forge(*packages):
    folder = CACHE / "windows/conda.partial"
    shutil.rmtree(folder, ignore_errors=True)
    flags = "--platform win-64 --no-pyc --always-copy --override-channels -c conda-forge".split()
    done = subprocess.run(
        ["micromamba", "create", "-y", "-p", folder, *flags, *packages],
        env={**os.environ, "CONDA_OVERRIDE_WIN": "10"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


def repack(environment, record, wheels):
    """Makes a wheel of a pure Python package that conda installed."""
    [site] = environment.glob("lib/python3.*/site-packages")
    name = f"{record['name'].replace('-', '_')}-{record['version']}"
    info = f"{name}.dist-info"
    files = {}
    for file in (environment / each for each in record["files"]):
        if file.is_relative_to(site) and file.is_file():
            # setuptools describes itself in the older form.
            inside = re.sub(r"^[^/]*-info/", f"{info}/", str(file.relative_to(site)))
            files[inside.replace(f"{info}/PKG-INFO", f"{info}/METADATA")] = file.read_bytes()
    for installers in "INSTALLER", "REQUESTED", "direct_url.json", "RECORD":
        files.pop(f"{info}/{installers}", None)
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f'"{each}",,\n' for each in [*files, f"{info}/RECORD"])
    project = wheels / record["name"].replace("_", "-")
    project.mkdir(parents=True)
    with zipfile.ZipFile(project / f"{name}-py3-none-any.whl", "w") as wheel:
        for inside, content in files.items():
            wheel.writestr(inside, content)


def make_index(folder):
    with from_conda_forge(f"python={PYTHONS[0]}", *PACKAGES) as environment:
        for file in environment.glob("conda-meta/*.json"):
            record = json.loads(file.read_text())
            if any(each.startswith("lib/python3.") for each in record["files"]):
                repack(environment, record, folder)


def make_python(wine, version, tools, pip):
    with from_conda_forge(f"python={version}") as environment:
        [record] = environment.glob("conda-meta/python-3*.json")
        folder = tools / "Python" / json.loads(record.read_text())["version"] / "x64"
        folder.mkdir(parents=True)
        for each in "DLLs", "Lib", "python.exe":
            shutil.move(environment / each, folder)
        for each in *environment.glob("python*.dll"), *environment.glob("vcruntime*.dll"), environment / "zlib.dll":
            shutil.move(each, folder)
        # As python.org has them, since nothing puts conda's Library\bin on the Path.
        for pattern in "libcrypto*", "libssl*", "ffi*", "libbz2*", "liblzma*", "libexpat*", "sqlite3*":
            for each in environment.glob(f"Library/bin/{pattern}.dll"):
                shutil.move(each, folder / "DLLs")
    for each in folder.rglob("*.pdb"):
        each.unlink()
    # In its final place, since pip.exe holds the path of its Python.
    install = ["-m", "pip", "install", "--no-index", "--ignore-installed", pip]
    wine.run(folder / "python.exe", *install, env={"PYTHONPATH": wine.path(pip)})
    folder.with_suffix(".complete").touch()


def make_tar(folder):
    """Windows ships bsdtar as tar.exe, and Wine has none."""
    folder.mkdir()
    with from_conda_forge("libarchive") as environment:
        shutil.move(environment / "Library/bin/bsdtar.exe", folder / "tar.exe")
        for each in environment.glob("Library/bin/*.dll"):
            # .NET would take an icuuc.dll for Windows' own, and PowerShell would not start.
            if not re.fullmatch(r"api-ms-.*|ucrtbase|icu\D*", each.stem):
                shutil.move(each, folder)


def downloads(wine):
    """A folder with index/, tools/ and system32/. Wine is left stopped."""
    folder = CACHE / f"windows/pythons-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "pythons.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make_index(folder / "index")
            make_tar(folder / "system32")
            for version in PYTHONS:
                make_python(wine, version, folder / "tools", *folder.glob("index/pip/*.whl"))
            wine.stop()
            (folder / "complete").touch()
    return folder


class IndexFiles(http.server.SimpleHTTPRequestHandler):
    """A folder's listing is all that pip asks of an index."""

    def end_headers(self):
        if self.path.endswith(".whl"):
            self.server.wheels_sent.append(self.path)
            # So that pip has a cache for setup-python to save.
            self.send_header("Cache-Control", "max-age=86400")
        super().end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving_index(wine, folder):
    """Names the index in the machine's pip.ini. Gives a list, which grows, of the wheels that were downloaded."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(IndexFiles, directory=folder)) as server:
        server.wheels_sent = []
        settings = wine.drive_c / "ProgramData/pip/pip.ini"
        settings.parent.mkdir()
        # Without trusted-host, pip caches nothing that came over plain HTTP.
        settings.write_text(f"[global]\nindex-url = http://127.0.0.1:{server.server_port}\ntrusted-host = 127.0.0.1\n")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.wheels_sent
        finally:
            server.shutdown()
