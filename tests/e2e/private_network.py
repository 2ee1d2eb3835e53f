"""A network of the test's own, for servers that listen on every address."""

import contextlib
import ctypes
import os
import socket
import subprocess

import pytest

from docker_rig import enter_network

CLONE_NEWNET, CLONE_NEWUTS = 0x40000000, 0x04000000


@contextlib.contextmanager
def own_network():
    with open("/proc/thread-self/ns/net") as network, open("/proc/thread-self/ns/uts") as names:
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | CLONE_NEWUTS) != 0:
            raise OSError(ctypes.get_errno(), "unshare")
        try:
            socket.sethostname("localhost")
            # With 127.0.0.1 alone, getaddrinfo believes that there is no IPv4.
            subprocess.run("ip link set lo up && ip addr add 127.0.0.2/8 dev lo", shell=True, check=True)
            yield
        finally:
            enter_network(network)
            enter_network(names)


@pytest.fixture
def private_network():
    """The test and all that it starts are in it, on a host named localhost. Name it ahead of `hub`."""
    if os.geteuid() != 0:
        pytest.skip("needs root, for a network namespace")
    with own_network():
        yield


def connect_neighbour(pid):
    """This host becomes 192.0.2.1, and that process's network 192.0.2.2. Returns the prefix of a command there."""
    inside = f"nsenter -n -t {pid}"
    script = f"""ip link add lan type veth peer lan netns {pid}; ip addr add 192.0.2.1/24 dev lan
        ip link set lan up; {inside} ip addr add 192.0.2.2/24 dev lan; {inside} ip link set lan up"""
    subprocess.run(["sh", "-ec", script], check=True)
    return inside
