"""The tarball on a host that has nothing, and the program with Ubuntu 22.04's libraries."""

import json
import re
import shutil
import subprocess
import tarfile

import pytest

from fake_hardware import FakeHost, uuid_of
from node_rig import write_action
from support import BINARY, CACHE, PATIENCE, needs_root, once

# A root of busybox alone, with no C library and no network.
IN_BARE_ROOT = """
root=$1; shift
mount --bind "$root" "$root"; cd "$root"
mount --rbind /dev dev; mount --rbind /sys sys; mount -t proc none proc; ip link set lo up
pivot_root . old; exec chroot . /bin/sh -c "umount -l /old; $*"
"""


@pytest.fixture
def bare_root(scratch, packages):
    root = scratch / "root"
    for folder in "bin", "dev", "etc", "old", "proc", "sys", "tmp", "run/lock":
        (root / folder).mkdir(parents=True)
    for folder in "tmp", "run/lock":
        (root / folder).chmod(0o1777)
    shutil.copy("/bin/busybox", root / "bin")
    subprocess.run(["chroot", root, "/bin/busybox", "--install", "-s", "/bin"], check=True)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n")
    with tarfile.open(packages.tarball("1.0")) as tarball:
        tarball.extractall(root / "my tools")
    return root


@once
@needs_root
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_doctor_reports_from_the_tarball_on_a_host_with_nothing(harrier, bare_root, packages, user):
    assert packages.tarball("1.0").stat().st_size < 50_000_000
    gpus = FakeHost(harrier).add_nvidia(2)
    subprocess.run(["cp", "-a", gpus.root, bare_root / "host"], check=True)
    shutil.copy(BINARY.parent / "libfake_nvml.so", bare_root)
    shutil.copy(BINARY.parent / "libfake_cuda.so", bare_root / "bin/libcuda.so.1")
    (bare_root / "tmp/pat").write_text("pat-secret-1")
    (bare_root / "tmp/h.toml").write_text(
        '[github]\nurl = "https://127.0.0.1:9/acme"\ntoken_file = "pat"\n'
        '[discovery]\nroot = "/host"\nnvml_library = "/libfake_nvml.so"'
    )
    (bare_root / "tmp/doctor.sh").write_text(
        "export FAKE_NVML=/host/nvml LD_LIBRARY_PATH=/bin "
        "https_proxy=http://u:proxy-secret-2@127.0.0.1:9 KEY=secret-3\n"
        'exec "/my tools/harrier-1.0/bin/harrier" doctor --config /tmp/h.toml --report /tmp/report.json'
    )
    command = ["unshare", "-mn", "sh", "-ec", IN_BARE_ROOT, "sh", bare_root, f"su {user} -c 'sh /tmp/doctor.sh'"]
    done = subprocess.run(
        command, env={"PATH": "/usr/sbin:/usr/bin:/bin"}, capture_output=True, text=True, timeout=PATIENCE
    )
    assert "Wrote /tmp/report.json" in done.stdout, done.stdout + done.stderr

    text = (bare_root / "tmp/report.json").read_text()
    report = json.loads(text)
    assert not re.search(r"secret-\d", text)
    checks = {check["name"]: check for check in report["checks"]}
    assert checks["cuda"]["status"] == "ok" and "harrier node install 24" in checks["node"]["detail"]
    assert [device["id"] for device in report["discovery"]["devices"]] == [uuid_of(0), uuid_of(1)]
    assert {"call": "DeviceGetCount_v2", "arguments": ["=02000000"], "code": 0} in report["driver"]["nvml"]
    assert "c 195:3 mode" in report["driver"]["nodes"]["/host/dev/nvidia3"]
    assert (
        (report["isolation"]["private_tmp"] == "works")
        == (report["isolation"]["overlay"] == "works")
        == (user == "root")
    )
    assert report["isolation"].get("device_filter", "").startswith("works") == (user == "root")


@needs_root
@pytest.mark.parametrize(
    "fault, words", [("init", "cuInit gave error 802"), ("square", "square of 7"), ("count", "not just its own")]
)
def test_doctor_notices_a_gpu_that_cuda_cannot_use(harrier, scratch, fault, words):
    shutil.copy(BINARY.parent / "libfake_cuda.so", scratch / "libcuda.so.1")
    config = FakeHost(harrier).add_nvidia(2).config("")
    done = harrier.call(
        "doctor", "--config", config, env={"LD_LIBRARY_PATH": str(scratch), "FAKE_CUDA": fault}, expect=1
    )
    assert re.search(f"^error +cuda: .*{words}", done.stdout, re.MULTILINE), done.stdout


@once
def test_a_job_runs_with_the_libcurl_of_ubuntu_22_04(harrier, scratch):
    old = CACHE / "old-curl/lib/libcurl.so.4"
    if not old.exists():
        pytest.skip("needs libcurl 7.81, which ./dev test installs if micromamba is there")
    # That library alone. It finds its own dependencies beside its real path.
    harrier.environment["LD_PRELOAD"] = str(old)
    hub = harrier.start_hub(*write_action(harrier))
    harrier.register(hub, "--runner-version", "latest")
    daemon = harrier.start("serve")
    job = harrier.submit(hub, "", steps=[{"uses": "acme/js@v1", "env": {"LD_PRELOAD": ""}}])
    assert job.wait() == 0 and ": 42 [" in job.output()
    loaded = {line.split()[-1] for line in open(f"/proc/{daemon.pid}/maps") if "libcurl" in line}
    assert loaded == {str(old.resolve())}


@once
def test_the_package_asks_for_nothing_newer_than_ubuntu_22_04_has(packages):
    if "bookworm" not in open("/etc/os-release").read():
        pytest.skip("needs Debian 12, which the released packages are built on")
    jammy = {"libc6": "2.35", "libstdc++6": "12.3", "libpcre2-8-0": "10.39", "libsystemd0": "249.11"}
    jammy |= {"libsqlite3-0": "3.37.2"}
    jammy |= {"libyaml-0-2": "0.2.2", "libssl3": "3.0.2", "libcurl4": "7.81.0", "libarchive13": "3.6.0"}
    depends = subprocess.check_output(["dpkg-deb", "-f", packages.deb("1.0"), "Depends"], text=True)
    least = dict(re.findall(r"(\S+) \(>= (\S+)\)", depends))
    assert least.keys() == jammy.keys()
    for name, version in least.items():
        subprocess.run(["dpkg", "--compare-versions", version, "le", jammy[name]], check=True)
