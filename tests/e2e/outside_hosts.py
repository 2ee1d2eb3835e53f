"""Stand-ins for the hosts that an installation and a workflow download from, under their own names and with TLS.

They listen on a guest's loopback. The guest's apt, wget, pip and Docker speak to them as to the real ones.
"""

import contextlib
import gzip
import hashlib
import http.server
import json
import os
import re
import shutil
import ssl
import subprocess
import threading
import urllib.parse
from pathlib import Path

import docker_images
from docker_rig import enter_network
from support import CACHE, ROOT

ADDRESS = "127.0.0.2"
DEBIAN = "debian.test/debian"
CUDA = "developer.download.nvidia.com/compute/cuda/repos/ubuntu2004/x86_64"
INDEX = "pypi.org/simple"
MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def shell(script, folder, **environment):
    folder.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
    return done.stdout


def write(path, content, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)


class Files(http.server.SimpleHTTPRequestHandler):
    """Serves https://HOST/PATH from FOLDER/HOST/PATH. A folder's listing is all that pip asks of an index."""

    def translate_path(self, path):
        self.directory = str(self.server.folder / urllib.parse.urlsplit("//" + self.headers["Host"]).hostname)
        return super().translate_path(path)

    def guess_type(self, path):
        return MANIFEST if "/manifests/" in path else super().guess_type(path)

    def end_headers(self):
        # So that pip has a cache for setup-python to save. The two large wheels would only slow that down.
        if self.path.endswith(".whl") and not re.search("/(numpy|uv)/", self.path):
            self.send_header("Cache-Control", "max-age=86400")
        super().end_headers()

    def log_message(self, *_):
        pass


class OutsideHosts:
    def __init__(self, scratch):
        self.work, self.folder = scratch / "outside-work", scratch / "outside"

    def add_debian(self, guest, deb):
        """Debian's own packages, as many as apt wants for this one in the guest, with all that is recommended."""
        pool = CACHE / "first-day-debs"
        (pool / "partial").mkdir(parents=True, exist_ok=True)
        apt = f"""apt-get -qq -o Dir::State::status={guest.root}/var/lib/dpkg/status -o Dir::Cache::pkgcache= \\
            -o Dir::Cache::archives={pool} -o Debug::NoLocking=1 -o APT::Sandbox::User=root \\
            -o Dir::Etc::sourceparts=/nonexistent -o Dir::Etc::sourcelist={guest.root}/etc/apt/sources.list \\
            -o Dir::State::lists={self.work}/lists"""
        shell(f'mkdir -p lists/partial; {apt} update; {apt} install -yd --install-recommends "{deb}"', self.work)
        shell(
            f'for deb in {pool}/*.deb; do cp "$deb" "$(basename "$deb" | tr -d %)"; done; '
            "dpkg-scanpackages -m . > Packages",
            self.folder / DEBIAN,
        )
        write(guest.root / "etc/apt/sources.list", f"deb [trusted=yes] https://{DEBIAN} ./\n")

    def add_package(self, name, version, files, depends="libc6", postinst=""):
        tree = self.work / name
        write(
            tree / "DEBIAN/control",
            f"Package: {name}\nVersion: {version}\nArchitecture: all\nDepends: {depends}\n"
            "Maintainer: Test <test@example.invalid>\nDescription: A stand-in\n",
        )
        write(tree / "DEBIAN/postinst", f"#!/bin/sh\n{postinst}\n", 0o755)
        for path, content in files.items():
            write(tree / path, content, 0o755 if "/bin/" in path else 0o644)
        shell(f"dpkg-deb --root-owner-group --build {tree} .", self.folder / CUDA)

    def add_cuda(self):
        """A signed repository, and the package that names it, with a toolkit whose nvcc only says its version."""
        keys = self.work / "keys"
        keys.mkdir(mode=0o700, parents=True)
        try:
            shell(
                "gpg --batch --passphrase '' --quick-generate-key test@example.invalid ed25519; gpg --export > public",
                keys,
                GNUPGHOME=str(keys),
            )
            keyring = "usr/share/keyrings/cuda-archive-keyring.gpg"
            source = f"deb [signed-by=/{keyring}] https://{CUDA}/ /\n"
            self.add_package(
                "cuda-keyring",
                "1.1-1",
                {keyring: (keys / "public").read_bytes(), "etc/apt/sources.list.d/cuda.list": source},
            )
            nvcc = "#!/bin/sh\necho 'Cuda compilation tools, release 12.6 (a stand-in)'\n"
            self.add_package("cuda-nvcc-12-6", "12.6.85-1", {"usr/local/cuda-12.6/bin/nvcc": nvcc})
            link = "update-alternatives --install /usr/local/cuda cuda /usr/local/cuda-12.6 126"
            self.add_package("cuda-toolkit-12-6", "12.6.3-1", {}, "cuda-nvcc-12-6", link)
            packages = shell("dpkg-scanpackages . | tee Packages", self.folder / CUDA).encode()
            write(
                self.folder / CUDA / "Release",
                "Date: Mon, 01 Jan 2024 00:00:00 UTC\n"
                f"SHA256:\n {hashlib.sha256(packages).hexdigest()} {len(packages)} Packages\n",
            )
            shell("gpg --clearsign --output InRelease Release", self.folder / CUDA, GNUPGHOME=str(keys))
        finally:
            shell("gpgconf --kill gpg-agent", keys, GNUPGHOME=str(keys))

    def add_wheels(self, wheels):
        for wheel in wheels.resolve().glob("*.whl"):
            project = self.folder / INDEX / re.sub("[-_.]+", "-", wheel.name.partition("-")[0].lower())
            project.mkdir(parents=True, exist_ok=True)
            (project / wheel.name).symlink_to(wheel)

    def add_build_image(self, name):
        root = Path(subprocess.check_output([ROOT / "scripts/roots.sh", "build-image"], text=True).strip())
        packed, checksum = CACHE / f"{root.name}.tar.gz", CACHE / f"{root.name}.digest"
        if not checksum.exists():
            plain = subprocess.check_output(["tar", "-c", "-C", root, "--exclude=./dev/*", "."])
            packed.write_bytes(gzip.compress(plain, 1, mtime=0))
            checksum.write_text(docker_images.digest(plain))
        host, path, tag = re.fullmatch("(.*?)/(.*):(.*)", name).groups()
        repository = self.folder / host / "v2" / path

        def blob(content, kind):
            digest = docker_images.digest(content)
            write(repository / "blobs" / digest, content)
            return {"mediaType": f"application/vnd.docker.{kind}", "size": len(content), "digest": digest}

        description = {
            "architecture": docker_images.ARCHITECTURE,
            "os": "linux",
            "config": {"Env": [docker_images.PATH], "Cmd": ["bash"]},
            "rootfs": {"type": "layers", "diff_ids": [checksum.read_text()]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": blob(json.dumps(description).encode(), "container.image.v1+json"),
            "layers": [blob(packed.read_bytes(), "image.rootfs.diff.tar.gzip")],
        }
        text = json.dumps(manifest).encode()
        for reference in tag, docker_images.digest(text):
            write(repository / "manifests" / reference, text)

    @contextlib.contextmanager
    def serving(self, guest):
        """The guest then finds each host by its name, and trusts its certificate."""
        names = [host.name for host in self.folder.iterdir()]
        shell(
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=outside -keyout key.pem -out certificate.pem"
            f" -addext subjectAltName={','.join('DNS:' + name for name in names)}",
            self.work,
        )
        shutil.copy(self.work / "certificate.pem", guest.root / "usr/local/share/ca-certificates/outside.crt")
        write(guest.root / "etc/hosts", f"127.0.0.1 localhost\n{ADDRESS} {' '.join(names)}\n")
        write(guest.root / "etc/pip.conf", "[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n")
        guest.run("update-ca-certificates; systemctl restart docker")

        with open("/proc/thread-self/ns/net") as own, open(f"/proc/{guest.init}/ns/net") as guests:
            enter_network(guests)
            try:
                server = http.server.ThreadingHTTPServer((ADDRESS, 443), Files)
            finally:
                enter_network(own)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.work / "certificate.pem", self.work / "key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.folder = self.folder
        with server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()
