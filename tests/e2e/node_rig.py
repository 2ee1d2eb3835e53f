"""An action that tells which Node runs it, and archives of Node as its makers publish them."""

import hashlib
import io
import platform
import tarfile

PLATFORM = "linux-" + {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
# It starts Node again in the ways that actions do, and looks at what a child inherits.
ACTION = """
const {execFileSync, fork} = require("child_process");
if (process.send) {
  process.send(process.version);
  process.disconnect();
} else {
  const again = execFileSync(process.execPath, ["-p", "6 * 7"], {encoding: "utf8"}).trim();
  const inherited = execFileSync("sh", ["-c", "echo [$LD_LIBRARY_PATH] [$LD_PRELOAD]"], {encoding: "utf8"}).trim();
  const works = [typeof fetch, (1234.5).toLocaleString("de"), require("crypto").randomUUID().length];
  require("dns").lookup("localhost", 4, (error, address) => fork(__filename).on("message", version =>
    console.log(`node ${version.split(".")[0]} on ${process.arch}:`, again, inherited, works.join(" "), address)));
}
"""


def write_action(harrier):
    """Returns the flags that make it `acme/js@v1`."""
    harrier.write("acme/js/action.yml", "runs: {using: node24, main: main.js}", harrier.scratch / "actions")
    harrier.write("acme/js/main.js", ACTION, harrier.scratch / "actions")
    return ["--actions", harrier.scratch / "actions"]


def report_of(major, library_path="", arch=PLATFORM.removeprefix("linux-")):
    return f"node v{major} on {arch}: 42 [{library_path}] [] function 1.234,5 36 127.0.0.1\n"


def script_node(version):
    return f'#!/bin/sh\n[ "$1" = --version ] && echo {version} || echo "ran on {version} as $(id -un)"\n'.encode()


def publish(folder, version, program=None, system=PLATFORM, packing="xz"):
    """Adds an archive to the folder and to its SHASUMS256.txt."""
    folder.mkdir(parents=True, exist_ok=True)
    top = f"node-{version}-{system}"
    program = program or script_node(version)
    archive = folder / f"{top}.tar.{packing}"
    with tarfile.open(archive, f"w:{packing}") as tar:
        for name, content in ("LICENSE", b"MIT"), ("lib/bin/node", b"another"), ("bin/node", program):
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    with (folder / "SHASUMS256.txt").open("a") as sums:
        print(hashlib.sha256(archive.read_bytes()).hexdigest(), "", archive.name, file=sums)
    return archive
