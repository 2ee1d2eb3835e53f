"""The package on a current Debian, with its own kernel. `./dev vm` runs this; it is not collected by default.

HARRIER_DEB names a package to test in place of the build's.
Emulation makes every job dear, so all tests share one machine, and each job checks much.
"""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from private_network import own_network
from support import Harrier, needs_root, wait_for
from vm_host import ADDRESS, CPUS, IMAGE, MEMORY, PROCESSES, REGISTRY, Host
from vm_rig import SLOW_PATIENCE, Machine

pytestmark = needs_root

# Each line of these is a finding, for findings() to read.
WHERE = """#!/bin/sh
for card in 0 1; do
  case $( (true < /dev/card$card) 2>&1) in *"not permitted"*) ;; *) cards="$cards card$card" ;; esac
done
echo "found $1: $(cat /proc/self/cgroup)$cards"
"""
# For busybox. Where the limits do not hold, it takes 300 MB and 100 processes, and no more.
GREED = """#!/bin/sh
busybox dd if=/dev/zero of=/dev/null bs=300M count=1 2>/dev/null && memory=free || memory=bound
busybox sh -c 'for n in $(seq 100); do sleep 600 & echo $! >&3; done' 3>/tmp/pids >/dev/null 2>&1 \\
  && forks=free || forks=bound
kill $(cat /tmp/pids); rm /tmp/pids
echo "found $1: memory $memory, forks $forks"
"""
BOUND = "memory bound, forks bound"


def findings(log):
    return dict(re.findall(r"found ([\w -]+): ([^$\n]*)$", log, re.M))


@pytest.fixture(scope="module")
def host(packages):
    deb = Path(os.environ.get("HARRIER_DEB") or packages.deb("1.0"))
    scratch = Path(tempfile.mkdtemp(prefix="harrier-vm-"))
    harrier, machine = Harrier(scratch), Machine(scratch)
    with own_network():
        try:
            subprocess.run(["ip", "address", "add", f"{ADDRESS}/32", "dev", "lo"], check=True)
            machine.boot()
            harrier.write("acme/node/action.yml", "runs: {using: node24, main: main.js}", scratch / "actions")
            harrier.write("acme/node/main.js", "console.log('found node:', 6 * 7)", scratch / "actions")
            rig = Host(machine, harrier, harrier.start_hub("--actions", scratch / "actions", listen=f"{ADDRESS}:0"))
            rig.install(deb)
            rig.configure_docker()
            rig.write("/srv/where", WHERE, 0o755)
            rig.write("/srv/greed", GREED, 0o755)
            rig.connect_to_hub()
            yield rig
        finally:
            machine.cut_power()
            harrier.stop_all()
            shutil.rmtree(scratch)


def test_doctor_finds_every_part_of_the_sandbox_on_cgroup_v2(host):
    assert host.run("grep cgroup /proc/mounts | cut -d' ' -f3") == "cgroup2\n"
    report = host.run("harrier doctor")
    assert "cgroups: v2" in report and "could open no other device" in report, report
    assert "each job has its own ports" in report and "zz-harrier" not in report, report
    # The trial of a private network has left the host's /tmp, which is a shared mount here, as it was.
    assert host.run("grep -c ' /tmp' /proc/mounts") == "1\n"


def test_a_job_and_its_logins_stay_behind_the_device_filter(host):
    logins = ["sudo", "sudo -i", "sudo su -c", "sudo su - -c", "sudo runuser -l root -c"]
    quoted = {login: "'" if login.endswith("-c") else "" for login in logins}
    log = host.finish(
        host.start(
            "limited",
            '/srv/where step; echo "found lease: $HARRIER_DEVICES"\n'
            + "".join(f'{login} {quote}/srv/where "{login}"{quote}\n' for login, quote in quoted.items())
            + "sudo -i sh -c 'setsid sleep 7654 >/dev/null 2>&1 &'",
            {"uses": "acme/node@v1"},
        )
    )
    found = findings(log)
    assert "hidden from this job (BPF)" in log and found["node"] == "42"
    scope = r"0::/system.slice/harrier-worker-\w+.scope/harrier-job-[\w-]+"
    assert re.fullmatch(f"{scope} {found['lease']}", found["step"])
    assert {login: found[login] for login in logins} == dict.fromkeys(logins, found["step"])
    assert host.run("pgrep -xf 'sleep 7654' || true") == ""
    # The operator's own logins are as they were.
    assert "/session-" in host.run("systemd-run --quiet --pipe sudo -i cat /proc/self/cgroup")


def test_the_limits_bind_a_job_and_its_logins(host):
    spin = """group=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
        used() { sed -n 's/usage_usec //p' $group/cpu.stat; }
        start=${EPOCHREALTIME/./} before=$(used)
        for n in 1 2; do timeout 5 sh -c 'while :; do :; done' & done; wait
        echo "found percent: $((100 * ($(used) - before) / (${EPOCHREALTIME/./} - start)))"
        echo "found throttled: $(sed -n 's/nr_throttled //p' $group/cpu.stat)"
        echo "found quota: $(cat $group/cpu.max)"
    """
    log = host.finish(host.start("limited", "/srv/greed step", "sudo -i /srv/greed login", spin))
    found = findings(log)
    assert (found["step"], found["login"]) == (BOUND, BOUND)
    assert f"ran out of memory: this runner allows it {MEMORY >> 20} MiB" in log
    assert f"this runner allows it {PROCESSES} at once" in log
    assert found["quota"] == f"{CPUS * 100000:.0f} 100000"
    assert int(found["throttled"]) > 0 and int(found["percent"]) <= CPUS * 100 + 5


def test_sudo_installs_a_service_and_does_not_stop_the_host(host):
    package = "/srv/greeter"
    control = "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: A <a@b.invalid>\nDescription: A service\n"
    host.write(f"{package}/DEBIAN/control", control)
    host.write(f"{package}/DEBIAN/postinst", "#!/bin/sh\nsystemctl start greeter\n", 0o755)
    host.write(f"{package}/usr/lib/systemd/system/greeter.service", "[Service]\nExecStart=sleep infinity\n")
    host.run(f"dpkg-deb --build {package}")
    stops = ["poweroff", "/sbin/reboot", "shutdown -h now", "halt -p", "systemctl reboot", "systemctl -i poweroff"]
    log = host.finish(
        host.start(
            "open",
            f"""sudo apt-get install -qy {package}.deb
            echo "found service: $(systemctl is-active greeter)"; sudo systemctl stop greeter; sudo -nv""",
            "".join(f"sudo {stop} && exit 1\n" for stop in stops) + "true",
        )
    )
    assert findings(log)["service"] == "active" and log.count("is not allowed to execute") == len(stops)
    assert host.run("systemctl is-system-running") == "running\n"


def test_neighbours_have_the_same_paths_and_ports_and_outlive_restarts(host):
    script = """echo "found path: $PWD"; echo "found user: $(id -un)"
        echo $RUNNER_NAME > /tmp/index.html; busybox httpd -p 29500 -h /tmp
        cat /etc/harrier/pat || echo waiting-$((6 * 7))
        until [ -e /srv/meeting/go ]; do sleep 2; done
        test "$(curl -s localhost:29500)" = $RUNNER_NAME
        echo "found containers: [$(DOCKER_HOST=unix:///run/docker.sock docker create IMAGE sh |
          xargs docker inspect -f '{{index .Config.Labels "harrier.runner"}}')]"
        test /run/docker.sock -ef $RUNNER_TEMP/../_docker.sock
    """.replace(
        "IMAGE", IMAGE
    )
    jobs = [host.start("open", script) for _ in range(2)]
    for job in jobs:
        host.wait_for_output(job, "waiting-42")
    statuses = host.run(
        """for scope in /sys/fs/cgroup/system.slice/harrier-worker-*.scope; do for pid in $(cat $scope/cgroup.procs); do
          grep -E '^(Name|Uid|CapEff|NoNewPrivs)' /proc/$pid/status | xargs; done; done"""
    )
    # For each job, a worker with no rights beside a supervisor that is root.
    assert len(re.findall(r"Uid: [1-9].* CapEff: 0+ NoNewPrivs: 1", statuses)) == 2, statuses
    assert len(re.findall(r"Name: (?!harrier-keeper)\S+ Uid: 0 0 0 0 \S+ \S+ NoNewPrivs: 0", statuses)) == 2, statuses

    identities = "systemctl show -P MainPID harrier; stat -c %i /run/docker.sock"
    before = host.run(identities).split()
    host.run("systemctl restart harrier; systemctl restart docker.socket docker")
    assert not set(host.run(identities).split()) & set(before)
    host.run("touch /srv/meeting/go")
    first, second = (findings(host.finish(job)) for job in jobs)
    assert first["path"] == second["path"] and first["path"].startswith("/home/runner/work/")
    assert first["user"] != second["user"]
    # Only the proxy labels a container, and only one with a label is removed.
    assert "open-" in first["containers"] and host.run("docker ps -aq") == ""


def test_the_limits_bind_a_job_container(host):
    steps = ["/srv/greed container; echo found quota: $(cat /sys/fs/cgroup/cpu.max)"]
    container = {"image": IMAGE, "volumes": ["/srv/greed:/srv/greed"]}
    found = findings(host.finish(host.start("limited", *steps, container=container)))
    assert (found["container"], found["quota"]) == (BOUND, f"{CPUS * 100000:.0f} 100000")


def test_the_limits_bind_builds(host):
    script = f"""mkdir classic buildkit classic-action buildkit-action
        for kind in *; do
          cp /srv/greed $kind; echo 'runs: {{using: docker, image: Dockerfile}}' > $kind/action.yml
          case $kind in buildkit*) mount=--mount=type=tmpfs,target=/mnt ;; *) mount= ;; esac
          printf 'FROM {IMAGE}\\nCOPY greed /\\nRUN %s /greed %s\\nCMD ["true"]' "$mount" $kind > $kind/Dockerfile
        done
        DOCKER_BUILDKIT=0 docker build classic
        docker build --progress plain buildkit
        echo "found quota: $(cat /sys/fs/cgroup/harrier_builds_*/cpu.max)"
    """
    log = host.finish(host.start("limited", script, {"uses": "./classic-action"}, {"uses": "./buildkit-action"}))
    kinds = ["classic", "buildkit", "classic-action", "buildkit-action"]
    assert findings(log) == {**dict.fromkeys(kinds, BOUND), "quota": f"{CPUS * 100000:.0f} 100000"}

    # The runner's next job finds the layers.
    log = host.finish(host.start("limited", "docker build --progress plain buildkit"))
    assert "CACHED" in log and findings(log) == {}
    left = "systemctl list-units -q --all 'harrier_*'; ls /sys/fs/cgroup | grep harrier || true"
    wait_for(lambda: host.run(left) == "", "the end of the builds' cgroup")


def test_containerds_store_has_an_image_that_the_registry_refuses(host):
    host.configure_docker(features={"containerd-snapshotter": True})
    assert "io.containerd.snapshotter" in host.run("docker info -f '{{.DriverStatus}}'")
    log = host.finish(host.start("open", "true", container=IMAGE), expect=1)
    assert f"{REGISTRY}/busybox:latest is on this machine" in log and 'pull = "missing"' in log, log
    assert findings(host.finish(host.start("limited", "echo found image: $((6 * 7))", container=IMAGE))) == {
        "image": "42"
    }


def test_the_operator_powers_the_host_off_and_the_job_is_told(host):
    job = host.start("open", "echo begun-$((6 * 7)); sleep 900")
    host.wait_for_output(job, "begun-42")
    host.run("systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1 sudo poweroff")
    assert "shutdown signal" in host.finish(job, expect=1)
    assert host.machine.qemu.process.wait(SLOW_PATIENCE) == 0
