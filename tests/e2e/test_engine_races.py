"""Clean-up while the Docker engine is slow at just the wrong moment."""

import contextlib
import os
import signal
import socket
import socketserver
import threading
import time

import pytest

from support import PATIENCE, wait_for


def pump(source, target, before=lambda data: None):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            before(data)
            target.sendall(data)


class SlowEngine(socketserver.ThreadingUnixStreamServer):
    """Passes all on to the engine, but shows `before` each piece of a request first."""

    daemon_threads = True

    def __init__(self, path, engine):
        super().__init__(str(path), None)
        self.engine = engine
        self.before = lambda data: None

    def finish_request(self, client, address):
        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(str(self.engine.socket))
            threading.Thread(target=pump, args=[client, engine, lambda data: self.before(data)], daemon=True).start()
            pump(engine, client)


@pytest.fixture
def slow_engine(harrier, docker, scratch):
    with SlowEngine(scratch / "slow.sock", docker) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        harrier.environment["DOCKER_HOST"] = f"unix://{scratch}/slow.sock"
        yield server
        harrier.stop_all()
        server.shutdown()


def test_a_container_that_is_being_created_as_the_job_ends_is_removed(harrier, docker, slow_engine, meeting):
    def delay_creation(data):
        if b"/containers/create" in data:
            (meeting / "asked").touch()
            time.sleep(2)

    slow_engine.before = delay_creation
    output = harrier.run_steps(
        f"- run: docker create {docker.busybox} &>/dev/null & until [ -e {meeting}/asked ]; do sleep 0.05; done"
    )
    assert "were left behind" in output and docker.containers() == []


def test_a_job_that_is_lost_during_anothers_sweep_is_swept_too(harrier, docker, slow_engine, hub):
    daemon = harrier.start("serve", "--config", harrier.config('[[pool]]\nname = "a"\nrunners = 2', hub))
    script = f"docker run -d {docker.busybox} sleep 600; echo begun-$((6 * 7)); sleep 600"
    for run in [harrier.submit(hub, script) for _ in range(2)]:
        run.wait_for_output("begun-42")
    first, second = (runner["job"]["worker_pid"] for runner in harrier.runners())
    first_is_ending, second_has_begun = threading.Event(), threading.Event()

    def interleave(data):
        if b"/volumes?" in data and not first_is_ending.is_set():
            first_is_ending.set()
            second_has_begun.wait(PATIENCE)
        elif b"/version" in data and first_is_ending.is_set():
            second_has_begun.set()
            daemon.wait_for_output("of lost jobs")

    slow_engine.before = interleave
    os.kill(first, signal.SIGKILL)
    assert first_is_ending.wait(PATIENCE) and len(docker.containers()) == 1
    os.kill(second, signal.SIGKILL)
    wait_for(lambda: docker.containers() == [], "the second sweep")
