"""The virtual machine as an operator would set it up: the package, two cards, Docker, and `sudo` for jobs."""

import gzip
import http.server
import json
import threading

import docker_images
from support import wait_for
from vm_rig import SLOW_PATIENCE

# Of the hub and the registry, in the test's network namespace.
ADDRESS = "192.0.2.1"
REGISTRY = f"{ADDRESS}:5000"
IMAGE = f"{REGISTRY}/busybox:latest"
MEMORY, CPUS, PROCESSES = 192 << 20, 0.8, 80

POOLS = f"""
[[device]]
name = "card0"
nodes = ["/dev/card0"]

[[device]]
name = "card1"
nodes = ["/dev/card1"]

[[pool]]
name = "limited"
labels = ["limited"]
devices = 1
docker = {{ pull = "missing" }}
isolation = {{ memory = "{MEMORY >> 20}M", cpus = {CPUS}, processes = {PROCESSES} }}

[[pool]]
name = "open"
labels = ["open"]
runners = 2
isolation = {{ same_paths = true, private_network = true }}
"""

# No driver has that number, so a card that a job may open gives ENXIO, and one that it may not gives EPERM.
SET_UP = """
mknod -m 666 /dev/card0 c 240 0; mknod -m 666 /dev/card1 c 240 1
install -d -m 777 /srv/meeting
echo '%harrier-job ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/harrier
"""


class RefusingRegistry(http.server.BaseHTTPRequestHandler):
    """As Docker Hub answers for a name that it does not have."""

    # Docker tries TLS first, and goes on only if the answer to that begins as HTTP does.
    default_request_version = "HTTP/1.0"

    def do_GET(self):
        body = b'{"errors": [{"code": "DENIED", "message": "requested access to the resource is denied"}]}'
        self.send_response(200 if self.path == "/v2/" else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Host:
    def __init__(self, machine, harrier, hub):
        self.machine, self.harrier, self.hub = machine, harrier, hub
        self.run, self.write = machine.run, machine.write
        self.registry = http.server.ThreadingHTTPServer((ADDRESS, 5000), RefusingRegistry)
        threading.Thread(target=self.registry.serve_forever, daemon=True).start()

    def install(self, deb):
        self.write("/srv/harrier.deb", deb.read_bytes())
        self.run(SET_UP + "dpkg -i /srv/harrier.deb")

    def configure_docker(self, **settings):
        self.write("/etc/docker/daemon.json", json.dumps({"insecure-registries": [REGISTRY], **settings}))
        self.run("systemctl restart docker" if settings else "systemctl reload docker")
        files = gzip.decompress(docker_images.busybox_layer()[0])
        self.run(f"docker import --change 'ENV {docker_images.PATH}' - {IMAGE}", files)

    def connect_to_hub(self):
        self.write("/etc/harrier/pat", self.hub.token, 0o600)
        self.write("/etc/harrier/ca.pem", self.hub.ca_file.read_text())
        github = f'url = "{self.hub.url}/acme"\ntoken_file = "/etc/harrier/pat"\nca_file = "/etc/harrier/ca.pem"\n'
        self.write("/etc/harrier/harrier.toml", f"[github]\n{github}{POOLS}")
        self.run("systemctl reload harrier")

        def are_ready():
            status = self.run("harrier status")
            assert "withdrawn" not in status, status
            return status.count(" idle") == 3

        wait_for(are_ready, "the runners", SLOW_PATIENCE, longest_pause=5)

    def start(self, pool, *steps, **job):
        """A step is a script, or what a workflow has."""
        steps = [{"run": step} if isinstance(step, str) else step for step in steps]
        return self.harrier.submit(self.hub, "", pool, steps=steps, **job)

    def finish(self, job, expect=0):
        """Its log."""
        assert job.process.wait(SLOW_PATIENCE) == expect, job.output()
        return job.output()

    def wait_for_output(self, job, text):
        wait_for(lambda: text in job.output() or job.process.poll() is not None, repr(text), SLOW_PATIENCE)
        assert text in job.output(), job.output()
