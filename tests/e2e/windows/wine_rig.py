"""Runs Windows programs under Wine, in a prefix of the test's own."""

import fcntl
import functools
import hashlib
import os
import shutil
import ssl
import struct
import subprocess
import tempfile
from pathlib import Path, PureWindowsPath

import pytest

from support import CACHE, PATIENCE, ROOT, Background

SCRIPTS = ROOT / "scripts"
SYSTEM_ENVIRONMENT = r"HKEY_LOCAL_MACHINE\System\CurrentControlSet\Control\Session Manager\Environment"
SYSTEM_ROOTS = r"HKEY_LOCAL_MACHINE\Software\Microsoft\SystemCertificates\Root\Certificates"
# Without the folder of Wine's powershell.exe, which does nothing and exits 0, and so would pass any step.
SYSTEM_PATH = [r"C:\windows\system32", r"C:\windows", r"C:\windows\system32\wbem"]
# A name of 127.0.0.1. Wine's own TLS does not match an address against a certificate, and the hub gives jobs an address
# in place of localhost.
HUB_NAME = "hub.test"


@functools.cache
def made_by(script, *arguments):
    """The folder that a script makes once, and prints."""
    return Path(subprocess.check_output([SCRIPTS / script, *arguments], text=True).strip())


def apps():
    return made_by("windows/apps.sh")


def skip_without_wine():
    if os.geteuid() != 0:
        pytest.skip("needs root, to enter the root that holds Wine")
    if not shutil.which("micromamba") and not any(CACHE.glob("windows-apps-????????")):
        pytest.skip("needs micromamba, for the Windows builds of PowerShell and Python")


def registry_bytes(kind, data):
    return f"hex({kind}):{data.hex(',')}"


def link_builtins(prefix, root):
    """A new prefix has 700 MB of copies of Wine's own programs. Links in their place make it quick to copy."""
    builtins = Path("/usr/lib/x86_64-linux-gnu/wine/x86_64-windows")
    for file in (prefix / "drive_c").rglob("*"):
        original = root / builtins.relative_to("/") / file.name
        if file.is_file() and original.is_file() and file.stat().st_size == original.stat().st_size:
            file.unlink()
            file.symlink_to(builtins / file.name)


def template():
    root = made_by("roots.sh", "wine")
    key = hashlib.sha256(f"{root} {apps()} ".encode() + Path(__file__).read_bytes()).hexdigest()[:8]
    folder = CACHE / f"wine-template-{key}"
    with (CACHE / "wine-template.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch, Wine(Path(scratch), empty=True) as wine:
                # Or Wine would offer to download Mono and Gecko.
                wine.environment["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe="
                wine.set_system_variables(
                    PATH=";".join([*SYSTEM_PATH, *map(wine.path, [apps() / "powershell", apps()])]),
                    POWERSHELL_TELEMETRY_OPTOUT="1",
                    POWERSHELL_UPDATECHECK="Off",
                )
                # Or a crash would wait for a click.
                wine.set_registry(r"HKEY_CURRENT_USER\Software\Wine\WineDbg", ShowCrashDialog="dword:00000000")
                wine.set_registry(r"HKEY_CURRENT_USER\Software\Wine\Drivers", Graphics='"null"')
                (wine.prefix / "roots.pem").touch()
                wine.stop()
                link_builtins(wine.prefix, root)
                # It names the folder of the server's socket, which each copy makes for itself.
                (wine.prefix / "wineserver").unlink(missing_ok=True)
                wine.prefix.rename(folder)
    return folder


class Wine:
    """A fresh Windows below `scratch`, with pwsh and python on its system Path. Drive Z: is the host's `/`, of which
    it has what scripts/windows/wine.sh shares. A `Path` among a program's arguments is given to it as a Windows path.
    """

    def __init__(self, scratch, empty=False):
        skip_without_wine()
        self.scratch = Path(tempfile.mkdtemp(prefix="wine-", dir=scratch))
        self.prefix = self.scratch / "prefix"
        self.drive_c = self.prefix / "drive_c"
        self.started = []
        self.is_up = False
        # Wine hands its environment to Windows programs, so it gets no more than it needs.
        self.environment = {
            name: os.environ[name] for name in ("HOME", "PATH", "XDG_CACHE_HOME", "WINEDEBUG") if name in os.environ
        }
        self.environment["WINEPREFIX"] = str(self.prefix)
        if empty:
            self.prefix.mkdir()
        else:
            subprocess.run(["cp", "-a", template(), self.prefix], check=True)
            (self.prefix / "hosts").write_text(f"127.0.0.1 localhost hub.localhost {HUB_NAME} {os.uname().nodename}\n")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def path(self, path):
        """The Windows spelling of a path of the host."""
        path = Path(path).absolute()
        if path.is_relative_to(self.drive_c):
            return str(PureWindowsPath("C:/", path.relative_to(self.drive_c)))
        return str(PureWindowsPath("Z:", path))

    def host_path(self, path):
        """The host's spelling of a Windows path, whose letter case must be right."""
        path = PureWindowsPath(path)
        return {"C:": self.drive_c, "Z:": Path("/")}[path.drive.upper()].joinpath(*path.parts[1:])

    def host(self, *command, expect=0, env=None, cwd=None, timeout=3 * PATIENCE):
        """Runs a Linux command of Wine's root to its end, and checks the exit code unless `expect` is None."""
        # Files, since Node cannot write to a Unix pipe, and since what the command leaves running would hold one open.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            done = subprocess.run(
                [SCRIPTS / "windows/wine.sh", *command],
                cwd=cwd or self.scratch,
                env={**self.environment, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                timeout=timeout,
            )
            stdout.seek(0)
            stderr.seek(0)
            done.stdout, done.stderr = (
                each.read().decode(errors="replace").replace("\r\n", "\n") for each in (stdout, stderr)
            )
        assert expect is None or done.returncode == expect, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def boot(self):
        """Starts the server and the services. Left to itself, Wine would stop both whenever no program runs."""
        if not self.is_up:
            self.is_up = True
            self.host("wineserver", "--persistent")
            self.host("wine", "cmd", "/c", "exit")

    def command(self, arguments):
        self.boot()
        return ["wine", *(self.path(each) if isinstance(each, Path) else str(each) for each in arguments)]

    def run(self, *arguments, **options):
        """As host(), for a Windows program. It has no console, and only the low byte of its exit code is seen."""
        return self.host(*self.command(arguments), **options)

    def start(self, *arguments, env=None, cwd=None):
        """Starts a Windows program in the background."""
        name = PureWindowsPath(arguments[0]).stem
        self.started.append(
            Background(
                [SCRIPTS / "windows/wine.sh", *self.command(arguments)],
                self.scratch / f"{name}-{len(self.started)}.log",
                cwd=cwd or self.scratch,
                env={**self.environment, **(env or {})},
            )
        )
        return self.started[-1]

    def pwsh(self, script, **options):
        """Runs PowerShell with a hidden console, since with none it prints nothing and exits 0."""
        launch = (
            "import subprocess as s, sys;"
            "sys.exit(s.call(sys.argv[1:], stdout=sys.stdout, stderr=sys.stderr, creationflags=s.CREATE_NO_WINDOW))"
        )
        return self.run("python", "-c", launch, "pwsh", "-NoProfile", "-NonInteractive", "-Command", script, **options)

    def set_registry(self, key, **values):
        """The values are in the syntax of a .reg file."""
        lines = ["Windows Registry Editor Version 5.00", "", f"[{key}]", *(f'"{n}"={v}' for n, v in values.items()), ""]
        file = self.scratch / "import.reg"
        file.write_text("\r\n".join(lines), encoding="utf-16")
        self.run("reg", "import", file)

    def set_system_variables(self, **variables):
        """For programs that start later. Services see them after stop()."""
        values = {name: registry_bytes(2, f"{text}\0".encode("utf-16-le")) for name, text in variables.items()}
        self.set_registry(SYSTEM_ENVIRONMENT, **values)

    def trust(self, ca_file):
        """Puts a CA into the machine's store of roots."""
        # Wine drops from the store what this file lacks, but does not read it while another program has used the store.
        with (self.prefix / "roots.pem").open("a") as roots:
            roots.write(Path(ca_file).read_text())
        der = ssl.PEM_cert_to_DER_cert(Path(ca_file).read_text())
        # A stored certificate is a list of properties, of which number 32 is the certificate itself.
        blob = struct.pack("<III", 32, 1, len(der)) + der
        self.set_registry(rf"{SYSTEM_ROOTS}\{hashlib.sha1(der).hexdigest().upper()}", Blob=registry_bytes(3, blob))

    def stop(self):
        """Ends every program of the prefix. The next one boots it again, as after a power cut."""
        self.host("wineserver", "--kill", expect=None)
        self.host("wineserver", "--wait")
        self.is_up = False
        for background in self.started:
            background.process.kill()
            background.wait()

    def close(self):
        self.stop()
        for background in self.started:
            print(f"--- {background.log.name}\n{background.output()[-6000:]}")
        if (self.prefix / "wineserver").exists():
            shutil.rmtree(Path("/tmp", (self.prefix / "wineserver").read_text()), ignore_errors=True)


@pytest.fixture
def wine(scratch):
    with Wine(scratch) as windows:
        yield windows
