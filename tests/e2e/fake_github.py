"""A scripted server on github.com's layout of hosts. It shares no code with the hub, and can fail in any call."""

import base64
import datetime
import hashlib
import ipaddress
import json
import queue
import select
import ssl
import threading
import urllib.parse
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from support import wait_for

HANG_UP = object()
RUNNER_TOKEN = "runner-token-6f1c"
JOB_TOKEN = "job-token-93ab"


def b64(data):
    return base64.b64encode(data if isinstance(data, bytes) else json.dumps(data).encode()).decode()


def unb64url(text):
    return base64.urlsafe_b64decode(text + "==")


def write_certificate(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Test authority")])
    now = datetime.datetime.now(datetime.timezone.utc)
    hosts = [x509.DNSName("*.github.localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), 1, now - datetime.timedelta(1), now + datetime.timedelta(30)
        )
        .add_extension(x509.SubjectAlternativeName(hosts), False)
        .add_extension(x509.BasicConstraints(True, None), True)
        .sign(key, hashes.SHA256())
    )
    (folder / "github-ca.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    (folder / "github-key.pem").write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return folder / "github-ca.pem", folder / "github-key.pem"


@dataclass
class Request:
    method: str
    url: str
    headers: dict
    body: bytes
    connection: object = field(repr=False, default=None)

    @property
    def path(self):
        return urllib.parse.urlsplit(self.url).path

    @property
    def name(self):
        """The path's last part, which tells most calls apart."""
        return self.path.rpartition("/")[2]

    @property
    def query(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.url).query))

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def assertion(self):
        return dict(urllib.parse.parse_qsl(self.body.decode()))["client_assertion"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        host = self.headers["Host"].partition(":")[0]
        headers = {name.lower(): value for name, value in self.headers.items()}
        scheme = "wss" if "sec-websocket-key" in headers else "https"
        request = Request(self.command, f"{scheme}://{host}{self.path}", headers, body, self.connection)
        self.server.owner.requests.append(request)
        reply = self.read_feed(headers) if scheme == "wss" else self.server.owner.handle(request)
        if reply is HANG_UP:
            self.close_connection = True
            return
        status, content, *extra = reply
        if not isinstance(content, bytes):
            text = "" if content is None else content if isinstance(content, str) else json.dumps(content)
            content = self.server.owner.with_port(text).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **dict(*extra)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def read_feed(self, headers):
        digest = hashlib.sha1((headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").encode()).digest()
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"
            b"Sec-WebSocket-Accept: " + b64(digest).encode() + b"\r\n\r\n"
        )
        message = b""
        while len(head := self.rfile.read(2)) == 2 and head[0] & 15 != 8:
            size = head[1] & 127
            if size > 125:
                size = int.from_bytes(self.rfile.read(2 if size == 126 else 8), "big")
            mask = self.rfile.read(4)
            message += bytes(byte ^ mask[at % 4] for at, byte in enumerate(self.rfile.read(size)))
            if head[0] & 128:
                self.server.owner.feed.append(json.loads(message))
                message = b""
        return HANG_UP


class Server:
    """Answers through `answer`, which a subclass provides, unless `fault` takes the request."""

    def __init__(self, folder):
        self.requests = []
        self.feed = []
        self.messages = queue.Queue()
        self.fault = lambda request: None
        self.ca_file, key_file = write_certificate(folder)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.ca_file, key_file)
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.socket = tls.wrap_socket(self.http.socket, server_side=True, do_handshake_on_connect=False)
        self.http.handle_error = lambda *arguments: None
        self.http.owner = self
        self.url = f"https://github.localhost:{self.http.server_port}/acme/kernels"
        threading.Thread(target=self.http.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.http.shutdown()
        self.http.server_close()

    def handle(self, request):
        return self.fault(request) or self.answer(request)

    def hold_poll(self, request):
        while not select.select([request.connection], [], [], 0.02)[0]:
            if not self.messages.empty():
                return 200, self.messages.get()
        return HANG_UP

    def with_port(self, text):
        return text.replace(".github.localhost", f".github.localhost:{self.http.server_port}")

    def jit_config(self, runner=None, credentials=None):
        self.key = rsa.generate_private_key(65537, 2048)
        self.public_key = self.key.public_key()
        secret = self.key.private_numbers()
        numbers = dict(
            modulus=secret.public_numbers.n,
            exponent=65537,
            d=secret.d,
            p=secret.p,
            q=secret.q,
            dp=secret.dmp1,
            dq=secret.dmq1,
            inverseQ=secret.iqmp,
        )
        port = self.http.server_port
        files = {
            ".runner": {
                "AgentId": "7",
                "AgentName": "jit-7",
                "PoolId": "1",
                "UseV2Flow": "True",
                "ServerUrl": f"https://pipelines.github.localhost:{port}/",
                "ServerUrlV2": f"https://broker.github.localhost:{port}/",
                **(runner or {}),
            },
            ".credentials": {
                "Scheme": "OAuth",
                "Data": {
                    "ClientId": "client-1",
                    "AuthorizationUrl": f"https://tokens.github.localhost:{port}/token",
                    "RequireFipsCryptography": "True",
                    **(credentials or {}),
                },
            },
            ".credentials_rsaparams": {
                name: b64(number.to_bytes((number.bit_length() + 7) // 8, "big")) for name, number in numbers.items()
            },
        }
        return b64({name: b64(b"\xef\xbb\xbf" + json.dumps(content).encode()) for name, content in files.items()})

    def calls(self, name):
        return [request for request in self.requests if request.name == name]

    def wait_for_calls(self, name, count=1):
        return wait_for(lambda: len(self.calls(name)) >= count and self.calls(name), f"{count} calls of {name}")


class FakeGitHub(Server):
    def __init__(self, folder):
        super().__init__(folder)
        self.jobs = {}
        self.blobs = {}
        self.results = {}
        self.public_key = None
        self.authorization = {
            "authorization_url": "https://tokens.github.localhost/token",
            "client_id": "client-1",
            "server_url": "https://broker.github.localhost/",
        }

    def send(self, kind, body):
        self.messages.put({"messageId": 2**62 + 1, "messageType": kind, "body": json.dumps(body)})

    def offer(self, job):
        self.send(
            "RunnerJobRequest",
            {
                "runner_request_id": job,
                "run_service_url": "https://run.github.localhost/7/",
                "should_acknowledge": True,
            },
        )

    def add_job(self, *scripts, variables=None, **fields):
        """Makes a job of `run` steps and offers it."""
        job = str(uuid.uuid4())
        steps = [
            {
                "type": "action",
                "id": str(uuid.uuid4()),
                "name": f"__run_{number}",
                "condition": "success()",
                "reference": {"type": "script"},
                "inputs": {"type": 2, "map": [{"key": "script", "value": script}]},
            }
            for number, script in enumerate(scripts)
        ]
        endpoint = {
            "name": "SystemVssConnection",
            "url": "https://run.github.localhost/7/",
            "authorization": {"parameters": {"AccessToken": JOB_TOKEN}},
            "data": {"FeedStreamUrl": "wss://results.github.localhost/feed"},
        }
        variables = {"system.github.results_endpoint": "https://results.github.localhost/", **(variables or {})}
        self.jobs[job] = {
            "messageType": "RunnerJobRequest",
            "plan": {"planId": job},
            "jobId": job,
            "steps": steps,
            "jobDisplayName": "build",
            "resources": {"endpoints": [endpoint]},
            "variables": {name: {"value": value} for name, value in variables.items()},
            "contextData": {"github": {"t": 2, "d": [{"k": "repository", "v": "acme/kernels"}]}},
            **fields,
        }
        self.offer(job)
        return job

    def wait_for_result(self, job):
        return wait_for(lambda: self.results.get(job), "the job's result")

    def log_of(self, job):
        """Without the timestamps."""
        return [line.partition(" ")[2] for line in self.blobs[f"/{job}/log"].decode("utf-8-sig").splitlines()]

    def check_assertion(self, request):
        head, claims, signature = request.assertion.split(".")
        pss = padding.PSS(padding.MGF1(hashes.SHA256()), 32)
        scheme = {"PS256": pss, "RS256": padding.PKCS1v15()}[json.loads(unb64url(head))["alg"]]
        self.public_key.verify(unb64url(signature), f"{head}.{claims}".encode(), scheme, hashes.SHA256())

    def answer(self, request):
        name = request.name
        if request.url.startswith("https://blobs."):
            return self.store(request)
        if name == "message":
            return self.hold_poll(request)
        if name == "acquirejob":
            return 200, self.jobs[request.json["jobMessageId"]]
        if name == "token":
            self.check_assertion(request)
            return 200, {"access_token": RUNNER_TOKEN, "expires_in": 3000}
        if name == "register":
            modulus = base64.b64decode(request.json["public_key"].split("Modulus>")[1].rstrip("</"))
            self.public_key = rsa.RSAPublicNumbers(65537, int.from_bytes(modulus, "big")).public_key()
            return 200, {"id": 7, "authorization": self.authorization}
        if name == "completejob":
            self.results[request.json["jobId"]] = request.json
            return 204, None
        if name.endswith("SignedBlobURL"):
            kind = {"GetStepSummary": "summary", "GetJobDiagLogs": "diag_logs"}.get(name[:-13], "logs")
            owner = request.json.get("step_backend_id", request.json["workflow_job_run_backend_id"])
            url = f"https://blobs.github.localhost/{owner}/{'log' if kind == 'logs' else kind}?sig=signature-77"
            return 200, {f"{kind}_url": url, "blob_storage_type": "BLOB_STORAGE_TYPE_AZURE"}
        return 200, {
            "runner-registration": {
                "url": "https://pipelines.github.localhost/",
                "token": "tenant-token",
                "use_v2_flow": True,
            },
            "runner-groups": {"runner_groups": [{"id": 1, "name": "Default", "default": True}]},
            "session": {"sessionId": str(uuid.uuid4())},
        }.get(name, {"ok": True})

    def store(self, request):
        operation = request.query.get("comp")
        if operation is None and request.path in self.blobs:
            return 409, "", {"x-ms-error-code": "BlobAlreadyExists"}
        if operation == "appendblock":
            if int(request.headers["x-ms-blob-condition-appendpos"]) != len(self.blobs[request.path]):
                return 412, "", {"x-ms-error-code": "AppendPositionConditionNotMet"}
        self.blobs[request.path] = self.blobs.get(request.path, b"") + request.body
        return 201, ""
