"""Builds the tests' images from Debian's packages, and puts them into a registry."""

import fcntl
import functools
import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
import urllib.request
from pathlib import Path

from support import CACHE

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def layer(files, links=None):
    """A layer of these files, all executable, and symbolic links: (compressed bytes, digest of the plain ones)."""
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as archive:
        folder = tarfile.TarInfo("tmp")
        folder.type, folder.mode = tarfile.DIRTYPE, 0o1777
        archive.addfile(folder)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name, target in (links or {}).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return gzip.compress(plain.getvalue(), 1, mtime=0), digest(plain.getvalue())


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def busybox_layer():
    programs = subprocess.check_output(["/bin/busybox", "--list"], text=True).split()
    return layer(
        {
            "bin/busybox": Path("/bin/busybox").read_bytes(),
            "etc/passwd": b"root:x:0:0::/root:/bin/sh\n",
            "etc/group": b"root:x:0:\n",
        },
        {f"bin/{name}": "busybox" for name in programs if name != "busybox"},
    )


def musl_layer():
    """musl's loader, which is also its C library, where Alpine has it."""
    name = f"ld-musl-{platform.machine()}.so.1"
    return layer({f"lib/{name}": Path("/lib", name).read_bytes()}, {f"lib/libc.musl-{platform.machine()}.so.1": name})


@functools.cache
def debian_layer():
    """Debian with bash, busybox, git and libstdc++; built once and kept."""
    CACHE.mkdir(parents=True, exist_ok=True)
    packed, checksum = CACHE / "debian-1.tar.gz", CACHE / "debian-1.digest"
    with (CACHE / "debian.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not checksum.exists():
            unused = [
                "/usr/share/doc/*",
                "/usr/share/locale/*",
                "/usr/share/man/*",
                "/usr/share/perl/*",
                "/usr/lib/*/gconv/*",
                "/usr/lib/*/perl/*",
                "/usr/lib/*/libperl*",
            ]
            plain = subprocess.run(
                [
                    "mmdebstrap",
                    "--quiet",
                    "--variant=essential",
                    "--include=busybox,libstdc++6,git,ca-certificates",
                    "--customize-hook=" + "rm -rf " + " ".join('"$1"' + path for path in unused),
                    "bookworm",
                    "-",
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                check=True,
            ).stdout
            packed.write_bytes(gzip.compress(plain, 1, mtime=0))
            checksum.write_text(digest(plain))
    return packed.read_bytes(), checksum.read_text()


def push(registry, name, layers, architecture=ARCHITECTURE, **config):
    """Stores NAME:latest, with `config` as in an image's Config. Returns the image's whole name."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(method, url, body, kind="application/octet-stream"):
        request = urllib.request.Request(url, body, {"Content-Type": kind}, method=method)
        with opener.open(request, timeout=120) as reply:
            return reply.headers["Location"]

    def upload(content, kind):
        place = send("POST", f"http://{registry}/v2/{name}/blobs/uploads/", b"")
        send("PUT", f"{place}&digest={digest(content)}", content)
        return {"mediaType": f"application/vnd.docker.{kind}", "size": len(content), "digest": digest(content)}

    description = {
        "architecture": architecture,
        "os": "linux",
        "created": "2024-01-01T00:00:00Z",
        "config": {"Env": [PATH], "Cmd": ["sh"], **config},
        "history": [{} for _ in layers],
        "rootfs": {"type": "layers", "diff_ids": [plain for _, plain in layers]},
    }
    kind = "application/vnd.docker.distribution.manifest.v2+json"
    manifest = {
        "schemaVersion": 2,
        "mediaType": kind,
        "config": upload(json.dumps(description).encode(), "container.image.v1+json"),
        "layers": [upload(packed, "image.rootfs.diff.tar.gzip") for packed, _ in layers],
    }
    send("PUT", f"http://{registry}/v2/{name}/manifests/latest", json.dumps(manifest).encode(), kind)
    return f"{registry}/{name}:latest"
