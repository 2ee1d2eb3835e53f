"""Discovery, leases and handover on fake accelerators, with real device nodes and cgroups."""

import json
import os
import random
import re
import signal
import subprocess

import pytest

from fake_hardware import DRIVER, OPENABLE, FakeHost, minor_of, pools_of, uuid_of
from support import is_running, needs_root, wait_for

pytestmark = needs_root


@pytest.fixture
def gpus(harrier):
    return FakeHost(harrier).add_nvidia()


def survey(harrier, config):
    return json.loads(harrier.call("devices", "--json", "--config", config).stdout)


def device_states(harrier):
    return {device["name"]: device for device in harrier.status()["devices"]}


def wait_for_device(harrier, name, state):
    return wait_for(
        lambda: (device := device_states(harrier).get(name, {})).get("state") == state and device,
        f"{name} to be {state}",
    )


def wait_for_quarantine(harrier, name, reason):
    """On a busy machine another reason may come first."""
    wait_for(lambda: reason in wait_for_device(harrier, name, "quarantined")["reason"], reason)


def hold_until(file):
    return f'echo "has $HARRIER_DEVICES."; while [ ! -e {file} ]; do sleep 0.2; done'


def test_nvidia_gpus_and_mig_instances_are_described(harrier, gpus):
    gpus.write("nvml/7", slots=3)
    for slot in 0, 2:
        gpus.write(f"nvml/7/{slot}", uuid=f"MIG-{slot}", slices=3, memory=40192 << 20, gi=slot + 1, ci=0)
    gpus.write(
        "proc/driver/nvidia-caps",
        **{"mig-minors": "gpu2/gi3/access 30\ngpu2/gi3/ci0/access 31\ngpu2/gi3/ci1/access 32"},
    )
    gpus.write("nvml/6", code=4)
    gpus.write("nvml/7/0", name="NVIDIA H100 NVL MIG 3g.47gb")
    devices = survey(harrier, gpus.config(""))["devices"]
    assert [device["name"] for device in devices] == [*(f"gpu{n}" for n in range(6)), "gpu7-mig0", "gpu7-mig2"]
    assert (
        devices[4].items()
        >= {
            "id": uuid_of(4),
            "driver": DRIVER,
            "numa_node": 1,
            "nodes": ["/dev/nvidia7"],
            "memory_bytes": 80 << 30,
            "bus_id": "0000:14:00.0",
        }.items()
    )
    assert devices[0]["labels"] == ["gpu", "nvidia", "cuda", "h100", "sm_90", "cuda-12", "cuda-12.6"]
    assert [devices[0]["links"][uuid_of(n)] for n in (1, 2, 4)] == [120, 20, 10]
    assert devices[7]["nodes"] == ["/dev/nvidia2", "/dev/nvidia-caps/nvidia-cap30", "/dev/nvidia-caps/nvidia-cap31"]
    assert "mig-3g.47gb" in devices[6]["labels"] and "mig-3g.40gb" in devices[7]["labels"]
    assert "NVIDIA H100 80GB HBM3" in harrier.call("devices", "--config", gpus.config("")).stdout


def test_rocm_gpus_and_tpus_are_described(harrier):
    devices = survey(harrier, FakeHost(harrier).add_rocm().add_tpus().config(""))["devices"]
    assert [(device["name"], device["nodes"]) for device in devices] == [
        ("rocm0", ["/dev/dri/renderD128"]),
        ("rocm1", ["/dev/dri/renderD129"]),
        *((f"tpu{n}", [f"/dev/vfio/{n}"]) for n in range(4)),
    ]
    assert (devices[0]["id"], devices[0]["labels"]) == (
        "GPU-f901ead3a2ecd4a6",
        ["gpu", "amd", "rocm", "gfx942", "mi300x"],
    )
    assert devices[0]["links"] == {devices[1]["id"]: 100}
    assert (devices[2]["labels"], devices[2]["bus_id"]) == (["tpu", "tpu-v5e"], "0000:00:05.0")


def test_jobs_of_every_size_share_eight_gpus_and_can_open_only_their_own(harrier, hub, gpus, meeting):
    harrier.start("serve", "--config", gpus.config(pools_of(1, 2, 4, 8), hub))
    runners = harrier.wait_for_states(*["idle"] * 15)
    assert {"g1", "gpu", "h100", "sm_90", "cuda-12.6"} <= set(runners[0]["labels"])
    sizes = [1] * 8 + [2] * 4 + [4] * 3 + [8] * 2
    random.Random(6).shuffle(sizes)
    # A folder can be made only once, so a device that is in two jobs fails one of them.
    script = f"""for device in ${{HARRIER_DEVICES//,/ }}; do mkdir {meeting}/$device; done
        visible=${{CUDA_VISIBLE_DEVICES-unset}}
        echo "lease $HARRIER_DEVICES $visible $(env -i /bin/sh -c '{OPENABLE} open_ones {gpus.root}')"
        sleep 0.3
        for device in ${{HARRIER_DEVICES//,/ }}; do rmdir {meeting}/$device; done"""
    jobs = {f"job{n}": {"runs-on": f"g{size}", "steps": [{"run": script}]} for n, size in enumerate(sizes)}
    output = harrier.call("run", harrier.workflow(json.dumps({"on": "push", "jobs": jobs})), *hub.run_flags).stdout
    leases = [line.partition("lease ")[2].split() for line in output.splitlines() if "lease gpu" in line]
    assert sorted(len(names.split(",")) for names, _, _ in leases) == sorted(sizes)
    for names, visible, openable in leases:
        indices = [int(name[3:]) for name in names.split(",")]
        assert visible == ("0" if len(indices) == 1 else "unset")
        assert openable == "".join(sorted(str(minor_of(index)) for index in indices))


def test_a_runner_is_offered_only_while_its_devices_can_be_had(harrier, hub, gpus, meeting):
    harrier.start("serve", "--config", gpus.config(pools_of(4, 8), hub))
    harrier.wait_for_states("idle", "idle", "idle")
    four = harrier.submit(hub, hold_until(meeting / "go"), "g4")
    four.wait_for_output("has gpu0,gpu1,gpu2,gpu3.")
    waiting = harrier.wait_for_states("busy", "idle", "waiting")[2]
    assert "waiting for 8 free device(s); gpu0, gpu1, gpu2, gpu3: leased to " in waiting["reason"]
    wait_for(lambda: hub.online_runners() == 2, "the server to see one runner offline")
    eight = harrier.submit(hub, 'echo "has $HARRIER_DEVICES."', "g8")
    (meeting / "go").touch()
    assert (four.wait(), eight.wait()) == (0, 0) and "Waiting for 8" not in eight.output()


def test_a_job_that_slips_in_waits_in_line_and_says_why(harrier, hub, gpus, meeting):
    """Two jobs reach the daemon while it is stopped, so it has no time to withdraw the second runner."""
    daemon = harrier.start("serve", "--config", gpus.config(pools_of(8) + pools_of(8).replace("g8", "also"), hub))
    harrier.wait_for_states("idle", "idle")
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        runs = [harrier.submit(hub, hold_until(meeting / "go"), label) for label in ("g8", "also")]
        wait_for(lambda: sum(b"job_queued" in file.read_bytes() for file in hub.folder.glob("runs/*/events")) == 2)
        # The hub sends the offers before it answers this.
        hub.runners()
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    wait_for(
        lambda: any("Waiting for 8 device(s), first in line. gpu0, gpu1" in run.output() for run in runs), "the wait"
    )
    assert sum("has gpu0" in run.output() for run in runs) <= 1
    (meeting / "go").touch()
    assert [run.wait() for run in runs] == [0, 0]


def test_harriers_with_different_state_folders_never_share_a_device(harrier, gpus, meeting):
    def start(folder):
        return harrier.start(
            "run",
            harrier.job_workflow(hold_until(meeting / "go")),
            "--config",
            gpus.config(""),
            "--devices",
            4,
            "--state-dir",
            harrier.scratch / folder,
        )

    first = start("one")
    first.wait_for_output("has gpu")
    second = start("two")
    second.wait_for_output("has gpu")
    had = re.findall(r"^has (\S+)\.$", first.output() + second.output(), re.MULTILINE)
    assert sorted(",".join(had).split(",")) == [f"gpu{n}" for n in range(8)]
    (meeting / "go").touch()
    assert (first.wait(), second.wait()) == (0, 0)


def test_a_failing_and_a_hanging_gpu_are_quarantined_and_the_rest_work_on(harrier, hub, gpus, meeting):
    config = gpus.config('[health]\ntimeout = "3s"\ninterval = "1s"\n' + pools_of(1), hub)
    daemon = harrier.start("serve", "--config", config)
    harrier.wait_for_states(*["idle"] * 8)
    gpus.write("nvml/2", code=15)
    gpus.write("nvml/5", hang="")
    wait_for_quarantine(harrier, "gpu2", "GPU is lost")
    wait_for_quarantine(harrier, "gpu5", "no answer")

    daemon.stop()
    harrier.start("serve", "--config", config)
    harrier.wait_for_states(*["idle"] * 6, "waiting", "waiting")
    script = (
        f"touch {meeting}/$HARRIER_DEVICES; while [ $(ls {meeting} | wc -l) -lt 6 ]; do sleep 0.2; done\n"
        f"{OPENABLE} test $(open_ones {gpus.root} | wc -c) = 1"
    )
    runs = [harrier.submit(hub, script, "g1") for _ in range(6)]
    assert [run.wait() for run in runs] == [0] * 6
    assert sorted(file.name for file in meeting.iterdir()) == [f"gpu{n}" for n in (0, 1, 3, 4, 6, 7)]

    (gpus.nvml / "2/code").unlink()
    (gpus.nvml / "5/hang").unlink()
    harrier.wait_for_states(*["idle"] * 8)


def test_a_fatal_xid_is_the_hosts_fault_and_lasts_until_resume(harrier, hub):
    gpus = FakeHost(harrier).add_nvidia(1)
    config = gpus.config('[health]\ninterval = "200ms"\n' + pools_of(1).replace("runners = 8", ""), hub)
    daemon = harrier.start("serve", "--config", config)
    harrier.wait_for_states("idle")
    for name in "used", "busy", "xids":
        (gpus.nvml / "0" / name).touch()
        (gpus.nvml / "0" / name).chmod(0o666)
    use = f"cd {gpus.nvml}/0; echo {3 << 30} > used; echo 97 > busy; sleep 4; echo 0 > used; echo 0 > busy"
    mild = harrier.submit(hub, f"{use}; echo 31 >> xids; echo 109 >> xids", "g1")
    assert mild.wait() == 0 and "host's fault" not in mild.output()
    for text in uuid_of(0), f"driver {DRIVER}", "peak memory 3 GiB", "97% at most", "Xid 31 (an invalid memory access)":
        assert text in mild.output().partition("Device record")[2]

    fatal = harrier.submit(hub, f"echo 79 >> {gpus.nvml}/0/xids; exit 1", "g1")
    assert fatal.wait() == 1
    assert "##[error]gpu0 had a hardware fault during this job: Xid 79" in fatal.output()
    daemon.stop()
    harrier.start("serve", "--config", config)
    assert "Xid 79" in harrier.wait_for_states("withdrawn")[0]["reason"]
    harrier.call("resume", "gpu0")
    assert harrier.submit(hub, "true", "g1").wait() == 0


def test_a_gpu_is_not_offered_until_it_has_joined_the_fabric(harrier, hub):
    gpus = FakeHost(harrier).add_nvidia(1)
    gpus.write("nvml/0", fabric=2)
    config = gpus.config('[health]\ninterval = "200ms"\n' + pools_of(1).replace("runners = 8", ""), hub)
    harrier.start("serve", "--config", config)
    wait_for(lambda: "nvidia-fabricmanager" in str(harrier.runners()))
    gpus.write("nvml/0", fabric=3)
    assert harrier.submit(hub, "true", "g1").wait() == 0


def test_the_operators_probe_and_reset_and_a_foreign_holder(harrier, hub, scratch):
    host = FakeHost(harrier)
    host.node("card0", 1, 7)
    config = host.config(
        f"""
        [health]
        settle = "200ms"
        interval = "300ms"
        [[device]]
        name = "card0"
        nodes = ["/dev/card0"]
        env = {{ CARD = "0" }}
        probe = "test ! -e {scratch}/sick || {{ echo $HARRIER_DEVICES is sick; exit 3; }}"
        reset = "rm {scratch}/sick"
        [[pool]]
        name = "cards"
        devices = 1
    """,
        hub,
    )
    (scratch / "sick").touch()
    harrier.start("serve", "--config", config)
    wait_for(lambda: not (scratch / "sick").exists(), "the reset")
    harrier.wait_for_states("idle")
    with (host.root / "dev/card0").open() as node:
        holder = subprocess.Popen(["sleep", "600"], stdin=node)
    try:
        wait_for_quarantine(harrier, "card0", f"in use by process {holder.pid} (sleep)")
    finally:
        holder.kill()
        holder.wait()
    assert harrier.submit(hub, 'test "$CARD $HARRIER_DEVICES" = "0 card0"').wait() == 0


def test_a_killed_worker_leaves_its_gpu_clean(harrier, hub, meeting):
    gpus = FakeHost(harrier).add_nvidia(1)
    harrier.start("serve", "--config", gpus.config('[[pool]]\nname = "one"\ndevices = 1', hub))
    run = harrier.submit(
        hub, f"touch /tmp/mine /dev/shm/mine; echo $$ > {gpus.nvml}/0/processes; " + hold_until(meeting / "go")
    )
    run.wait_for_output("has gpu0.")
    os.kill(harrier.runners()[0]["job"]["worker_pid"], signal.SIGKILL)
    assert run.wait() == 1
    assert harrier.submit(hub, "test ! -e /tmp/mine -a ! -e /dev/shm/mine").wait() == 0
    assert not is_running(int((gpus.nvml / "0/processes").read_text()))
    assert not list(harrier.state.glob("remains/*"))


def test_a_restarted_daemon_adopts_the_lease_and_a_device_can_be_drained(harrier, hub, meeting):
    gpus = FakeHost(harrier).add_nvidia(2)
    config = gpus.config('[[pool]]\nname = "one"\nrunners = 2\ndevices = 1', hub)
    daemon = harrier.start("serve", "--config", config)
    harrier.wait_for_states("idle", "idle")
    first = harrier.submit(hub, hold_until(meeting / "go"))
    first.wait_for_output("has gpu")
    daemon.stop(signal.SIGKILL)
    harrier.start("serve", "--config", config)
    harrier.wait_for_states("busy", "idle")
    [free] = [name for name, device in device_states(harrier).items() if device["state"] == "free"]
    harrier.call("drain", "--device", free)
    harrier.wait_for_states("busy", "waiting")
    second = harrier.submit(hub, 'echo "has $HARRIER_DEVICES."')
    (meeting / "go").touch()
    assert (first.wait(), second.wait()) == (0, 0) and f"has {free}." not in second.output()


def test_a_pool_that_asks_for_too_much_is_refused(harrier, hub, gpus):
    for keys, complaint in [
        ("devices = 9", "asks for 9 device(s) for each job, and this host has 8"),
        ('devices = 1\nselect = { model = "a100" }', "this host has 0"),
        ('devices = 1\nselect = { memory = "96G" }', "this host has 0"),
    ]:
        config = gpus.config(f'[[pool]]\nname = "big"\n{keys}', hub)
        assert complaint in harrier.call("serve", "--config", config, expect=2).stderr
    fitting = gpus.config(
        '[[pool]]\nname = "a"\ndevices = "all"\nselect = { vendor = "NVIDIA", model = "h100", memory = "80G" }'
    )
    assert "gpu0,gpu1,gpu2,gpu3,gpu4,gpu5,gpu6,gpu7\n" in harrier.run_steps(
        "- run: echo $HARRIER_DEVICES", "--config", fitting
    )


def test_a_mismatched_driver_withdraws_only_the_gpu_pools(harrier, hub, gpus):
    gpus.write("nvml", code=18)
    pools = '[health]\ninterval = "300ms"\n[[pool]]\nname = "cpu"\nlabels = ["cpu"]\n' + pools_of(8)
    harrier.start("serve", "--config", gpus.config(pools, hub))
    assert "mismatch in version" in harrier.wait_for_states("idle", "withdrawn")[1]["reason"]
    assert harrier.submit(hub, "true", "cpu").wait() == 0
    (gpus.nvml / "code").unlink()
    wait_for(
        lambda: [runner for runner in harrier.runners() if "h100" in runner["labels"] and runner["state"] == "idle"]
    )
    cpu = harrier.submit(
        hub, f'{OPENABLE} test "[$(open_ones {gpus.root})$HARRIER_DEVICES${{CUDA_VISIBLE_DEVICES-unset}}]" = []', "cpu"
    )
    assert cpu.wait() == 0


def test_a_registration_keeps_its_number_of_devices(harrier, hub, gpus):
    config = gpus.config("")
    harrier.call(
        "register", "--url", f"{hub.url}/acme", "--pat", hub.token, "--ca-file", hub.ca_file, "--devices", 2, expect=2
    )
    harrier.call("register", "--config", gpus.config(pools_of(2), hub))
    harrier.start("serve", "--config", config)
    harrier.wait_for_states(*["idle"] * 4)
    run = harrier.submit(hub, 'echo "has $HARRIER_DEVICES."', "h100")
    assert run.wait() == 0 and "has gpu0,gpu1." in run.output()


def test_a_pool_says_whether_the_variables_are_set(harrier, gpus):
    def seen(text, *flags):
        step = '- run: echo "sees ${CUDA_VISIBLE_DEVICES-unset}."'
        return re.search(r"^sees (.*)\.$", harrier.run_steps(step, "--config", gpus.config(text), *flags), re.M)[1]

    harrier.environment["CUDA_VISIBLE_DEVICES"] = "4,5,6"
    jobs = '[jobs]\nvisible_devices = "unset"\n'
    assert seen(jobs, "--devices", 1) == "unset"
    assert seen(jobs + '[[pool]]\nname = "a"\ndevices = 1') == "unset"
    assert seen(jobs + '[[pool]]\nname = "a"\ndevices = 2\nvisible_devices = "set"') == "0,1"


def test_without_root_only_variables_hold_and_the_log_says_so(harrier, gpus):
    output = harrier.run_steps_as_nobody(
        '- run: echo "has $HARRIER_DEVICES as $CUDA_VISIBLE_DEVICES."',
        gpus.config('[[pool]]\nname = "a"\ndevices = 1\nselect = { names = ["gpu5"] }'),
    )
    assert "has gpu5 as 5." in output and "Only variables keep this job" in output and "not root" in output
