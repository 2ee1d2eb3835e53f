"""Stands between the runners and a hub, and breaks calls. The hub's URLs follow the Host header, so all pass here."""

import collections
import contextlib
import http.client
import json
import re
import select
import ssl
import threading
import urllib.parse
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fake_github import Request, write_certificate


class HangUp(Exception):
    """Ends the runner's connection with no reply."""


@dataclass
class Reply:
    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)
    is_cut_in_half: bool = False
    # What the hub has stated.
    length: int = 0

    def encode(self):
        body = self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        whole = f"HTTP/1.1 {self.status} -\r\nContent-Length: {len(body)}\r\n{headers}\r\n".encode() + body
        # Never in the headers: libcurl takes a reply that ends there for a whole one with no body.
        return whole[: len(whole) - (len(body) + 1) // 2 if body else 6] if self.is_cut_in_half else whole


class Call(Request):
    @property
    def kind(self):
        """The method and the path's last part that is no id."""
        if "/blobs/" in self.path:
            return f"PUT blob {self.query.get('comp', 'create')}"
        return f"{self.method} {[part for part in self.path.split('/') if not re.search('[0-9]|^$', part)][-1]}"

    def wait_until_given_up(self):
        select.select([self.connection], [], [])
        raise HangUp


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    upstream = None

    def log_message(self, *arguments):
        pass

    def handle(self):
        try:
            with contextlib.suppress(OSError, HangUp, http.client.HTTPException):
                super().handle()
        finally:
            if self.upstream:
                self.upstream.close()

    def serve(self):
        proxy = self.server.owner
        length = int(self.headers.get("Content-Length", 0))
        self.call = Call(self.command, self.path, dict(self.headers), self.rfile.read(length), self.connection)
        if len(self.call.body) < length:
            raise HangUp
        proxy.calls[self.call.kind] += 1
        if self.call.kind == "POST renewjob":
            proxy.renewed.append(json.loads(self.call.body)["jobId"])
        reply = proxy.fault(self.call, self.forward)
        self.wfile.write(reply.encode())
        self.close_connection = reply.is_cut_in_half

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def do_HEAD(self):
        """No fault meets these, which only open a connection or describe a blob."""
        self.call = Call(self.command, self.path, dict(self.headers), b"", self.connection)
        reply = self.ask_hub() if self.path != "/" else Reply(404)
        self.wfile.write(reply.encode().replace(b"Length: 0", b"Length: %d" % reply.length, 1))

    def forward(self):
        at_hub = self.server.owner.at_hub
        if self.call.method != "GET":
            at_hub.add(self)
        try:
            return self.ask_hub()
        finally:
            at_hub.discard(self)

    def ask_hub(self):
        call, hub = self.call, self.server.owner.hub
        if self.upstream and self.upstream.sock and select.select([self.upstream.sock], [], [], 0)[0]:
            self.upstream.close()
        self.upstream = self.upstream or http.client.HTTPSConnection(hub.netloc, context=self.server.owner.trust)
        self.upstream.request(call.method, call.url, call.body, call.headers)
        if "Sec-WebSocket-Key" in call.headers:
            self.splice()
        # The hub must learn of a poll that the runner has aborted.
        if call.method == "GET":
            self.wait_for_reply()
        answer = self.upstream.getresponse()
        dropped = ("content-length", "transfer-encoding", "connection")
        headers = {name: value for name, value in answer.getheaders() if name.lower() not in dropped}
        return Reply(answer.status, answer.read(), headers, length=int(answer.getheader("Content-Length", 0)))

    def wait_for_reply(self):
        if self.upstream.sock not in select.select([self.upstream.sock, self.connection], [], [])[0]:
            raise HangUp

    def splice(self):
        others = {self.connection: self.upstream.sock, self.upstream.sock: self.connection}
        while True:
            for source in select.select(list(others), [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    raise HangUp
                others[source].sendall(data)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def get_request(self):
        connection, address = self.socket.accept()
        return self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False), address


def no_fault(call, forward):
    return forward()


class FaultProxy:
    """`fault(call, forward)` gives each call's Reply; `forward()` gives the hub's."""

    def __init__(self, hub, folder):
        self.hub = urllib.parse.urlsplit(hub.url)
        self.trust = ssl.create_default_context(cafile=hub.ca_file)
        # After a 1.3 handshake the server sends tickets, which select() cannot tell from a reply.
        self.trust.maximum_version = ssl.TLSVersion.TLSv1_2
        self.fault = no_fault
        self.calls = collections.Counter()
        self.renewed = []
        # The calls that the hub is working on, apart from polls.
        self.at_hub = set()
        self.ca_file, key_file = write_certificate(folder)
        self.server = Server(("127.0.0.1", 0), Handler)
        self.server.owner = self
        self.server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.tls.load_cert_chain(self.ca_file, key_file)
        self.url = f"https://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def config(self, token_file):
        return f'[github]\nurl = "{self.url}/acme"\ntoken_file = "{token_file}"\nca_file = "{self.ca_file}"\n'

    def close(self):
        self.server.shutdown()
        self.server.socket.close()
