"""The .deb, under a real systemd."""

import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import BINARY, ROOT, Background, needs_root, once, wait_for
from systemd_rig import Guest

pytestmark = [
    once,
    needs_root,
    pytest.mark.skipif(
        not (shutil.which("systemd-nspawn") and shutil.which("lintian")),
        reason="needs systemd-nspawn and lintian, which ./dev test installs",
    ),
]
HUB_FLAGS = "--hub https://127.0.0.1:8470 --state-dir /srv/hub"


class Host:
    """The guest, with the package's daemon and a hub from the tarball."""

    def __init__(self, guest, scratch, packages):
        self.guest, self.scratch, self.jobs = guest, scratch, []
        self.run = guest.run
        self.deb = Path(shutil.copy(packages.deb("1.0"), guest.root / "srv"))
        with tarfile.open(packages.tarball("1.0")) as tarball:
            tarball.extractall(guest.root / "srv")

    def start_hub(self):
        self.run("systemd-run --unit hub /srv/harrier-1.0/bin/harrier hub --listen 127.0.0.1:8470 --state-dir /srv/hub")
        wait_for((self.guest.root / "srv/hub/hub/url").exists, "the hub")

    def states(self):
        return [runner["state"] for runner in json.loads(self.run("harrier status --json"))["runners"]]

    def submit(self, script):
        name = f"job-{len(self.jobs)}.yml"
        (self.guest.root / "srv/ci").mkdir(exist_ok=True)
        (self.guest.root / "srv/ci" / name).write_text(
            json.dumps({"on": "push", "jobs": {"a": {"runs-on": "self-hosted", "steps": [{"run": script}]}}})
        )
        self.jobs.append(
            Background(
                self.guest.command(f"cd /srv/ci; exec /srv/harrier-1.0/bin/harrier run {name} {HUB_FLAGS}"),
                self.scratch / f"{name}.log",
            )
        )
        return self.jobs[-1]


@pytest.fixture
def host(scratch, packages):
    guest = Guest()
    try:
        guest.boot()
        yield Host(guest, scratch, packages)
        print(guest.run("journalctl --no-pager -u harrier | tail -n 60"))
    finally:
        guest.remove()


def test_lintian_finds_no_error_and_completion_and_the_man_page_know_every_command(packages):
    done = subprocess.run(
        ["lintian", "--allow-root", "--fail-on", "error", packages.deb("1.0")], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

    def complete(*words):
        script = (
            f'source {ROOT}/packaging/harrier.bash; COMP_WORDS=("$@"); '
            f'COMP_CWORD=$(($# - 1)); _harrier "$1"; echo "${{COMPREPLY[@]}}"'
        )
        return subprocess.check_output(["bash", "-c", script, "bash", BINARY, *words], text=True).split()

    assert complete("register", "--r") == ["--runnergroup", "--replace", "--runner-version"]
    commands = complete("")
    assert "doctor" in commands and all(
        f".B {name}\n" in (ROOT / "packaging/harrier.1").read_text() for name in commands
    )


def test_install_restart_upgrade_and_purge(host, packages):
    list_all = (
        "find /etc /usr /var/lib /run/lock /tmp -xdev | grep -i harrier || "
        "true; grep harrier /etc/passwd /etc/group || true"
    )
    host.run(f"dpkg -i /srv/{host.deb.name}")
    assert host.run("systemd-analyze verify --man=no harrier.service") == ""
    assert "No runner is registered" in host.run("systemctl status harrier")
    host.start_hub()
    host.run(
        "harrier register --url https://127.0.0.1:8470/acme"
        " --pat $(cat /srv/hub/hub/token) --ca-file /srv/hub/hub/ca.pem"
    )
    wait_for(lambda: host.states() == ["idle"], "the runner")
    as_user = "setpriv --reuid nobody --clear-groups env HOME=/tmp/home harrier"
    assert host.run(f"{as_user} status") == "Without root this cannot see the service; run `sudo harrier status`.\n"
    assert "without sudo this cannot see the service" in host.run(f"{as_user} drain 2>&1 || true; rm -rf /tmp/home")
    assert re.search(
        r"^ok +node: a JavaScript action ran on Node v24.* \(/usr/lib/harrier/", host.run("harrier doctor"), re.M
    )

    job = host.submit(
        'echo "user $(id -un) in $(cat /proc/self/cgroup)"; n=0\n'
        'until [ -e /srv/go ]; do echo "line $((n += 1))"; sleep 0.01; done; echo "last $n"'
    )
    job.wait_for_output("line 1\n")
    assert "user harrier-job-" in job.output() and "/harrier-worker-" in job.output()
    pids = {host.run("systemctl show -P MainPID harrier")}
    shutil.copy(packages.deb("1.1"), host.guest.root / "srv/next.deb")
    for disturbance in "systemctl restart harrier", "dpkg -i /srv/next.deb":
        host.run(disturbance)
        pids.add(host.run("systemctl show -P MainPID harrier"))
        assert host.states() == ["busy"]
    host.run("systemctl reload harrier; touch /srv/go")
    assert job.wait() == 0 and len(pids) == 3
    stored = (host.guest.root / "srv/hub/hub/runs/1/jobs/1/job.log").read_text()
    texts = [line.partition("Z ")[2] for line in stored.splitlines()]
    [last] = [int(text.split()[1]) for text in texts if text.startswith("last ")]
    assert [text for text in texts if text.startswith("line ")] == [f"line {n}" for n in range(1, last + 1)]
    assert host.run("journalctl -q -u harrier -p warning") == ""

    doomed = host.submit("echo begun-$((6 * 7)); sleep 600")
    doomed.wait_for_output("begun-42")
    host.run("dpkg --purge harrier")
    assert doomed.wait() == 1 and "shutdown signal" in doomed.output()
    assert (
        host.run(list_all) == "" and host.run("systemctl list-units -q --all 'harrier*'; pgrep -x sleep || true") == ""
    )


def test_secrets_users_sudo_and_the_watchdog(host):
    host.start_hub()
    host.run(
        f"""install -D -m 600 /srv/hub/hub/token /etc/credstore/github-token
        echo '%harrier-job ALL=(ALL) NOPASSWD: /usr/bin/id' > /etc/sudoers.d/jobs
        mkdir /etc/systemd/system/harrier.service.d
        printf '[Service]\\nWatchdogSec=3\\n' > /etc/systemd/system/harrier.service.d/quick.conf
        dpkg -i /srv/{host.deb.name}
        printf '[github]\\nurl = "https://127.0.0.1:8470/acme"\\nca_file = "/srv/hub/hub/ca.pem"\\n%b' \\
          '[[pool]]\\nname = "a"\\nrunners = 2' >> /etc/harrier/harrier.toml
        systemctl reload harrier"""
    )
    wait_for(lambda: host.states() == ["idle", "idle"], "the runners")
    token = (host.guest.root / "srv/hub/hub/token").read_text().strip()
    first = host.submit("echo neighbours-$((6 * 7)) | tee note; until [ -e /srv/go ]; do sleep 0.2; done")
    first.wait_for_output("neighbours-42")
    paths = host.run(
        "find /var/lib/harrier /run/credentials /etc/credstore /etc/harrier -type f; "
        "for pid in $(pgrep '^harrier|^exe'); do echo /proc/$pid/environ /proc/$pid/cmdline /proc/$pid/fd/0; done"
    ).split()
    assert any(path.endswith("registration.json") for path in paths) and any(
        "harrier.service/github-token" in path for path in paths
    )
    spy = host.submit(
        f"cat {' '.join(paths)} 2>/dev/null | tr -d '\\0' || true; env; "
        "sudo id -un; harrier drain --state-dir /var/lib/harrier || echo refused-$((6 * 7))"
    )
    assert spy.wait() == 0 and "\nroot\n" in spy.output() and "refused-42" in spy.output()
    assert not [secret for secret in (token, "PRIVATE KEY", "neighbours-42") if secret in spy.output()]

    # `sudo -l` only asks.
    host.run(
        "echo '%harrier-job ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/jobs; chmod 440 /etc/sudoers.d/jobs; visudo -c"
    )
    commands = ["systemctl restart cron", "poweroff", "/usr/sbin/reboot -f", "shutdown -h now", "systemctl -i reboot"]
    answers = host.run("".join(f"sudo -l -U harrier-job {command} 2> /dev/null || true\n" for command in commands))
    assert answers == "/usr/bin/systemctl restart cron\n"

    pid = host.run("systemctl show -P MainPID harrier").strip()
    host.run(f"kill -STOP {pid}")
    wait_for(lambda: host.run("systemctl show -P MainPID harrier").strip() not in ("0", pid), "the watchdog")
    host.run("touch /srv/go")
    assert first.wait() == 0


def test_a_job_that_a_power_cut_ends_is_reported_and_cleaned_up(host):
    """The hub would go down with the guest, so only what the daemon does is seen."""
    host.run(f"dpkg -i /srv/{host.deb.name}")
    host.start_hub()
    host.run(
        "harrier register --url https://127.0.0.1:8470/acme"
        " --pat $(cat /srv/hub/hub/token) --ca-file /srv/hub/hub/ca.pem"
    )
    host.submit("echo begun-$((6 * 7)); sleep 600").wait_for_output("begun-42")
    host.guest.cut_power()
    (host.guest.root / "srv/hub/hub/url").unlink()
    host.guest.boot()
    host.start_hub()
    wait_for(lambda: host.states() == ["idle"], "the runner")
    assert "perhaps in a reboot" in host.run("journalctl -u harrier") and host.run("ls /var/lib/harrier/remains") == ""
    assert host.submit("true").wait() == 0
