"""A Debian that boots under systemd-nspawn, with no network but its own loopback."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support import PATIENCE, ROOT, remove_cgroups, wait_for

# They would reach for the machine's own settings.
MASKED = [
    "systemd-sysctl.service",
    "systemd-binfmt.service",
    "proc-sys-fs-binfmt_misc.automount",
    "console-getty.service",
    "systemd-modules-load.service",
    "getty.target",
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    "fstrim.timer",
]

# nspawn needs a tree of cgroups of the second version alone. Docker's containers need the keyring.
BOOT = """
mount -t tmpfs none /run
mount -t cgroup2 none /sys/fs/cgroup
SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 systemd-nspawn --directory "$1" --boot --register=no --keep-unit --private-network \
  --console=pipe --link-journal=no --resolv-conf=off --system-call-filter='bpf @keyring' &
wait $!
"""


def children_of(pid):
    return [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]


class Guest:
    def __init__(self, kind="guest"):
        """`kind` is one of the roots of scripts/roots.sh."""
        self.folder = Path(tempfile.mkdtemp(prefix="harrier-guest-"))
        self.root = self.folder / "root"
        original = subprocess.check_output([ROOT / "scripts/roots.sh", kind], text=True).strip()
        subprocess.run(["cp", "-a", original, self.root], check=True)
        for unit in MASKED:
            (self.root / "etc/systemd/system" / unit).symlink_to("/dev/null")
        self.process = None

    def boot(self):
        tree = next(
            line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if line.split()[2] == "cgroup2"
        )
        enter = (
            'mkdir "$0"; echo $$ > "$0/cgroup.procs"; exec unshare --cgroup'
            ' --mount --pid --fork --mount-proc --kill-child "$@"'
        )
        with (self.folder / "console.log").open("ab") as log:
            self.process = subprocess.Popen(
                [
                    "setpriv",
                    "--pdeathsig",
                    "KILL",
                    "sh",
                    "-ec",
                    enter,
                    f"{tree}/{self.folder.name}",
                    "sh",
                    "-ec",
                    BOOT,
                    "sh",
                    self.root,
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.init = wait_for(self.find_init, "the guest's systemd")
        wait_for(lambda: self.run("systemctl is-system-running || true").strip() in ("running", "degraded"), "the boot")

    def find_init(self):
        assert self.process.poll() is None, (self.folder / "console.log").read_text()
        pids = [self.process.pid]
        with contextlib.suppress(OSError):
            for pid in pids:
                if Path(f"/proc/{pid}/comm").read_text() == "systemd\n":
                    return pid
                pids.extend(children_of(pid))

    def cut_power(self):
        if self.process and self.process.poll() is None:
            for first in children_of(self.process.pid):
                os.kill(first, signal.SIGKILL)
            self.process.wait(PATIENCE)
        remove_cgroups(self.folder.name)

    def remove(self):
        self.cut_power()
        shutil.rmtree(self.folder)

    def command(self, script):
        return [
            "nsenter",
            "--target",
            str(self.init),
            "--all",
            "env",
            "-i",
            "PATH=/usr/sbin:/usr/bin",
            "HOME=/root",
            "sh",
            "-ec",
            script,
        ]

    def run(self, script):
        """The script's output, both streams."""
        done = subprocess.run(
            self.command(script),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, f"{shlex.quote(script)}\n{done.stdout}"
        return done.stdout
