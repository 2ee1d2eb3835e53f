"""The check before a job, and what each driver's signs of health mean."""

import contextlib
import json
import subprocess

from fake_hardware import FakeHost
from support import needs_root, wait_for

pytestmark = needs_root

SHOW = 'echo "has $HARRIER_DEVICES."'


def serve_one_runner(harrier, hub, host, devices, more=""):
    """With the usual interval, so that no round of the daemon's comes between."""
    harrier.start("serve", "--config", host.config(f'{more}\n[[pool]]\nname = "a"\ndevices = {devices}', hub))
    harrier.wait_for_states("idle")
    wait_for(lambda: all(device["state"] == "free" for device in harrier.status()["devices"]), "the first checks")


def quarantines(harrier):
    return {each["name"]: each["reason"] for each in harrier.status()["devices"] if each["state"] == "quarantined"}


def cards(host, count):
    for number in range(count):
        host.node(f"card{number}", 1, (5, 7, 8, 9)[number])
    return "".join(f'[[device]]\nname = "card{n}"\nnodes = ["/dev/card{n}"]\n' for n in range(count))


@contextlib.contextmanager
def held_open(path):
    with path.open() as node:
        holder = subprocess.Popen(["sleep", "600"], stdin=node)
    try:
        yield holder
    finally:
        holder.kill()
        holder.wait()


def test_a_missing_and_a_sick_card_are_passed_over_and_a_busy_one_is_waited_for(harrier, hub, scratch):
    host = FakeHost(harrier)
    probe = f'[health]\nprobe = "test ! -e {scratch}/$HARRIER_DEVICES-is-sick"\n'
    serve_one_runner(harrier, hub, host, 1, probe + cards(host, 3))
    (host.root / "dev/card0").unlink()
    (scratch / "card1-is-sick").touch()
    with held_open(host.root / "dev/card2") as holder:
        run = harrier.submit(hub, SHOW)
        run.wait_for_output("Waiting for 1 device(s)")
        found = quarantines(harrier)
    assert "is missing" in found["card0"] and "probe command exited" in found["card1"]
    assert f"in use by process {holder.pid}" in found["card2"]
    assert run.wait() == 0 and "has card2." in run.output()
    assert "card0 failed its check before this job" in run.output() and sorted(quarantines(harrier)) == [
        "card0",
        "card1",
    ]


def test_a_job_that_waits_gets_a_device_that_is_resumed(harrier, hub):
    gpus = FakeHost(harrier).add_nvidia(1)
    serve_one_runner(harrier, hub, gpus, 1)
    gpus.write("nvml/0", ecc=2)
    run = harrier.submit(hub, SHOW)
    run.wait_for_output("Waiting for 1 device(s)")
    harrier.call("resume", "gpu0")
    assert run.wait() == 0 and "has gpu0." in run.output() and "host's fault" not in run.output()


def test_one_probe_checks_a_lease_and_a_hanging_gpu_does_not_take_its_neighbour_along(harrier, hub):
    gpus = FakeHost(harrier).add_nvidia(4)
    serve_one_runner(harrier, hub, gpus, 2, '[health]\ntimeout = "2s"')
    gpus.write("nvml", starts="")
    healthy = harrier.submit(hub, f'echo "probes [$(cat {gpus.nvml}/starts)] for $HARRIER_DEVICES"')
    assert healthy.wait() == 0 and "probes [.] for gpu0,gpu1" in healthy.output()
    gpus.write("nvml/1", hang="")
    run = harrier.submit(hub, SHOW)
    assert run.wait() == 0 and "has gpu2,gpu3." in run.output()
    assert list(quarantines(harrier)) == ["gpu1"] and "no answer" in quarantines(harrier)["gpu1"]


def test_the_fabric_is_judged_by_its_status_or_else_by_its_manager(harrier, hub):
    gpus = FakeHost(harrier).add_nvidia(3)
    gpus.write("sys/bus/pci/devices/0000:c4:00.0", vendor="0x10de", **{"class": "0x068000"})
    gpus.write("proc/812", comm="nv-fabricmanage\n")
    serve_one_runner(harrier, hub, gpus, 3, '[health]\nwait_limit = "100ms"')
    (gpus.root / "proc/812/comm").unlink()
    gpus.write("nvml/0", fabric=3, fabric_status=0)
    gpus.write("nvml/1", fabric=3, fabric_status=999)
    assert harrier.submit(hub, "true").wait() == 1
    found = quarantines(harrier)
    assert sorted(found) == ["gpu1", "gpu2"]
    assert "failed to join the NVLink fabric" in found["gpu1"] and "runs no Fabric Manager" in found["gpu2"]


def test_an_nvlink_xid_quarantines_only_if_the_driver_asks_for_a_reset(harrier, hub):
    gpus = FakeHost(harrier).add_nvidia(1)
    serve_one_runner(harrier, hub, gpus, 1)
    mild = harrier.submit(hub, f"echo 145 >> {gpus.nvml}/0/xids")
    assert mild.wait() == 0 and "Xid 145 (an NVLink error)" in mild.output() and not quarantines(harrier)
    grave = harrier.submit(hub, f"echo 1 > {gpus.nvml}/0/recovery")
    assert grave.wait() == 0 and quarantines(harrier) == {"gpu0": "the driver asks for a reset"}


def test_a_monitor_may_hold_an_amd_node_but_a_process_with_a_queue_may_not(harrier, hub):
    host = FakeHost(harrier).add_rocm()
    # A real node of the GPU's cannot be opened with no driver behind it.
    (host.root / "proc/77/fd").mkdir(parents=True)
    (host.root / "proc/77/fd/3").symlink_to(host.root / "dev/dri/renderD129")
    serve_one_runner(harrier, hub, host, 1)
    host.write("sys/class/kfd/kfd/proc/99999999/queues/0", gpuid=4100)
    run = harrier.submit(hub, SHOW)
    assert run.wait() == 0 and "has rocm1." in run.output()
    assert quarantines(harrier) == {"rocm0": "it is in use by process 99999999"}


def test_the_doctor_warns_of_gpus_without_persistence_mode(harrier):
    gpus = FakeHost(harrier).add_nvidia(3)
    gpus.write("nvml/0", persistence=1)
    gpus.write("nvml/1", persistence=0)
    report = json.loads(harrier.call("doctor", "--json", "--no-self-test", "--config", gpus.config("")).stdout)
    [check] = [check for check in report["checks"] if check["name"] == "persistence mode"]
    assert check["status"] == "warning" and check["detail"].startswith("off for gpu1, so")
