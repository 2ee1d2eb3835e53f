"""Leases in job containers, Docker actions and a step's own `docker run`."""

import json
import re

import pytest

from fake_hardware import OPENABLE, FakeHost, minor_of, pools_of, uuid_of
from support import is_running, needs_root

pytestmark = needs_root


def run_job(harrier, config, job, expect=0):
    workflow = harrier.workflow(json.dumps({"on": "push", "jobs": {"test": {"runs-on": "self-hosted", **job}}}))
    return harrier.call("run", workflow, "--config", config, expect=expect).stdout


def two_gpus(harrier):
    return (
        FakeHost(harrier)
        .add_nvidia()
        .config('[[pool]]\nname = "a"\ndevices = 2\nselect = { names = ["gpu2", "gpu3"] }')
    )


OWN = f"{minor_of(2)}{minor_of(3)}"
REPORT = f'{OPENABLE} echo "opens [$(open_ones)]"'


@pytest.mark.parametrize("options", ["", "--gpus all", '--device /dev/nvidia0 --device-cgroup-rule "c 195:* rwm"'])
def test_a_job_container_gets_its_lease_and_the_driver_and_nothing_else(harrier, docker, options):
    output = run_job(
        harrier,
        two_gpus(harrier),
        {
            "container": {"image": docker.busybox, "options": options},
            "steps": [
                {"run": f"env -i PATH=/bin sh -c '{REPORT}'"},
                {
                    "run": (
                        'echo "$HARRIER_DEVICES ${CUDA_VISIBLE_DEVICES-unset} $(cat /usr/lib64/libcuda.so.1)"; '
                        "nvidia-smi; ls /dev/nvidiactl"
                    )
                },
                {
                    "uses": f"docker://{docker.busybox}",
                    "with": {"args": 'sh -c "echo action has $HARRIER_DEVICES $(ls /dev/nvidia?)"'},
                },
            ],
        },
    )
    assert f"opens [{OWN}]" in output and "gpu2,gpu3 unset the driver" in output and uuid_of(3) in output
    assert "action has gpu2,gpu3 /dev/nvidia5 /dev/nvidia6" in output


def test_a_steps_own_docker_run_is_held_to_the_lease(harrier, docker):
    flags = ["--gpus all", "--gpus device=1", f"--gpus device={uuid_of(0)}", "--device /dev/nvidia0", ""]
    steps = [{"run": f"docker run --rm {each} {docker.busybox} env -i PATH=/bin sh -c '{REPORT}'"} for each in flags]
    # As under sudo, which drops the variables: the engine's usual place leads to the proxy too.
    steps.append(
        {"run": f"env -i $(which docker) -H {docker.host} run --rm --gpus all {docker.busybox} sh -c '{REPORT}'"}
    )
    output = run_job(harrier, two_gpus(harrier), {"steps": steps})
    assert [line for line in output.splitlines() if line.startswith("opens [")] == [
        f"opens [{each}]" for each in (OWN, OWN[1], "", "", "", OWN)
    ]
    assert f"does not get the GPU {uuid_of(0)}: this job's lease holds gpu2, gpu3" in output


def test_a_privileged_container_is_told_the_hosts_number_of_the_steps_gpu(harrier, docker):
    config = FakeHost(harrier).add_nvidia().config('[[pool]]\nname = "a"\ndevices = 1\nselect = { names = ["gpu5"] }')
    # It is only created, since an engine that is confined itself cannot start one.
    step = f"""echo outside $CUDA_VISIBLE_DEVICES.
        docker inspect $(docker create --privileged -e CUDA_VISIBLE_DEVICES {docker.busybox})"""
    output = run_job(harrier, config, {"steps": [{"run": step}]})
    assert "outside 0." in output and '"CUDA_VISIBLE_DEVICES=5"' in output


def test_a_job_with_no_lease_gets_no_gpu(harrier, docker):
    config = FakeHost(harrier).add_nvidia().config('[[pool]]\nname = "cpu"')
    output = run_job(
        harrier, config, {"container": {"image": docker.busybox, "options": "--gpus all"}, "steps": [{"run": REPORT}]}
    )
    assert "opens []" in output and "this job's lease holds no accelerator" in output


def test_the_next_job_finds_nothing_that_the_last_one_left(harrier, docker, hub):
    gpus = FakeHost(harrier).add_nvidia()
    harrier.start("serve", "--config", gpus.config(pools_of(8), hub))
    first = harrier.submit(
        hub,
        f"""
        (env -i setsid /bin/sh -c 'echo $$ > {gpus.nvml}/0/processes; exec /bin/sleep 600' >/dev/null 2>&1 &)
        until [ -s {gpus.nvml}/0/processes ]; do sleep 0.1; done
        docker run -d --gpus all {docker.busybox} sleep 600
        docker run --rm --ipc=host {docker.busybox} touch /dev/shm/from-container
        touch /dev/shm/nccl-left /tmp/libtpu_lockfile; ipcmk -M 4096; test -e /dev/shm/from-container""",
        "g8",
    )
    assert first.wait() == 0, first.output()
    assert not is_running(int((gpus.nvml / "0/processes").read_text())) and docker.containers() == []
    second = harrier.submit(
        hub, """test -z "$(docker ps -aq)$(ls /dev/shm)$(ipcs -m | grep 0x)" -a ! -e /tmp/libtpu_lockfile""", "g8"
    )
    assert second.wait() == 0 and "quarantined" not in first.output()


def can_open(root, *nodes):
    """Prints + or - for each."""
    return "".join(
        f'case $( (true < {root}{node}) 2>&1) in *"No such device"*) printf +;; *) printf -- -;; esac\n'
        for node in nodes
    )


@pytest.mark.parametrize("in_container", [False, True])
def test_rocm_and_tpu_jobs_get_their_nodes_and_variables(harrier, docker, hub, in_container):
    host = FakeHost(harrier).add_rocm().add_tpus()
    config = host.config(
        """
        [[pool]]
        name = "rocm"
        devices = 1
        select = { names = ["rocm1"] }
        [[pool]]
        name = "tpu"
        devices = 2
        select = { names = ["tpu1", "tpu2", "tpu3"] }
    """,
        hub,
    )
    harrier.start("serve", "--config", config, env={"HIP_VISIBLE_DEVICES": "7"})
    root = "" if in_container else host.root
    more = {"container": {"image": docker.busybox, "options": "--user 1000"}} if in_container else {}
    rocm = harrier.submit(
        hub,
        can_open(root, "/dev/kfd", "/dev/dri/renderD128", "/dev/dri/renderD129", "/dev/vfio/2")
        + 'echo " $ROCR_VISIBLE_DEVICES ${HIP_VISIBLE_DEVICES-unset}"',
        "gfx942",
        **more,
    )
    tpu = harrier.submit(
        hub,
        can_open(root, "/dev/vfio/vfio", *(f"/dev/vfio/{n}" for n in range(4)))
        + 'echo " $TPU_VISIBLE_CHIPS $TPU_CHIPS_PER_PROCESS_BOUNDS $TPU_PROCESS_PORT"',
        "tpu-v5e",
        **more,
    )
    assert rocm.wait() == 0 and "+-+- 0 0\n" in rocm.output()
    assert tpu.wait() == 0 and "+--++ 2,3 1,2,1 8478\n" in tpu.output()


def test_the_doctors_self_test_proves_isolation_and_notices_its_absence(harrier, docker):
    gpus = FakeHost(harrier).add_nvidia()

    def verdicts(config, expect):
        report = json.loads(
            harrier.call("doctor", "--json", "--config", config, "--image", docker.busybox, expect=expect).stdout
        )
        return {check["name"]: (check["status"], check["detail"]) for check in report["checks"]}

    found = verdicts(gpus.config(pools_of(1)), 0)
    for status, detail in found["self-test (host)"], found["self-test (container)"]:
        assert status == "ok" and re.fullmatch(r"a job was given gpu\d, and could open no other device", detail)
    assert "become root" in found["docker"][1]
    # With no toolkit, a request for the GPU fails; and two GPUs with one node cannot be kept apart.
    assert verdicts(gpus.config('[docker]\nnvidia = "request"'), 1)["self-test (container)"][0] == "error"
    for minor in range(8):
        gpus.node(f"alias{minor}", 195, minor)
    twin = gpus.config(f'[[device]]\nname = "twin"\nnodes = {[f"/dev/alias{minor}" for minor in range(8)]}')
    assert "can open" in verdicts(twin, 1)["self-test (host)"][1]
