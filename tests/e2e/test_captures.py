"""Plays the server's side of the official runner's recorded traffic, and compares Harrier's requests with its."""

import json
import re
import shutil
import urllib.parse
from dataclasses import replace
from pathlib import Path

import pytest

from fake_github import Request, Server, unb64url
from support import IMPLEMENTED, shared, wait_for

GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIME = re.compile(r"20\d\d-\d\d-\d\dT[\d:.]+Z")
# Where Harrier differs on purpose; docs/protocol.md gives the reasons.
HEADERS_NOT_COMPARED = {
    "host",
    "user-agent",
    "content-length",
    "accept-encoding",
    "expect",
    "sec-websocket-key",
    "x-ms-version",
    "x-ms-client-request-id",
    "x-ms-return-client-request-id",
    "x-ms-blob-condition-appendpos",
}
FIELDS_OF_THIS_HOST = {"ownerName", "osDescription", "modulus", "public_key", "change_order"}


class Recording(Server):
    def __init__(self, folder, name):
        """Calls that the capture leaves out are answered as in the complete one."""
        super().__init__(folder)
        self.replies = {}
        for capture in ("register-run-remove", name):
            entries = [json.loads(line) for line in shared(f"captures/{capture}.jsonl").open()]
            self.official_feed = [entry["websocket"] for entry in entries if "websocket" in entry]
            self.official, self.official_messages, replies = [], [], {}
            for entry in filter(lambda entry: "url" in entry, entries):
                self.official.append(
                    Request(entry["method"], entry["url"], entry["headers"], encode(entry.get("body")))
                )
                replies.setdefault(route(self.official[-1]), []).append((entry.get("status"), entry.get("reply")))
                if self.official[-1].name == "message" and entry.get("status") == 200:
                    self.official_messages.append(entry["reply"])
            self.replies.update(replies)
        self.job = self.replies["POST", "https://run.github.localhost/42/acquirejob"][0][1]

    def offer_job(self):
        self.messages.put(
            json.dumps(
                {
                    "messageId": 1,
                    "messageType": "RunnerJobRequest",
                    "body": json.dumps(
                        {
                            "runner_request_id": self.job["jobId"],
                            "run_service_url": "https://run.github.localhost/42/",
                            "billing_owner_id": "O_acme",
                            "should_acknowledge": True,
                        }
                    ),
                }
            )
        )

    def answer(self, request):
        if request.name == "message":
            return self.hold_poll(request)
        if request.url.startswith("https://blobs."):
            return 201, ""
        replies = self.replies[route(request)]
        # Only the lookup of a name is answered differently the second time.
        status, reply = replies.pop(0) if request.name == "agents" and len(replies) > 1 else replies[0]
        if "step_backend_id" in request.body.decode() and "logs_url" in reply:
            reply = {**reply, "logs_url": re.sub(r"[^/]+(?=\.txt)", request.json["step_backend_id"], reply["logs_url"])}
        return status, reply


def encode(body):
    return b"" if body is None else (body if isinstance(body, str) else json.dumps(body)).encode()


def route(request):
    return request.method, GUID.sub("GUID", request.url.partition("?")[0])


def scrub(value):
    """Without what differs from run to run, or from host to host."""
    if isinstance(value, dict):
        return {
            name: "*" if name in FIELDS_OF_THIS_HOST else scrub(item)
            for name, item in value.items()
            if name != "telemetry"
        }
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if isinstance(value, str):
        text = re.sub(r"localhost:\d+|<token \d>", lambda match: match[0].split(":")[0].split(" ")[0], value)
        text = text.replace("2.336.0", IMPLEMENTED)
        return TIME.sub("TIME", GUID.sub("GUID", re.sub(r" \(Harrier .*\)|(?<=Machine name: ).*", "", text)))
    return value


def describe(request):
    """All that is compared of one request."""
    body = request.body.decode()
    if request.name == "token":
        form = dict(urllib.parse.parse_qsl(body))
        head, claims = (json.loads(unb64url(part)) for part in form.pop("client_assertion").split(".")[:2])
        body = {**form, **head, **claims, "exp": claims["exp"] - claims["nbf"], "nbf": 0}
    elif body.startswith("{"):
        body = request.json
    url = request.url
    # The captures are of 2.336.0. Since 2.338.0 a broker's session says that it is one, and is closed by its id.
    if request.name == "session" and request.connection:
        assert body.pop("brokerSession") if request.method == "POST" else GUID.fullmatch(request.query["sessionId"])
        url = url.partition("?")[0]
    headers = {
        name: value.lower() if name in ("connection", "upgrade") else value
        for name, value in request.headers.items()
        if name not in HEADERS_NOT_COMPARED
    }
    return json.dumps(scrub([request.method, url, headers, body]), sort_keys=True, ensure_ascii=False)


def assert_same_requests(server, compared=lambda request: True):
    ours, official = (
        {describe(request) for request in requests if compared(request)}
        for requests in (server.requests, server.official)
    )
    assert ours and ours == official, "\n".join(
        [
            *(f"ours: {each}" for each in sorted(ours - official)),
            *(f"official: {each}" for each in sorted(official - ours)),
        ]
    )


def final_steps(requests):
    """How updates are grouped depends on timing; what each step ends as does not."""
    updates = [request for request in requests if request.name == "WorkflowStepsUpdate"]
    return scrub({step["number"]: step for update in updates for step in update.json["steps"]})


def is_comparable(request):
    anonymous_lookup = request.name == "connectionData" and "authorization" not in request.headers
    return not anonymous_lookup and request.name != "WorkflowStepsUpdate"


@pytest.fixture
def play(harrier, scratch):
    servers = []
    path = "/usr/bin:/bin"

    def start(name):
        servers.append(Recording(scratch, name))
        harrier.environment.update(SSL_CERT_FILE=str(servers[-1].ca_file), PATH=path)
        return servers[-1]

    yield start
    for server in servers:
        server.close()


def register(harrier, server):
    harrier.call(
        "register",
        "--url",
        server.url,
        "--token",
        "AREGISTRATIONTOKEN0000000001",
        "--name",
        "node-1",
        "--labels",
        "gpu-runner",
    )
    # The official runner does not try whether its version is taken.
    server.wait_for_calls("message")
    server.requests[:] = [request for request in server.requests if request.name not in ("session", "message")]


def test_registering_running_and_removing_make_the_official_requests(harrier, play):
    server = play("register-run-remove")
    register(harrier, server)
    # A job does not wait long for its feed, so the steps do.
    gate = harrier.write("gate", f"until [ -e {harrier.scratch}/go ]; do sleep 0.05; done", harrier.scratch)
    daemon = harrier.start("serve", env={"BASH_ENV": str(gate)})
    server.offer_job()
    wait_for(lambda: server.feed, "the feed")
    (harrier.scratch / "go").touch()
    server.wait_for_calls("completejob")
    server.wait_for_calls("message", 3)
    assert daemon.stop() == 0
    harrier.call("unregister", "--token", "AREGISTRATIONTOKEN0000000001")

    assert_same_requests(server, is_comparable)
    assert final_steps(server.requests) == final_steps(server.official)
    assert [line for message in server.feed for line in scrub(message["value"])] == [
        line for message in server.official_feed for line in scrub(message["value"])
    ]
    assert {frozenset(message) for message in server.feed} == {frozenset(server.official_feed[0])}


def test_the_runner_admin_flow_makes_the_official_requests(harrier, play):
    server = play("runner-admin-registration")
    register(harrier, server)
    daemon = harrier.start("serve")
    server.wait_for_calls("message")
    assert daemon.stop() == 0
    harrier.call("unregister", "--token", "AREGISTRATIONTOKEN0000000001")
    assert_same_requests(server, lambda request: request.name != "message")


def run_recorded_job(harrier, server):
    register(harrier, server)
    daemon = harrier.start("serve")
    server.offer_job()
    return daemon


def is_one_of(*names):
    return lambda request: request.name in names


def test_a_cancelled_job_is_reported_as_the_official_runner_does(harrier, play):
    server = play("cancellation")
    run_recorded_job(harrier, server)
    wait_for(lambda: any("started-42" in message["value"] for message in server.feed), "the step")
    server.messages.put(server.official_messages[1])
    server.wait_for_calls("completejob")
    assert_same_requests(server, is_one_of("acknowledge", "acquirejob", "renewjob", "completejob"))
    assert final_steps(server.requests) == final_steps(server.official)


def test_a_long_log_is_stored_through_the_official_blob_calls(harrier, play):
    server = play("multi-block-log")
    server.job["steps"][0]["inputs"]["map"][0]["Value"]["lit"] = "seq -f 'line %095g' 40000"
    run_recorded_job(harrier, server)
    server.wait_for_calls("completejob")

    def blob_calls(requests):
        return [describe(replace(request, body=b"")) for request in requests if request.name == "job.txt"]

    assert blob_calls(server.requests) == blob_calls(server.official)


def test_an_action_is_fetched_and_reported_as_the_official_runner_does(harrier, play, scratch):
    server = play("action-download")
    harrier.write("greet/action.yml", "inputs: {who: {}}\nruns: {using: node20, main: a.js, post: a.js}\n", scratch)
    harrier.write("greet/a.js", "", scratch)
    harrier.write("bin/node", "#!/bin/sh\necho v20.0.0\n", scratch).chmod(0o755)
    harrier.environment["PATH"] = f"{scratch}/bin:/usr/bin:/bin"
    archive = Path(shutil.make_archive(scratch / "greet", "gztar", scratch, "greet")).read_bytes()
    server.fault = lambda request: (200, archive) if request.url.startswith("https://codeload.") else None
    run_recorded_job(harrier, server)
    server.wait_for_calls("completejob")
    assert_same_requests(server, is_one_of("actions", "89abcdef0123456789abcdef0123456789abcdef", "completejob"))


def test_a_jit_runner_makes_the_official_requests(harrier, play):
    server = play("jit-runner")
    session, token = (next(filter(is_one_of(name), server.official)) for name in ("session", "token"))
    claims = json.loads(unb64url(token.assertion.split(".")[1]))
    runner = {"AgentId": str(session.json["agent"]["id"]), "AgentName": session.json["agent"]["name"]}
    credentials = {"ClientId": claims["sub"], "AuthorizationUrl": server.with_port(claims["aud"])}
    server.offer_job()
    harrier.call("serve", "--jitconfig", server.jit_config(runner, credentials))
    assert_same_requests(server, is_one_of("token", "session", "acknowledge", "acquirejob", "renewjob", "completejob"))
