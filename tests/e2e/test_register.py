"""`harrier register` and `harrier unregister`, and how the client reaches a server."""

import json
import select
import socket
import stat
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from fake_github import b64, unb64url
from support import wait_for

JOB = 'on: push\njobs:\n  build:\n    runs-on: gpu\n    steps:\n      - run: echo "on $RUNNER_NAME"\n'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def one_line(done):
    [line] = done.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    "flags, scope",
    [
        ([], "acme/kernels"),
        (["--registration-flow", "runner-admin"], "acme"),
        (["--broker-migration"], "Enterprises/big"),
    ],
)
def test_a_runner_registers_runs_a_job_and_is_removed(harrier, flags, scope):
    hub = harrier.start_hub(*flags)
    harrier.register(hub, "--name", "node 1", "--labels", "gpu, LINUX", scope=scope)
    [file] = harrier.state.glob("runners/*/registration.json")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and stat.S_IMODE(file.parent.stat().st_mode) == 0o700
    [runner] = harrier.runners()
    assert runner["state"] == "stopped" and runner["labels"][:2] + runner["labels"][3:] == [
        "self-hosted",
        "Linux",
        "gpu",
    ]

    daemon = harrier.start("serve")
    assert "on node 1" in harrier.call("run", harrier.workflow(JOB), *hub.run_flags).stdout
    assert daemon.stop() == 0
    assert "Removed node 1" in harrier.call("unregister", "--pat", hub.token).stdout
    assert harrier.runners() == [] and not list(harrier.state.glob("work/*"))
    harrier.call("run", harrier.workflow(JOB), *hub.run_flags, expect=1)


@pytest.mark.parametrize("flow", ["pipelines", "runner-admin"])
def test_a_taken_name_needs_replace(harrier, flow):
    hub = harrier.start_hub("--registration-flow", flow)
    harrier.register(hub, "--name", "one", "--state-dir", harrier.scratch / "elsewhere")
    assert "exists already" in one_line(harrier.register(hub, "--name", "one", expect=1))
    harrier.register(hub, "--name", "one", "--replace", "--labels", "gpu", "--no-default-labels")
    assert "registered here already" in one_line(harrier.register(hub, "--name", "ONE", expect=1))
    harrier.start("serve")
    assert harrier.wait_for_states("idle")[0]["labels"] == ["gpu"]


def test_each_runner_has_its_own_key_and_a_files_pools_register_once(harrier):
    hub = harrier.start_hub("--runner-group", "Lab")
    config = harrier.write(
        "harrier.toml",
        f"""
        [github]
        url = "{hub.url}/acme"
        token_file = "{hub.folder}/token"
        ca_file = "{hub.ca_file}"
        [[pool]]
        name = "gpu"
        runners = 2
        runner_group = "lab"
        [[pool]]
        name = "cpu"
    """,
    )
    harrier.call("register", "--config", config, "--pool", "GPU")
    assert harrier.call("register", "--config", config).stdout.count("registered already") == 2
    stored = [json.loads(file.read_text()) for file in harrier.state.glob("runners/*/registration.json")]
    assert len({runner["private_key"] for runner in stored}) == 3
    assert len({runner["group_id"] for runner in stored}) == 2
    harrier.call("unregister", "--config", config, "--pool", "gpu")
    assert [runner["pool"] for runner in harrier.runners()] == ["cpu"]
    assert "Default, Lab" in one_line(harrier.register(hub, "--runnergroup", "none", expect=1))


def test_each_bad_input_gives_one_message_with_its_fix(harrier, hub):
    url = f"{hub.url}/acme"
    trusting = ["--url", url, "--ca-file", hub.ca_file]
    config = harrier.write("bad.toml", '[[pool]]\nname = "gpu"\n  lables = ["a"]\n')
    for flags, code, text in [
        ([*trusting, "--token", "wrong-token-1"], 1, "get a new one under Settings"),
        ([*trusting, "--pat", "wrong-token-1"], 1, "may administer self-hosted runners"),
        ([*trusting, "--token", "wrong-token-1\nX: y"], 1, "copy it again as one line"),
        ([*trusting, "wrong-token-1"], 2, "one argument too many"),
        ([*trusting, "--tokn=wrong-token-1"], 2, "the nearest is --token"),
        (trusting, 2, "a token is needed"),
        (["--url", url, "--token", "wrong-token-1"], 1, "name that CA's file in SSL_CERT_FILE or --ca-file"),
        (
            ["--url", url.replace("127.0.0.1", "other.localhost"), "--ca-file", hub.ca_file, "--token", "t"],
            1,
            "is not trusted",
        ),
        (
            ["--url", f"https://127.0.0.1:{free_port()}/acme", "--token", "wrong-token-1"],
            1,
            "check the URL, the network",
        ),
        (["--url", hub.url, "--token", "t"], 2, "give one such as https://github.com/OWNER/REPO"),
        (["--url", url, "--token", "t", "--ca-file", config], 2, "holds no certificate"),
        (["--url", url, "--token", "t", "--name", "a/b"], 2, "the name 'a/b' is not usable"),
        (["--config", config], 2, "bad.toml:3:3: unknown key 'lables'; the nearest known key is 'labels'"),
    ]:
        message = one_line(harrier.call("register", *flags, expect=code))
        assert text in message and "wrong-token-1" not in message
    assert harrier.runners() == []


def test_a_private_ca_is_found_through_either_variable(harrier, hub):
    folder = harrier.scratch / "authorities"
    folder.mkdir()
    (folder / "any name.crt").write_bytes(b"\xef\xbb\xbf" + hub.ca_file.read_bytes().replace(b"\n", b"\r\n"))
    for variable, value in [("SSL_CERT_FILE", hub.ca_file), ("SSL_CERT_DIR", f"/nowhere:{folder}")]:
        harrier.call(
            "register", "--url", f"{hub.url}/acme", "--token", hub.token, "--name", variable, env={variable: str(value)}
        )


class Proxy(BaseHTTPRequestHandler):
    """Tunnels to the port that is asked for, always on loopback."""

    hosts = set()

    def log_message(self, *arguments):
        pass

    def do_CONNECT(self):
        if self.headers["Proxy-Authorization"] != "Basic " + b64(b"user:pass@word"):
            return self.send_error(407)
        host, port = self.path.split(":")
        self.hosts.add(host.split(".")[0])
        with socket.create_connection(("127.0.0.1", int(port))) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {server: self.connection, self.connection: server}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


def test_everything_goes_through_a_proxy_with_a_password(harrier, github, meeting):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_port}"
        register = ["register", "--url", github.url, "--token", "t"]
        refused = one_line(harrier.call(*register, expect=1, env={"HTTPS_PROXY": f"user:wrong-word@{address}"}))
        assert "through the proxy" in refused and "HTTP 407" in refused and "wrong-word" not in refused
        proxied = {"https_proxy": f"http://user:pass%40word@{address}", "no_proxy": "blobs.github.localhost"}
        harrier.call(*register, env=proxied)
        daemon = harrier.start("serve", env=proxied)
        job = github.add_job(f"echo $HTTPS_PROXY; until [ -e {meeting}/go ]; do sleep 0.05; done")
        wait_for(lambda: github.feed, "the feed")
        (meeting / "go").touch()
        github.wait_for_result(job)
        daemon.stop()
        proxy.shutdown()
    assert f"http://user:***@{address}" in github.log_of(job)
    assert Proxy.hosts == {"api", "tokens", "broker", "run", "results"}


def test_a_github_app_registers_through_its_installation(harrier, github):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    (harrier.scratch / "app.pem").write_bytes(pem.replace(b"\n", b"\r\n"))
    answers = {
        "/repos/acme/kernels/installation": {"id": 77},
        "/app/installations/77/access_tokens": {"token": "ghs_1"},
        "/repos/acme/kernels/actions/runners/registration-token": {"token": "registration-1"},
    }
    github.fault = lambda request: request.path in answers and (200, answers[request.path])
    config = harrier.config(
        f'[github]\nurl = "{github.url}"\napp_id = 42\napp_key_file = "app.pem"\n[[pool]]\nname = "a"'
    )
    harrier.call("register", "--config", config)

    signed, _, signature = (
        github.calls("access_tokens")[0].headers["authorization"].removeprefix("Bearer ").rpartition(".")
    )
    key.public_key().verify(unb64url(signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256())
    claims = json.loads(unb64url(signed.partition(".")[2]))
    assert claims["iss"] == "42" and claims["iat"] < time.time() < claims["exp"] <= claims["iat"] + 600
    assert github.calls("registration-token")[0].headers["authorization"] == "Bearer ghs_1"
    github.fault = lambda request: request.name == "installation" and (404, {"message": "Not Found"})
    assert "that it is installed there" in harrier.call("register", "--config", config, "--replace", expect=1).stderr
