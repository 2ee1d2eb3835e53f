"""A Debian 13 under QEMU, with a kernel of its own. Start it in a network namespace, which is all that it can reach."""

import shlex
import subprocess
from pathlib import Path

from support import ROOT, Background, wait_for

# Emulation is some twenty times slower than the machine.
SLOW_PATIENCE = 900
SSH_PORT = 2222


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.image = Path(subprocess.check_output([ROOT / "scripts/machine.sh"], text=True).strip())
        self.qemu = None

    def boot(self):
        """The kernel has NVMe built in, and so needs no initrd. What the guest writes is dropped at its end."""
        options = "net.ifnames=0 systemd.ssh_auto=no"
        command = f"""setpriv --pdeathsig KILL qemu-system-x86_64 -accel tcg
            -machine q35 -cpu Nehalem -smp 2 -m 3G -nodefaults -display none -no-reboot -serial stdio
            -kernel kernel -drive file=disk,format=raw,if=none,id=disk,snapshot=on -device nvme,drive=disk,serial=1
            -append 'root=/dev/nvme0n1 rootwait rw console=ttyS0 panic=-1 quiet mitigations=off {options}'
            -device virtio-rng-pci -nic user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:{SSH_PORT}-:22"""
        self.qemu = Background(shlex.split(command), self.folder / "console.log", cwd=self.image)
        wait_for(self.answers, "the guest's ssh", SLOW_PATIENCE, longest_pause=3)
        self.run("systemctl is-system-running --wait || { systemctl --failed; false; }")

    def answers(self):
        assert self.qemu.process.poll() is None, self.qemu.output()
        return subprocess.run(self.command("true"), stdin=subprocess.DEVNULL, capture_output=True).returncode == 0

    def cut_power(self):
        if self.qemu:
            self.qemu.process.kill()
            self.qemu.wait()

    def command(self, script):
        """All commands share one connection, since a login takes seconds."""
        options = ["BatchMode=yes", "ConnectTimeout=30", "LogLevel=ERROR", "StrictHostKeyChecking=no"]
        options += ["UserKnownHostsFile=/dev/null", "ControlMaster=auto", "ControlPersist=yes"]
        options += [f"ControlPath={self.folder}/ssh", f"IdentityFile={self.image}/key", f"Port={SSH_PORT}"]
        return ["ssh", "-F", "none", *(f"-o{option}" for option in options), "root@127.0.0.1", f"set -e\n{script}"]

    def run(self, script, given=b""):
        """The script's output, both streams. `given` is its input."""
        done = subprocess.run(
            self.command(script), input=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=SLOW_PATIENCE
        )
        output = done.stdout.decode(errors="replace")
        assert done.returncode == 0, f"{script}\n{output}"
        return output

    def write(self, path, content, mode=0o644):
        self.run(f"install -D -m {mode:o} /dev/stdin {path}", content.encode() if isinstance(content, str) else content)
