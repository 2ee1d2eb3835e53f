"""A Windows host under Wine with Harrier on it, beside a hub on Linux."""

import functools
import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest

from support import ROOT, wait_for
from wine_rig import HUB_NAME, SCRIPTS

PROGRAM = Path(os.environ.get("HARRIER_WINDOWS_BINARY") or ROOT / "build/windows-quick/harrier.exe").resolve()


@functools.cache
def package(version):
    """The build's MSI with that version. Its zip lies beside it."""
    folder = PROGRAM.parent / "packages"
    msi = folder / f"harrier_{version}_windows-x64.msi"
    if not msi.exists() or msi.stat().st_mtime < PROGRAM.stat().st_mtime:
        environment = {**os.environ, "HARRIER_PACKAGE_VERSION": version}
        subprocess.run([SCRIPTS / "windows/package.sh", PROGRAM.parent, folder], env=environment, check=True)
    return msi


def python_step(script, **keys):
    return {"shell": "python", "run": textwrap.dedent(script), **keys}


class WindowsHost:
    """Its commands run the build's program until install(), and use the service's folder, as an administrator's do."""

    def __init__(self, harrier, wine, *hub_flags):
        if not PROGRAM.exists():
            pytest.skip(f"needs {PROGRAM}; run ./dev windows")
        self.harrier = harrier
        self.wine = wine
        self.program = PROGRAM
        self.state = wine.drive_c / "ProgramData/Harrier"
        # Steps and the test can both write there.
        self.meeting = wine.drive_c / "meeting"
        self.meeting.mkdir()
        self.hub = harrier.start_hub("--host-name", "127.0.0.1", "--host-name", HUB_NAME, *hub_flags)
        self.url = self.hub.url.replace("127.0.0.1", HUB_NAME) + "/acme"

    def call(self, *arguments, **options):
        return self.wine.run(self.program, *arguments, **options)

    def start(self, *arguments, **options):
        return self.wine.start(self.program, *arguments, **options)

    def install(self, version="0.1.0"):
        self.wine.run("msiexec", "/i", package(version), "/qn")
        self.program = self.wine.drive_c / "Program Files/Harrier/harrier.exe"
        self.wait_for_daemon()

    def service(self, verb):
        self.wine.run("net", verb, "Harrier")

    def register(self, name, *flags):
        hub = ["--url", self.url, "--pat", self.hub.token, "--ca-file", self.hub.ca_file]
        return self.call("register", *hub, "--name", name, *flags)

    def configure(self, text, encoding="utf-8"):
        """With a token for the hub, so that the daemon registers its pools by itself."""
        token, ca = (self.wine.path(self.hub.folder / name) for name in ("token", "ca.pem"))
        github = f"[github]\nurl = '{self.url}'\ntoken_file = '{token}'\nca_file = '{ca}'\n"
        self.state.mkdir(exist_ok=True)
        (self.state / "harrier.toml").write_text(github + textwrap.dedent(text), encoding, newline="\r\n")

    def status(self):
        return json.loads(self.call("status", "--json", expect=None).stdout)

    def wait_for_daemon(self):
        return wait_for(lambda: self.status()["daemon"], "the daemon")

    def wait_for_states(self, *states):
        def reached():
            runners = self.status()["runners"]
            return sorted(runner["state"] for runner in runners) == sorted(states) and runners

        return wait_for(reached, f"the states {states}")

    def submit(self, *steps, label="Windows", **job):
        """Starts a workflow of one job, as soon as the hub has a runner with the label."""
        return self.harrier.submit(self.hub, "", label, steps=list(steps), **job)

    def run(self, *steps, expect=0, **job):
        run = self.submit(*steps, **job)
        assert run.wait() == expect, run.output()
        return run.output()

    def waiting_step(self, name):
        """Prints "NAME waits", and then "NAME goes on" once release() is called."""
        return python_step(
            rf"""
            import os, time
            print("{name} waits", flush=True)
            while not os.path.exists(r"C:\meeting\{name}"):
                time.sleep(0.1)
            print("{name} goes on")
            """
        )

    def release(self, name):
        (self.meeting / name).touch()

    def processes_with(self, text):
        """The host's numbers of this Wine's processes whose command line holds the text."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                line, environment = ((process / name).read_bytes() for name in ("cmdline", "environ"))
            except OSError:
                continue
            if text.encode() in line.replace(b"\0", b" ") and bytes(self.wine.prefix) in environment:
                found.append(int(process.name))
        return found


@pytest.fixture
def windows(harrier, wine):
    return WindowsHost(harrier, wine)
