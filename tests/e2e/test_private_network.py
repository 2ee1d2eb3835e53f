"""With isolation.private_network, a job has its own ports, and still reaches all that the host does."""

import shutil
import subprocess
import sys

import pytest

from host_rig import OwnHost, said
from private_network import connect_neighbour
from support import PATIENCE, Background, needs_root, wait_for

pytestmark = [
    needs_root,
    pytest.mark.skipif(not shutil.which("slirp4netns"), reason="needs slirp4netns, which ./dev test installs"),
]
PRIVATE = "[isolation]\nprivate_network = true"
# usage: peer serve|ask tcp|udp ADDRESS PORT [ANSWER]
PEER = """
import socket, sys
role, kind, address, port, *answer = sys.argv[1:]
family = socket.AF_INET6 if ":" in address else socket.AF_INET
with socket.socket(family, socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM) as own:
    if role == "ask":
        own.settimeout(10)
        own.connect((address, int(port)))
        own.send(b"?")
        print(own.recv(100).decode())
        sys.exit()
    own.bind((address, int(port)))
    kind == "tcp" and own.listen()
    print("listening", flush=True)
    while kind == "udp":
        own.sendto(answer[0].encode(), own.recvfrom(100)[1])
    while client := own.accept()[0]:
        client.recv(1)
        client.send(answer[0].encode())
"""


@pytest.fixture
def peer(harrier, scratch):
    return f"{sys.executable} {harrier.write('peer.py', PEER, scratch)}"


def serve(harrier, peer, words, prefix=""):
    server = Background(f"{prefix} {peer} serve {words}".split(), harrier.scratch / f"peer-{len(harrier.started)}.log")
    harrier.started.append(server)
    server.wait_for_output("listening")
    return server


@pytest.fixture
def neighbour(harrier, private_network, peer):
    server = serve(harrier, peer, "tcp 0.0.0.0 80 neighbour", "unshare -n")
    serve(harrier, peer, "udp 192.0.2.2 53 names", connect_neighbour(server.pid))


def test_two_jobs_have_one_port_and_reach_the_host_and_beyond(harrier, neighbour, hub, peer, meeting):
    for words in "tcp 127.0.0.1 5432 database", "udp 127.0.0.53 53 resolver", "tcp :: 80 web":
        serve(harrier, peer, words)
    questions = {
        "tcp 127.0.0.1 29500": "job-{}",
        "tcp 192.0.2.1 29500": "job-{}",
        "tcp 127.0.0.1 5432": "database",
        "udp 127.0.0.53 53": "resolver",
        "tcp 192.0.2.1 80": "web",
        "tcp ::1 80": "web",
        "tcp 192.0.2.2 80": "neighbour",
        "udp 192.0.2.2 53": "names",
    }
    script = f"""{peer} serve tcp 0.0.0.0 29500 job-$JOB > log 2>&1 &
        until grep -q listening log; do sleep 0.05; done; meet listening
        echo answers={" ".join(f"$({peer} ask {question})" for question in questions)}; meet asked"""
    outputs = OwnHost(harrier, hub, PRIVATE).run_two_at_once(script, meeting)
    for number, output in enumerate(outputs, 1):
        assert said(output, "answers").split() == [answer.format(number) for answer in questions.values()]
    wait_for(lambda: subprocess.run(["pgrep", "--ns", str(hub.process.pid), "--nslist=net", "slirp"]).returncode == 1)


def test_a_server_of_the_hosts_comes_and_goes_during_a_job(harrier, private_network, hub, peer):
    ask = f"{peer} ask tcp 127.0.0.1 9000 2> /dev/null"
    job = OwnHost(harrier, hub, PRIVATE, runners=1).start(
        f"""! {ask}; echo closed-$((6 * 7)); until {ask}; do sleep 0.1; done
        until timeout 1 {peer} serve tcp 127.0.0.1 9000 own 2> /dev/null | grep listening; do sleep 0.1; done"""
    )
    job.wait_for_output("closed-42")
    server = serve(harrier, peer, "tcp 127.0.0.1 9000 late-answer")
    job.wait_for_output("late-answer")
    server.stop()
    OwnHost.finish(job)


def test_the_host_keeps_its_mounts(harrier, neighbour, hub):
    """The daemon tries a network itself, outside any job's view, as `doctor` does."""
    nested = "mount -t tmpfs none /mnt; mkdir /mnt/data; mount -t tmpfs none /mnt/data; touch /mnt/data/set"
    host = OwnHost(harrier, hub, PRIVATE, runners=1, prepare=nested)
    host.run("true")
    assert host.as_root("ls /mnt/data") == "set\n"


def test_without_slirp4netns_the_pool_is_withdrawn(harrier, neighbour, hub):
    OwnHost(harrier, hub, PRIVATE, runners=1, prepare=f"mount --bind /dev/null {shutil.which('slirp4netns')}")
    (runner,) = harrier.wait_for_states("withdrawn")
    assert "slirp4netns is not installed" in runner["reason"]


def test_a_tmp_that_is_a_shared_mount_is_left_alone(harrier, neighbour):
    """As systemd mounts it on Debian 13. slirp4netns mounts its own sandbox on /tmp."""
    script = """mount --rbind /tmp /tmp; mount --make-shared /tmp
        before=$(cat /proc/self/mounts); "$@"; test "$(cat /proc/self/mounts)" = "$before" """
    command = harrier.command(["run", harrier.job_workflow("echo ran-$((6 * 7))"), "--config", harrier.config(PRIVATE)])
    done = subprocess.run(
        ["timeout", str(PATIENCE), "unshare", "--mount", "sh", "-ec", script, "sh", *command],
        cwd=harrier.repository,
        env=harrier.environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "ran-42" in done.stdout, done.stdout + done.stderr
