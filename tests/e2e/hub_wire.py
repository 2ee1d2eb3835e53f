"""A runner's side of the protocol, call by call, so that tests can send the hub what no real runner would."""

import base64
import functools
import http.client
import json
import ssl
import subprocess
import tempfile
import time
import urllib.parse
import uuid
from dataclasses import dataclass

from support import PATIENCE, wait_for

AGENTS = "/pipelines/_apis/distributedtask/pools/1/agents"
API_VERSION = {"Accept": "application/json; api-version=6.0-preview.2"}
RECEIVER = "/twirp/results.services.receiver.Receiver/"
RESULTS = "/twirp/github.actions.results.api.v1."
RUNS = "/api/harrier/v1/runs"
ONE_JOB = "on: push\njobs:\n  build:\n    runs-on: gpu\n    steps:\n      - run: make\n"


def b64(data):
    return base64.b64encode(data).decode()


def b64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def openssl(*arguments, data=b""):
    return subprocess.run(["openssl", *arguments], input=data, capture_output=True, check=True).stdout


class Key:
    def __init__(self):
        self.pem = openssl("genrsa", "2048")
        self.modulus = bytes.fromhex(openssl("rsa", "-noout", "-modulus", data=self.pem).decode().split("=")[1])

    def sign(self, data, algorithm, salt="32"):
        pss = ["-sigopt", "rsa_padding_mode:pss", "-sigopt", f"rsa_pss_saltlen:{salt}"] if algorithm == "PS256" else []
        with tempfile.NamedTemporaryFile() as file:
            file.write(self.pem)
            file.flush()
            return openssl("dgst", "-sha256", "-sign", file.name, *pss, data=data)


@functools.cache
def key(number=0):
    return Key()


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Wire:
    def __init__(self, hub):
        self.hub = hub
        self.tls = ssl.create_default_context(cafile=hub.ca_file)
        self.tls.verify_flags |= ssl.VERIFY_X509_STRICT

    def connect(self):
        return http.client.HTTPSConnection(
            urllib.parse.urlsplit(self.hub.url).netloc, context=self.tls, timeout=PATIENCE
        )

    def call(self, method, url, body=None, token=None, scheme="Bearer", headers=None, expect=None):
        """`url` is a path, or a URL on the hub. A dictionary is sent as JSON."""
        headers = dict(headers or {})
        if isinstance(body, dict):
            body = json.dumps(body)
            headers["Content-Type"] = "application/json"
        if token:
            headers["Authorization"] = f"{scheme} {token}"
        connection = self.connect()
        try:
            connection.request(method, url.removeprefix(self.hub.url), body, headers)
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
        finally:
            connection.close()
        assert expect is None or answer.status == expect, answer
        return answer

    def tenant_token(self, path="acme", event="register"):
        request = {"url": f"{self.hub.url}/{path}", "runner_event": event}
        return self.call(
            "POST", "/api/v3/actions/runner-registration", request, self.hub.token, "RemoteAuth", expect=200
        ).json["token"]

    def add_agent(self, name="node", labels=("gpu",), token=None, pool=1, **fields):
        agent = {
            "name": name,
            "labels": [{"name": label, "type": "user"} for label in labels],
            "authorization": {"publicKey": {"exponent": "AQAB", "modulus": b64(key().modulus)}},
            **fields,
        }
        return self.call(
            "POST", AGENTS.replace("/1/", f"/{pool}/"), agent, token or self.tenant_token(), headers=API_VERSION
        )

    def runner(self, *arguments, **fields):
        """A registered runner with a session."""
        runner = Runner(self, self.add_agent(*arguments, **fields).json)
        runner.session = runner.create_session().json["sessionId"]
        return runner

    def submit(self, workflow=ONE_JOB):
        request = {"workflow": "ci.yml", "files": {"ci.yml": b64(workflow.encode())}, "repository": "acme/app"}
        return self.call("POST", RUNS, request, self.hub.token, expect=201).json

    def events(self, run):
        """All of a run's events; it waits for the last."""
        events, stream, offset = [], b"", 0
        while not events or events[-1]["type"] != "run_finished":
            page = self.call("GET", f"{RUNS}/{run['id']}/events?offset={offset}", token=self.hub.token, expect=200).body
            offset += len(page)
            stream += page
            while b"\n" in stream:
                head, rest = stream.split(b"\n", 1)
                event = json.loads(head)
                size = event.get("bytes", 0)
                if len(rest) < size:
                    break
                event["lines"], stream = rest[:size].decode(), rest[size:]
                events.append(event)
        return events

    def job_results(self, run):
        return [
            (event["conclusion"], event.get("message", ""))
            for event in self.events(run)
            if event["type"] == "job_finished"
        ]


class Runner:
    def __init__(self, wire, agent):
        self.wire = wire
        self.id = agent["id"]
        self.client_id = agent["authorization"]["clientId"]
        self.token_url = agent["authorization"]["authorizationUrl"]
        self.token = self.exchange(self.assertion()).json["access_token"]
        self.session = None

    def assertion(self, algorithm="PS256", signer=None, salt="32", clock=0, **changes):
        now = int(time.time()) + clock
        claims = {
            "iss": self.client_id,
            "sub": self.client_id,
            "aud": self.token_url,
            "jti": str(uuid.uuid4()),
            "nbf": now,
            "exp": now + 300,
            **changes,
        }
        signed = ".".join(b64url(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": algorithm}, claims))
        return f"{signed}.{b64url((signer or key()).sign(signed.encode(), algorithm, salt))}"

    def exchange(self, assertion):
        form = {
            "grant_type": "client_credentials",
            "client_assertion": assertion,
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        }
        return self.wire.call(
            "POST",
            self.token_url,
            urllib.parse.urlencode(form),
            headers={"Content-Type": "application/x-www-form-urlencoded"},
        )

    def create_session(self, path="/broker/session"):
        return self.wire.call("POST", path, {"ownerName": "test", "agent": {"id": self.id}}, self.token)

    def poll(self, status="Online", version="2.336.0"):
        query = f"sessionId={self.session}&status={status}&runnerVersion={version}"
        return self.wire.call("GET", f"/broker/message?{query}", token=self.token)

    def message(self, kind, status="Online"):
        """The body of the next message, which must be of that kind."""
        message = json.loads(wait_for(lambda: self.poll(status).body, kind))
        assert message.get("messageType") == kind, message
        return json.loads(message["body"])

    def acquire(self, request_id):
        return self.wire.call("POST", "/run/acquirejob", {"jobMessageId": request_id}, self.token)

    def take_job(self):
        return Job(self.wire, self.acquire(self.message("RunnerJobRequest")["runner_request_id"]).json)


class Job:
    def __init__(self, wire, message):
        self.wire = wire
        self.message = message
        self.endpoint = message["resources"]["endpoints"][0]
        self.token = self.endpoint["authorization"]["parameters"]["AccessToken"]
        self.github_token = message["variables"]["system.github.token"]["value"]
        self.ids = {"planId": message["plan"]["planId"], "jobId": message["jobId"]}

    def renew(self, token=None):
        return self.wire.call("POST", "/run/renewjob", self.ids, token or self.token)

    def complete(self, conclusion="succeeded", **fields):
        return self.wire.call("POST", "/run/completejob", {**self.ids, "conclusion": conclusion, **fields}, self.token)

    def twirp(self, path, **fields):
        ids = {"workflow_run_backend_id": self.ids["planId"], "workflow_job_run_backend_id": self.ids["jobId"]}
        return self.wire.call("POST", path, {**ids, **fields}, self.token)

    def step_log_url(self):
        return self.twirp(RECEIVER + "GetStepLogsSignedBlobURL", step_backend_id=self.message["steps"][0]["id"]).json[
            "logs_url"
        ]

    def resolve(self, name, ref):
        return self.wire.call(
            "POST",
            "/actions/build/{planId}/jobs/{jobId}/runnerresolve/actions".format(**self.ids),
            {"actions": [{"action": name, "version": ref}]},
            self.token,
        )
