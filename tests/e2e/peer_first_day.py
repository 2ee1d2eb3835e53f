"""A new operator's first day: the package and the README's commands in a fresh Debian 12, and then the workflows of JAX
and zarr, unedited and side by side. It is not collected by default, needs root, and takes about twelve minutes:

    HARRIER_DEB=FILE HARRIER_STOCK_ACTIONS=FOLDER HARRIER_TOOL_CACHE=FOLDER HARRIER_WHEELS=FOLDER \\
      python3 -m pytest -s tests/e2e/peer_first_day.py

HARRIER_STOCK_ACTIONS  checkout@v3, checkout@v4 and setup-python@v5, each with its action.yml
HARRIER_TOOL_CACHE     Python/3.11.N/x64 and x64.complete, made for /opt/hostedtoolcache, with a pip
HARRIER_WHEELS         A newer pip, hatch, editables, numpy 2.1, pytest and pytest-cov, with all that they need
HARRIER_FAKE_NVML      libfake_nvml.so; the default is that of the release build
HARRIER_TRANSCRIPT     Optional: a file for the operator's commands with their output, and the jobs' logs

The workflows install packages and call outside hosts, so they run only in the guest, which has no route out. The hub
and the other servers are on its loopback, but their files are not in it.
"""

import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from fake_hardware import DRIVER, FakeHost
from outside_hosts import INDEX, OutsideHosts, shell, write
from support import BINARY, PATIENCE, Background, Hub, assert_in_order, needs_root, shared, wait_for
from systemd_rig import Guest

pytestmark = needs_root
TOOLS = "/opt/hostedtoolcache"
HUB_CA = "/etc/ssl/hub.pem"
# As much of zarr's project as its workflow touches.
PROJECT = {
    "pyproject.toml": """
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"

        [project]
        name = "chunks"
        version = "1.0"
        dependencies = ["numpy"]
        optional-dependencies.test = ["pytest", "pytest-cov"]

        [tool.hatch.envs.gputest]
        dependencies = ["numpy~={matrix:numpy}"]
        features = ["test"]
        matrix = [{ python = ["3.11", "3.12"], numpy = ["1.25", "2.1"], version = ["minimal"] }]
        scripts.run-coverage = "pytest -m gpu --cov-config=pyproject.toml --cov=chunks"
        scripts.list-env = "pip list"

        [tool.pytest.ini_options]
        markers = ["gpu"]
    """,
    "src/chunks/__init__.py": """
        import numpy


        def split(length, count):
            return numpy.array_split(numpy.arange(length), count)
    """,
    "tests/test_gpu.py": """
        import errno
        import os

        import pytest

        import chunks

        pytestmark = pytest.mark.gpu


        def test_numpy_works():
            assert [int(chunk.sum()) for chunk in chunks.split(4, 2)] == [1, 5]


        def test_one_gpu_of_the_eight_is_in_reach():
            errors = []
            for minor in range(8):
                with pytest.raises(OSError) as refusal:
                    open(f"/dev/nvidia{minor}")
                errors.append(refusal.value.errno)
            assert errors.count(errno.ENXIO) == 1 and os.environ["CUDA_VISIBLE_DEVICES"] == "0"
    """,
}
# Where a driver would have put them, so that Harrier needs no [discovery]. Only the fake library reads FAKE_NVML.
INSTALL_GPUS = f"""
cd /opt/gpus/host
cp -a dev/nvidia* /dev
cp -a usr/bin/nvidia-smi /usr/bin
cp usr/lib/*/libcuda.so.{DRIVER} /usr/lib/$(uname -m)-linux-gnu
cp ../libfake_nvml.so /usr/lib/$(uname -m)-linux-gnu/libnvidia-ml.so.1
mount --bind proc/driver /proc/driver
mount --bind sys/bus/pci/devices /sys/bus/pci/devices
systemctl set-environment FAKE_NVML=$PWD/nvml
echo FAKE_NVML=$PWD/nvml > /etc/environment
echo 'Defaults env_file=/etc/environment' > /etc/sudoers.d/fake-nvml
"""


def given(name):
    if not os.environ.get(name):
        pytest.skip(f"{name} is not set; see the head of this file")
    return Path(os.environ[name]).resolve()


class Day:
    def __init__(self, guest, scratch):
        self.guest, self.scratch, self.started = guest, scratch, []
        self.outside = OutsideHosts(scratch)
        self.transcript = Path(os.environ.get("HARRIER_TRANSCRIPT", scratch / "transcript.txt"))
        self.transcript.write_text("")

    def record(self, text):
        print(text, flush=True)
        with self.transcript.open("a") as file:
            file.write(text + "\n")

    def type(self, command, expect=0):
        """As the operator, who is not root but has sudo. systemd puts the shell in a cgroup, as it does a login."""
        write(self.guest.root / "home/operator/.command", command)
        done = subprocess.run(
            self.guest.command("exec systemd-run --quiet --collect --pipe --wait su - operator -c 'sh .command'"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=5 * PATIENCE,
        )
        self.record(f"$ {command}\n{done.stdout}" + (f"[exit code {done.returncode}]\n" if done.returncode else ""))
        assert expect in (None, done.returncode)
        return done.stdout

    def start_outside(self, *arguments, cwd=None):
        """A command of a second copy of Harrier, which shares only the network with the guest."""
        self.started.append(
            Background(
                ["nsenter", f"--net=/proc/{self.guest.init}/ns/net", self.scratch / "copy/usr/bin/harrier", *arguments],
                self.scratch / f"{arguments[0]}-{len(self.started)}.log",
                cwd=cwd,
                env={"PATH": "/usr/bin:/bin", "HOME": str(self.scratch)},
            )
        )
        return self.started[-1]

    def start_hub(self, deb, stock_actions):
        shell(f'dpkg-deb --extract "{deb}" copy', self.scratch)
        for release in "checkout@v3", "checkout@v4", "setup-python@v5":
            name, tag = release.split("@")
            self.commit(self.scratch / "actions/actions" / name, stock_actions / release, tag)
        state = self.scratch / "hub-state"
        self.hub = Hub(self.start_outside("hub", "--state-dir", state, "--actions", self.scratch / "actions"), state)
        write(self.guest.root / HUB_CA[1:], self.hub.ca_file.read_bytes())

    @staticmethod
    def commit(repository, files, tag):
        shell(
            f'git init -qb main; git --work-tree "{files}" add -Af; '
            f"git -c user.name=Test -c user.email=test@example.invalid commit -qm {tag}; "
            f"git tag {tag}; git reset -q --hard",
            repository,
        )

    def submit(self, workflow):
        repository, path = self.scratch / workflow.partition("-")[0], f".github/workflows/{workflow}"
        if not repository.exists():
            files = self.scratch / f"{repository.name}-files"
            for name, text in PROJECT.items():
                write(files / name, textwrap.dedent(text).lstrip())
            write(files / path, shared(f"workflows/{path}").read_bytes())
            self.commit(repository, files, "v1")
        flags = [*self.hub.run_flags, "--state-dir", self.scratch / "client-state"]
        return self.start_outside("run", path, *flags, cwd=repository)

    def finish(self, run, title):
        code = run.process.wait(500 + 5 * PATIENCE)
        self.record(f"--- {title}\n{run.output()}")
        # JAX's jobs have continue-on-error, with which a run succeeds whatever they do.
        assert code == 0 and "##[error]" not in run.output(), title
        return run.output()

    def tool_cache(self):
        """Every entry's name, owner, mode, size and time of change."""
        return self.guest.run(f"find {TOOLS} -printf '%p %u %m %s %C@\\n' | sort | sha256sum")


@pytest.fixture
def day(scratch):
    """A host with Docker, eight GPUs and a tool cache, whose operator has the package in their home folder."""
    deb, actions, tools, wheels = (given(f"HARRIER_{n}") for n in ("DEB", "STOCK_ACTIONS", "TOOL_CACHE", "WHEELS"))
    jax = shared("workflows/.github/workflows/jax-build.yml").read_text()
    guest = Guest("docker-host")
    day = Day(guest, scratch)
    try:
        day.image = re.search('container: "(.*)"', jax)[1]
        day.outside.add_debian(guest, deb)
        day.outside.add_cuda()
        day.outside.add_wheels(wheels)
        day.outside.add_build_image(day.image)
        write(guest.root / "etc/hostname", "gpu-host\n")
        guest.boot()

        gpus = guest.root / "opt/gpus"
        gpus.mkdir()
        FakeHost(SimpleNamespace(scratch=gpus, environment={})).add_nvidia()
        shutil.copy(os.environ.get("HARRIER_FAKE_NVML", BINARY.parent / "libfake_nvml.so"), gpus / "libfake_nvml.so")
        guest.run(INSTALL_GPUS)
        shell(f'cp -a --no-preserve=ownership "{tools}" .{TOOLS}', guest.root)
        guest.run("useradd -m -g users operator; echo 'operator ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/operator")
        shutil.copy(deb, guest.root / "home/operator")
        with day.outside.serving(guest):
            guest.run("echo 127.0.1.1 gpu-host >> /etc/hosts; apt-get update")
            day.start_hub(deb, actions)
            try:
                yield day
            finally:
                day.record("--- The journal\n" + guest.run("journalctl --no-pager -u harrier"))
    finally:
        for background in day.started:
            background.process.kill()
        guest.remove()


def test_jax_and_zarr_pass_from_the_package_alone(day):
    guest = day.guest
    assert guest.run("ip route show default; command -v node nodejs git python3 || true") == ""
    day.type("sudo apt install -y ./harrier_*.deb")
    assert guest.run("systemctl is-active harrier; command -v node nodejs || true") == "active\n"

    register = f"sudo harrier register --url {day.hub.url}/OWNER/REPO --token {day.hub.token} --ca-file {HUB_CA}"
    day.type(f"{register} --labels gpu-runner --count 8 --devices 1 --runner-version latest")
    day.type(f"{register} --labels linux-arm64-c4a-16 --name builder --count 2 --runner-version latest")
    wait_for(lambda: guest.run("harrier status --json").count('"idle"') == 10, "ten idle runners")
    day.type("sudo harrier status")
    day.type("harrier status", expect=None)
    assert day.type("sudo harrier devices").count("H100") == 8
    day.type("sudo harrier doctor")

    # What zarr's workflow asks of any host.
    day.type("echo '%harrier-job ALL=(ALL) NOPASSWD: ALL' | sudo tee /etc/sudoers.d/harrier")
    day.type(f"printf '[jobs]\\ntool_cache = \"{TOOLS}\"\\n' | sudo tee -a /etc/harrier/harrier.toml")
    day.type("sudo harrier reload")
    tools = day.tool_cache()

    jax, zarr = day.submit("jax-build.yml"), day.submit("zarr-gpu.yml")
    zarr.wait_for_output("Cuda compilation tools")
    assert day.type("sudo harrier status").count(" busy") == 3
    first = day.finish(zarr, "zarr")
    assert_in_order(
        first,
        "Initializing the repository",
        "Setting up cuda-toolkit-12-6",
        "GPU 0: NVIDIA H100 (UUID: GPU-",
        "\n/usr/local/cuda/bin:",
        "\n/usr/local/cuda/extras/CUPTI/lib64:",
        "Cuda compilation tools, release 12.6",
        "Successfully set up CPython (3.11.",
        "Successfully installed pip-",
        " hatch-",
        " 2 passed",
        "Cache saved",
        "Device record",
    )

    # With no newer pip to install, `pip` stays the operator's script, whose first line names the operator's Python.
    shutil.rmtree(day.outside.folder / INDEX / "pip")
    second = day.finish(day.submit("zarr-gpu.yml"), "zarr again, with no newer pip")
    assert_in_order(second, "Requirement already satisfied: pip", " 2 passed")
    assert "Successfully installed pip-" not in second
    assert "Defaulting to user installation" not in first + second and day.tool_cache() == tools

    assert " 2 passed" in day.type("sudo harrier logs")
    day.type(f"sudo harrier doctor --image {day.image}")

    assert jax.process.poll() is None, jax.output()
    built = day.finish(jax, "JAX")
    assert built.count("Initializing the repository") == built.count("\npyproject.toml\n") == 2
    assert built.rpartition("JOB ")[2].count(" success ") == 2 + 1
    assert guest.run(f"docker run --rm {day.image} sh -c 'command -v node nodejs || true'") == ""
    assert guest.run("docker ps -qa; docker network ls -qf type=custom") == ""
    assert guest.run("journalctl -q -u harrier -p warning") == ""
