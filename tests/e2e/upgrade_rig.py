"""A host in mid-work, as any release can bring it about, and the samples of it that a release has left."""

import contextlib
import fcntl
import json
import os
import socket
import struct
import threading
from pathlib import Path

from fake_hardware import FakeHost
from support import BINARY, PATIENCE, ROOT, wait_for

SAMPLES = ROOT / "tests/upgrade/bb6a4ec"
LOCKS = "host/run/lock/harrier"
RUNNER = "state/runners/old-gpu-1"
LEGACY_RUNNER = "legacy-protocol"
BOOT = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
CACHE_ENTRY = {"key": "npm-1", "version": "v"}
BUSY_DEVICES = {"gpu0": "quarantined", "gpu1": "drained", "gpu2": "leased", "gpu3": "free"}
# Below the scratch folder.
FORMATS = [
    "state/drained.json",
    "state/runners/*/registration.json",
    "state/runners/*/session.json",
    "state/runners/*/job.json",
    "state/on-demand/*/runner.json",
    "state/on-demand/*/registration.json",
    "state/on-demand/*/session.json",
    "state/on-demand/*/job.json",
    "state/scale-sets/*/scale-set.json",
    "state/devices/*.json",
    "state/remains/*.json",
    f"{LOCKS}/gpu-*",
    "hub-state/hub/identity.json",
    "hub-state/hub/counters.json",
    "hub-state/hub/runners/*.json",
]


@contextlib.contextmanager
def using(harrier, binary):
    """Meanwhile the driver starts another build."""
    own = harrier.command
    harrier.command = lambda arguments: [str(binary), *own(arguments)[1:]]
    try:
        yield
    finally:
        del harrier.command


def add_host(harrier):
    harrier.environment["HARRIER_HOST_NAME"] = "old"
    gpus = FakeHost(harrier).add_nvidia(4)
    (harrier.scratch / "nvml.so").symlink_to(BINARY.parent / "libfake_nvml.so")
    return gpus


def sample(name, scratch, hub=None):
    """Its text, as if it had been written here."""
    text = (SAMPLES / name).read_text().replace("@SCRATCH@", str(scratch)).replace("@BOOT@", BOOT)
    return text.replace("@PORT@", hub.url.rpartition(":")[2]) if hub else text


def write_config(harrier, hub):
    return harrier.write("harrier.toml", sample("harrier.toml", harrier.scratch, hub), harrier.scratch)


def devices_of(harrier):
    return {device["name"]: device["state"] for device in harrier.status()["devices"]}


def states_of(harrier):
    return {runner["pool"]: runner["state"] for runner in harrier.runners()}


def lock_device(file, kind=fcntl.F_WRLCK):
    """With the kind of lock that bb6a4ec takes."""
    fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, os.SEEK_SET, 0, 0, 0))


class BusyHost:
    """gpu0 is in quarantine, gpu1 and a pool are drained, and a standing and an on-demand runner each have a job."""

    def __init__(self, harrier, hub, gpus, meeting):
        self.config = write_config(harrier, hub)
        self.daemon = harrier.start("serve", "--config", self.config)
        harrier.wait_for_states("idle", "idle")
        harrier.wait_for_pools("idle")
        gpus.write("nvml/0", xids="")
        (gpus.nvml / "0/xids").chmod(0o666)
        assert harrier.submit(hub, f"echo 79 >> {gpus.nvml}/0/xids; exit 1", "big").wait() == 1
        wait_for(lambda: devices_of(harrier)["gpu0"] == "quarantined", "the quarantine")
        harrier.call("drain", "--pool", "spare")
        for name in "gpu1", "gpu3":
            harrier.call("drain", "--device", name)
        # It prints numbered lines for as long as it runs, and notes how far it is.
        script = f"""echo "has $HARRIER_DEVICES."
            for ((n = 1; ; n++)); do
              echo line-$n; echo $n >> {meeting}/$POOL
              if [ -e {meeting}/go-$POOL ]; then break; fi
              sleep 0.1
            done"""
        self.runs = {
            pool: harrier.start("run", harrier.job_workflow(script, label, env={"POOL": pool}), *hub.run_flags)
            for pool, label in (("gpu", "big"), ("cpu", "small"))
        }
        for run in self.runs.values():
            run.wait_for_output("line-1")
        harrier.call("resume", "--device", "gpu3")
        wait_for(lambda: devices_of(harrier) == BUSY_DEVICES, "the devices to settle")


def strand_legacy_job(harrier, meeting):
    """A job of the legacy protocol whose daemon has stopped. Gives the hub, the run and the runner's folder."""
    hub = harrier.start_hub("--legacy")
    harrier.register(hub, "--name", "legacy")
    daemon = harrier.start("serve")
    run = harrier.submit(hub, f"echo line-$((0 + 1)); until [ -e {meeting}/go ]; do sleep 0.1; done")
    run.wait_for_output("line-1")
    daemon.stop()
    return hub, run, harrier.state / "runners/legacy"


@contextlib.contextmanager
def short_path(path):
    """A socket's address holds only 107 bytes."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


class Line:
    """One end of a Unix socket that carries a message to a line."""

    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        self.connection = connection
        self.reader = connection.makefile("r")

    @classmethod
    def to(cls, path):
        connection = socket.socket(socket.AF_UNIX)
        with short_path(path) as address:
            connection.connect(address)
        return cls(connection)

    def send(self, text):
        self.connection.sendall(text.encode() + b"\n")

    def receive(self):
        return self.reader.readline().removesuffix("\n")

    def close(self):
        self.reader.close()
        self.connection.close()


class Listener:
    """Takes the place of whatever listened at the path."""

    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        with short_path(path) as address:
            self.socket.bind(address)
        self.socket.listen()

    def accept(self):
        return Line(self.socket.accept()[0])


def through_control_socket(harrier, arguments, answer):
    """Runs a command whose daemon is `answer`, from a request to a reply. Gives the request and the output."""
    folder = harrier.scratch / "elsewhere"
    listener = Listener(folder / "control.sock")
    requests = []

    def serve():
        line = listener.accept()
        requests.append(line.receive())
        line.send(answer(requests[0]))
        line.close()

    server = threading.Thread(target=serve, daemon=True)
    server.start()
    done = harrier.call(*arguments, "--state-dir", folder, expect=None)
    assert requests, done.stderr
    return requests[0], done


def ask_daemon(harrier, request):
    line = Line.to(harrier.state / "control.sock")
    line.send(request)
    return line.receive()


def read_json(path):
    return json.loads(Path(path).read_text())
