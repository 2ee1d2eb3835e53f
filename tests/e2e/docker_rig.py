"""Real container engines and registries, which the tests start themselves.

A test asks for `docker` or `podman`. Each pytest process has engines
of its own, in namespaces of their own, and never touches the machine's. For the length of a test, the test itself and
all that it starts are in the engine's network namespace, so name the fixture ahead of `hub` or `github`.
"""

import contextlib
import ctypes
import functools
import http.client
import http.server
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

import docker_images
from support import CACHE, PATIENCE, remove_cgroups, wait_for

REGISTRY = "127.0.0.1:5000"
# The same images, behind a login.
PRIVATE_REGISTRY = "127.0.0.1:5001"
# Docker listens there too, for a client with the files of `Engine.keys`.
TLS_HOST = "tcp://127.0.0.1:2376"
USERNAME, PASSWORD = "robot", "registry-password-1"
PASSWORD_HASH = "$2b$04$B0YH0.2D06euOragevwzyuVVPNSDAfi4PZ.MNhsJx5sVjHoSq2VIi"
REGISTRY_PROGRAM = CACHE / "unpacked/usr/bin/docker-registry"

# The engine sees the machine's files, but what it would change outside its folder is covered over.
SANDBOX = """
ip link set lo up
for place in /run /etc/docker /var/lib/containers /var/lib/cni; do
  if [ -d $place ]; then mount -t tmpfs none $place; fi
done
if [ -n "$CGROUP" ]; then mount -t cgroup2 none /sys/fs/cgroup; mount -t tmpfs none /dev/shm; fi
echo 1000000 > maxkeys && mount --bind maxkeys /proc/sys/kernel/keys/root_maxkeys
"$REGISTRY_PROGRAM" serve open.json > registry.log 2>&1 &
"$REGISTRY_PROGRAM" serve private.json > private-registry.log 2>&1 &
# An engine that a test kills starts again, as under systemd.
until "$@"; do
  if [ $? = 137 ]; then
    touch killed
  else
    # Docker 20.10 cannot start on the record of a network that it was killed in the middle of.
    rm killed data/network/files/local-kv.db
    for bridge in $(ip -brief link show type bridge | grep -o '^br-[0-9a-f]*'); do ip link delete $bridge; done
  fi
  sleep 1
done
"""


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("docker", timeout=PATIENCE)
        self.path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(PATIENCE)
        self.sock.connect(str(self.path))


def enter_network(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Engine:
    """`socket` is its socket and `host` the value for DOCKER_HOST. `debian` and `busybox` name images."""

    def __init__(self, kind):
        self.kind = kind
        self.folder = Path(tempfile.mkdtemp(prefix="harrier-rig-")).resolve()
        self.folder.chmod(0o755)
        self.socket = self.folder / "engine.sock"
        self.host = f"unix://{self.socket}"
        # What a test mounts in here later reaches the engine too.
        self.mounts = self.folder / "mounts"
        self.mounts.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "--make-shared", "none", self.mounts], check=True)
        self.write_registry_files()
        environment = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin:" + os.environ["PATH"],
            "HOME": str(self.folder),
            "REGISTRY_PROGRAM": str(REGISTRY_PROGRAM),
        }
        command = self.docker_command() if kind == "docker" else self.podman_command(environment)
        # crun refuses a host that has both versions of cgroups, so Podman sees a second-version one of its own alone.
        in_cgroup = ["sh", "-ec", 'mkdir "$CGROUP"; echo $$ > "$CGROUP/cgroup.procs"; exec unshare --cgroup "$@"', "sh"]
        with (self.folder / "engine.log").open("wb") as log:
            # All of it ends with the first process of its PID namespace, and that with pytest.
            self.process = subprocess.Popen(
                [
                    "setpriv",
                    "--pdeathsig",
                    "KILL",
                    *(in_cgroup if kind == "podman" else ["unshare"]),
                    "--net",
                    "--mount",
                    "--propagation",
                    "slave",
                    "--pid",
                    "--fork",
                    "--mount-proc",
                    "--kill-child",
                    "sh",
                    "-ec",
                    SANDBOX,
                    "sh",
                    *map(str, command),
                ],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def write_registry_files(self):
        (self.folder / "htpasswd").write_text(f"{USERNAME}:{PASSWORD_HASH}\n")
        common = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(self.folder / "registry")}}}
        login = {"htpasswd": {"realm": "rig", "path": str(self.folder / "htpasswd")}}
        (self.folder / "open.json").write_text(json.dumps({**common, "http": {"addr": REGISTRY}}))
        (self.folder / "private.json").write_text(
            json.dumps({**common, "http": {"addr": PRIVATE_REGISTRY}, "auth": login})
        )

    def write_keys(self):
        """One certificate serves as the authority's, the engine's and the client's. Only root can read it."""
        self.keys = self.folder / "keys"
        self.keys.mkdir(0o700)
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=rig"
        command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
        subprocess.run(command.split(), cwd=self.keys, check=True, capture_output=True)
        shutil.copy(self.keys / "cert.pem", self.keys / "ca.pem")

    def docker_command(self):
        (self.folder / "daemon.json").write_text("{}")
        self.write_keys()
        return [
            "dockerd",
            f"--host={TLS_HOST}",
            "--tlsverify",
            *(f"--tls{flag}={self.keys}/{name}.pem" for flag, name in [("cacert", "ca"), ("cert",) * 2, ("key",) * 2]),
            "--config-file",
            self.folder / "daemon.json",
            "--host",
            self.host,
            "--data-root",
            self.folder / "data",
            "--exec-opt",
            "native.cgroupdriver=cgroupfs",
            "--cgroup-parent",
            "/" + self.folder.name,
        ]

    def podman_command(self, environment):
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        environment["CGROUP"] = next(mount[1] for mount in mounts if mount[2] == "cgroup2") + "/" + self.folder.name
        environment["CONTAINERS_CONF"] = str(self.folder / "containers.conf")
        environment["CONTAINERS_REGISTRIES_CONF"] = str(self.folder / "registries.conf")
        (self.folder / "containers.conf").write_text(
            '[containers]\ncgroups = "disabled"\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
            'log_driver = "k8s-file"\n[network]\nnetwork_backend = "netavark"\n'
            f'network_config_dir = "{self.folder}/networks"\n'
            '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\nruntime = "crun"\n'
        )
        (self.folder / "registries.conf").write_text(
            "".join(f'[[registry]]\nlocation = "{name}"\ninsecure = true\n' for name in (REGISTRY, PRIVATE_REGISTRY))
        )
        return ["podman", "--root", self.folder / "data", "system", "service", "--time", "0", self.host]

    def wait_until_ready(self):
        def answers():
            assert self.process.poll() is None, (self.folder / "engine.log").read_text()
            with contextlib.suppress(OSError):
                self.api("GET", "/version")
                return True

        wait_for(answers, self.kind)

    def stop(self):
        with contextlib.suppress(OSError, AssertionError):
            self.remove_everything()
        for first in Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split():
            os.kill(int(first), 9)
        self.process.wait(PATIENCE)
        remove_cgroups(self.folder.name)
        subprocess.run(["umount", "--lazy", self.mounts], check=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextlib.contextmanager
    def network(self):
        """Moves this thread, and so whatever it starts, into the engine's network namespace."""
        with open("/proc/thread-self/ns/net") as own, open(f"/proc/{self.process.pid}/ns/net") as engines:
            enter_network(engines)
            try:
                yield
            finally:
                enter_network(own)

    def api(self, method, path, body=None):
        """The reply to one call of the Engine API, parsed if it is JSON."""
        with contextlib.closing(UnixConnection(self.socket)) as connection:
            connection.request(
                method,
                "/v1.41" + path if self.kind == "podman" else path,
                body and json.dumps(body),
                {"Content-Type": "application/json"},
            )
            reply = connection.getresponse()
            text = reply.read().decode(errors="replace")
        assert reply.status < 400, text
        try:
            return json.loads(text)
        except ValueError:
            return text

    def containers(self):
        return self.api("GET", "/containers/json?all=1")

    def networks(self):
        """Apart from the engine's own."""
        return [
            network
            for network in self.api("GET", "/networks")
            if network["Name"] not in ("bridge", "host", "none", "podman")
        ]

    def volumes(self):
        return self.api("GET", "/volumes")["Volumes"] or []

    def remove_everything(self):
        for container in self.containers():
            with contextlib.suppress(AssertionError):
                self.api("POST", f"/containers/{container['Id']}/kill")
            self.api("DELETE", f"/containers/{container['Id']}?force=1&v=1")
        for network in self.networks():
            self.api("DELETE", f"/networks/{network['Id']}")
        for volume in self.volumes():
            self.api("DELETE", f"/volumes/{volume['Name']}")

    def push(self, name, layers, **config):
        """Puts an image into the registry, and not into the engine; see docker_images."""

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", 5000)) == 0

        with self.network():
            wait_for(listens, "the registry")
            return docker_images.push(REGISTRY, name, layers, **config)

    @contextlib.contextmanager
    def open_to_all(self):
        self.socket.chmod(0o666)
        try:
            yield
        finally:
            self.socket.chmod(0o660)

    @contextlib.contextmanager
    def registry_that_stalls_once(self):
        """The address of the registry behind a server that never finishes its first answer with a layer."""
        stalled, over = threading.Event(), threading.Event()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                upstream = http.client.HTTPConnection(REGISTRY)
                upstream.request(
                    self.command, self.path, headers={"Accept": ", ".join(self.headers.get_all("Accept", []))}
                )
                reply = upstream.getresponse()
                body = reply.read()
                self.send_response(reply.status)
                for header in reply.getheaders():
                    self.send_header(*header)
                self.end_headers()
                if 50_000 < len(body) < 200_000 and not stalled.is_set():
                    stalled.set()
                    over.wait()
                else:
                    self.wfile.write(body)

            do_HEAD = do_GET

        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"127.0.0.1:{server.server_port}"
            finally:
                over.set()
                server.shutdown()

    def pull(self, image):
        assert '"error"' not in str(self.api("POST", f"/images/create?fromImage={image}"))
        return image

    @functools.cached_property
    def debian(self):
        """With bash, busybox, git and libstdc++."""
        return self.pull(self.push("debian", [docker_images.debian_layer()]))

    @functools.cached_property
    def busybox(self):
        """One static program and no C library; much quicker to set up."""
        return self.pull(self.push("busybox", [docker_images.busybox_layer()]))


def run_engine(kind, program):
    if os.geteuid() != 0:
        pytest.skip(f"needs root, to start {kind}")
    if not (shutil.which(program) and shutil.which("mmdebstrap") and REGISTRY_PROGRAM.exists()):
        pytest.skip(f"needs {program}, mmdebstrap and a registry, which ./dev test installs")
    # Now, while Debian's packages are still in reach.
    docker_images.debian_layer()
    engine = Engine(kind)
    try:
        engine.wait_until_ready()
        yield engine
    finally:
        engine.stop()


def lend(engine, harrier):
    harrier.environment.update(DOCKER_HOST=engine.host, DOCKER_CONFIG=str(harrier.scratch / "docker-config"))
    with engine.network():
        yield engine
        harrier.stop_all()
    engine.remove_everything()


@pytest.fixture(scope="session")
def docker_engine():
    yield from run_engine("docker", "dockerd")


@pytest.fixture(scope="session")
def podman_engine():
    yield from run_engine("podman", "podman")


@pytest.fixture
def docker(docker_engine, harrier):
    """A Docker engine with no containers, which `harrier` finds through DOCKER_HOST."""
    yield from lend(docker_engine, harrier)


@pytest.fixture
def podman(podman_engine, harrier):
    """As `docker`."""
    yield from lend(podman_engine, harrier)
