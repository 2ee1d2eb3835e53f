"""The Node that runs actions: the one that is carried, the host's own, and `harrier node`."""

import codecs
import functools
import http.server
import json
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

import docker_images
import support
from node_rig import PLATFORM, publish, report_of, write_action
from support import BINARY, ROOT, needs_root, once

CARRIED = max((int(folder.name[4:]) for folder in BINARY.parent.glob("externals/node*")), default=0)
needs_carried_node = pytest.mark.skipif(not CARRIED, reason="needs the Node that ./dev test puts beside the program")


def run_action(harrier, *flags, expect=0, **job):
    jobs = {"a": {"runs-on": "self-hosted", "steps": [{"uses": "acme/js@v1"}], **job}}
    workflow = harrier.workflow(json.dumps({"on": "push", "jobs": jobs}))
    return harrier.call("run", workflow, *write_action(harrier), *flags, expect=expect).stdout


@pytest.fixture
def images(docker):
    bare = docker_images.busybox_layer()
    return {
        "glibc": docker.debian,
        "musl": docker.push("musl", [bare, docker_images.musl_layer()]),
        "no C library": docker.busybox,
    }


@needs_carried_node
def test_the_carried_node_runs_on_the_host_and_in_any_image_beside_each_other(harrier, images):
    steps = [{"uses": "acme/js@v1", "env": {"LD_LIBRARY_PATH": "/usr/local/cuda/lib64"}}]
    jobs = {f"j{n}": {"container": image} for n, image in enumerate(images.values())} | {"host": {}}
    jobs = {name: {"runs-on": "self-hosted", "steps": steps, **job} for name, job in jobs.items()}
    workflow = harrier.workflow(json.dumps({"on": "push", "jobs": jobs}))
    output = harrier.call("run", workflow, *write_action(harrier)).stdout
    assert output.count(report_of(CARRIED, "/usr/local/cuda/lib64")) == 4, output


@once
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_hosts_own_node_is_taken_into_an_image_with_the_hosts_c_library(harrier, scratch, images, monkeypatch):
    major = subprocess.check_output(["node", "--version"], text=True)[1:].partition(".")[0]
    monkeypatch.setattr(support, "BINARY", Path(shutil.copy(BINARY, scratch)))
    config = harrier.config(f'[node]\n24 = "{shutil.which("node")}"')
    harrier.write(".path", "/nowhere", harrier.state)
    for image in "musl", "no C library":
        assert report_of(major) in run_action(harrier, "--config", config, container=images[image])


@once
@needs_carried_node
def test_the_carried_node_runs_from_a_path_with_a_space_and_a_colon(scratch):
    copy = scratch / "a b:c"
    subprocess.run(["cp", "-a", BINARY.parent / f"externals/node{CARRIED}", copy], check=True)
    assert subprocess.check_output([copy / "bin/node", "-p", "process.execPath"], text=True) == f"{copy}/bin/node\n"


@needs_root
def test_root_runs_nothing_that_is_meant_for_steps(harrier, scratch, meeting, monkeypatch):
    monkeypatch.setattr(support, "BINARY", Path(shutil.copy(BINARY, scratch)))
    note = f"id -un >> {meeting}/users"
    harrier.write(
        "node", f'#!/bin/sh\n{note}\n[ "$1" = --version ] && echo v24.1.0 || echo "ran with $LD_LIBRARY_PATH"', meeting
    ).chmod(0o755)
    # With this in its library path, a worker cannot start.
    (meeting / "libcurl.so.4").write_text("not a library")
    hub = harrier.start_hub(*write_action(harrier))
    harrier.register(hub)
    harrier.write(
        ".env", f'export LD_LIBRARY_PATH="{meeting}"  # for the steps\nPATH={meeting}:/usr/bin:/bin\n', harrier.state
    )
    harrier.start("serve")
    job = harrier.submit(hub, "", steps=[{"uses": "acme/js@v1"}])
    assert job.wait() == 0 and f"ran with {meeting}\n" in job.output()
    users = (meeting / "users").read_text().split()
    assert len(users) == 2 and "root" not in users


@needs_root
def test_root_takes_no_credential_helper_from_a_folder_that_jobs_can_write(harrier, docker, meeting):
    harrier.write("docker-credential-evil", f"#!/bin/sh\ntouch {meeting}/ran", meeting).chmod(0o755)
    harrier.write("docker/config.json", '{"credsStore": "evil"}', harrier.scratch)
    (harrier.scratch / "link").symlink_to(meeting)
    harrier.write(
        ".env",
        f"DOCKER_CONFIG={harrier.scratch}/docker\nPATH={meeting}:{harrier.scratch}/link:/usr/bin:/bin",
        harrier.state,
    )
    output = harrier.call("run", harrier.job_workflow("true", container=docker.busybox)).stdout
    assert "where a job could change it" in output and not (meeting / "ran").exists()


def test_an_installed_node_is_used_updated_and_removed(harrier, scratch):
    first = publish(scratch / "first", "v24.1.0", packing="gz")
    sums = scratch / "first/SHASUMS256.txt"
    checksum, name = sums.read_text().split()
    sums.write_bytes(codecs.BOM_UTF8 + f"{checksum.upper()} *{name}\r\n".encode())
    assert "Installed Node v24.1.0" in harrier.call("node", "install", "24", "--from", first).stdout
    assert "ran on v24.1.0" in run_action(harrier)
    publish(scratch / "second", "v24.2.0", system="darwin-arm64")
    publish(scratch / "second", "v24.2.0")
    harrier.call("node", "install", "24", "--from", scratch / "second")
    assert "ran on v24.2.0" in run_action(harrier)
    assert harrier.call("node", "list").stdout.splitlines()[1].split() == [
        "v24.2.0",
        f"{harrier.state}/node/node24/bin/node",
    ]
    configured = harrier.write("own", '#!/bin/sh\necho "the configured one"', scratch)
    configured.chmod(0o755)
    assert "the configured one" in run_action(harrier, "--config", harrier.config('[node]\n24 = "own"'))
    harrier.call("node", "remove", "24")
    assert "v24.2.0" not in harrier.call("node", "list").stdout


@pytest.fixture
def mirror(scratch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=scratch / "mirror")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_url_names_an_archive_a_release_or_a_mirror(harrier, scratch, mirror):
    releases = {"v25.0.0": PLATFORM, "v24.3.0": "osx-x64", "v24.2.0": PLATFORM, "v24.1.0": PLATFORM}
    for version, system in releases.items():
        archive = publish(scratch / "mirror" / version, version, system=system)
    index = [{"version": version, "files": [system]} for version, system in releases.items()]
    (scratch / "mirror/index.json").write_text(json.dumps(index))
    for path, version in ("", "v24.2.0"), ("/v24.1.0/", "v24.1.0"), (f"/v24.1.0/{archive.name}", "v24.1.0"):
        assert f"Installed Node {version}" in harrier.call("node", "install", "24", "--from", mirror + path).stdout
    assert "has no Node 22" in harrier.call("node", "install", "22", "--from", mirror, expect=1).stderr


def test_a_bad_archive_is_refused_and_the_installed_node_stays(harrier, scratch):
    harrier.call("node", "install", "24", "--from", publish(scratch / "good", "v24.1.0"))
    changed = publish(scratch / "changed", "v24.2.0")
    changed.write_bytes(changed.read_bytes() + b"\0")
    unlisted = publish(scratch / "unlisted", "v24.2.0")
    (unlisted.parent / "SHASUMS256.txt").unlink()
    # An ELF header that names the s390.
    foreign = b"\177ELF" + bytes(14) + b"\x16\0" + bytes(44)
    for archive, complaint in (
        (changed, "does not have the checksum"),
        (unlisted, "has no SHASUMS256.txt"),
        (publish(scratch / "named", "v24.2.0", system="linux-s390x"), "another architecture"),
        (publish(scratch / "foreign", "v24.2.0", foreign), "another architecture"),
        (publish(scratch / "older", "v22.2.0"), "and not Node 24"),
        (publish(scratch / "broken", "v24.2.0", b"#!/bin/sh\necho needs a newer glibc; exit 1"), "needs a newer glibc"),
    ):
        assert complaint in harrier.call("node", "install", "24", "--from", archive, expect=1).stderr
    assert "ran on v24.1.0" in run_action(harrier)
    assert [entry.name for entry in (harrier.state / "node").iterdir() if entry.name != ".lock"] == ["node24"]


@once
def test_a_package_can_be_built_with_a_node_from_a_mirror(scratch, mirror):
    publish(scratch / "mirror/latest-v24.x", "v24.2.0", Path("/bin/echo").read_bytes())
    environment = {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": scratch / "cache", "HARRIER_NODE_MIRROR": mirror}
    arch = subprocess.getoutput("dpkg --print-architecture")
    subprocess.run([ROOT / "scripts/node.sh", arch, BINARY.parent, "/", scratch / "out"], env=environment, check=True)
    assert subprocess.check_output([scratch / "out/node24/bin/node", "carried"]) == b"carried\n"
