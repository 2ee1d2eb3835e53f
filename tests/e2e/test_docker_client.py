"""What Docker's client does for the official runner: finding the engine, contexts, proxies and options."""

import contextlib
import json
import socket
import socketserver
import subprocess
import threading

from docker_rig import TLS_HOST
from support import assert_in_order, needs_root, once

pytestmark = needs_root


def copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def relay_to(engine, server_class, address):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as upstream:
                upstream.connect(str(engine.socket))
                threading.Thread(target=copy, args=[self.request, upstream], daemon=True).start()
                copy(upstream, self.request)

    with server_class(address, Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_an_engine_on_tcp_with_tls_serves_a_job_that_has_no_key(harrier, docker):
    hub = harrier.start_hub()
    harrier.register(hub)
    variables = {"DOCKER_HOST": TLS_HOST, "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": str(docker.keys)}
    harrier.start("serve", env=variables)
    script = f"""test ! -r {docker.keys}/key.pem; docker create {docker.busybox}
        head -c 3000000 /dev/zero | docker run --rm -i {docker.busybox} wc -c"""
    job = harrier.submit(hub, script)
    assert job.wait() == 0 and "\n3000000\n" in job.output() and docker.containers() == []
    output = harrier.run_steps(
        f"- uses: docker://{docker.busybox}", env={**variables, "DOCKER_CERT_PATH": str(harrier.scratch)}, expect=1
    )
    assert f"The Docker engine at {TLS_HOST} cannot be used (TLS fails: certificate verify failed" in output


def test_the_operators_context_and_proxies_hold_and_a_step_can_choose_another_context(harrier, docker):
    with relay_to(docker, socketserver.ThreadingTCPServer, ("127.0.0.1", 0)) as server:
        host = f"tcp://127.0.0.1:{server.server_address[1]}"
        proxies = {host: {"httpsProxy": "http://me:proxy-password@proxy.invalid"}}
        harrier.write("docker-config/config.json", json.dumps({"proxies": proxies}), harrier.scratch)
        del harrier.environment["DOCKER_HOST"]
        for words in f"create far --docker host={host}", "use far":
            subprocess.run(["docker", "context", *words.split()], env=harrier.environment, check=True)
        output = harrier.run_steps(
            f"""
            - run: |
                printf 'FROM {docker.busybox}\\nRUN echo build $https_proxy > /seen\\n' > Dockerfile
                docker run -e https_proxy=own {docker.busybox} sh -c 'echo step $https_proxy ${{HTTPS_PROXY#*@}}'
            - uses: ./
              with:
                args: >
                  sh -c "cat /seen; echo action $HTTPS_PROXY [$0]"
                  last
            - run: docker context create staging --docker host=unix://$RUNNER_TEMP/none.sock; docker context use staging
            - run: docker ps || true
        """
        )
    proxy = "***proxy.invalid"
    assert_in_order(output, "step own proxy.invalid", f"build {proxy}", f"action {proxy} [last]", "Cannot connect")
    assert docker.containers() == []


@once
def test_a_socket_that_is_made_anew_is_covered_again(harrier, docker, meeting):
    path = harrier.scratch / "docker.sock"
    docker.api("POST", "/containers/create", {"Image": docker.busybox})
    script = f"""look() {{ echo "seen $(docker -H unix://{path} ps -aq | wc -l) $1"; }}; look before
        until [ -e {meeting}/restarted ]; do sleep 0.05; done; sleep 0.2; look after"""
    with relay_to(docker, socketserver.ThreadingUnixStreamServer, str(path)):
        run = harrier.start("run", harrier.job_workflow(script), env={"DOCKER_HOST": f"unix://{path}"})
        run.wait_for_output("seen 0 before")
    path.unlink()
    with relay_to(docker, socketserver.ThreadingUnixStreamServer, str(path)):
        (meeting / "restarted").touch()
        assert run.wait() == 0 and "seen 0 after" in run.output() and "Cannot connect" not in run.output()
