"""NVIDIA GPUs, through a fake nvml.dll."""

import json
import shutil

import pytest

from fake_hardware import DRIVER, uuid_of
from support import assert_in_order, wait_for
from windows_rig import PROGRAM, python_step

SHOW_LEASE = python_step(
    "import os; print('sees', os.environ['CUDA_VISIBLE_DEVICES'], os.environ['HARRIER_DEVICE_IDS'])"
)


@pytest.fixture
def gpus(windows):
    """The fake's folder. The library lies where the driver puts its own."""
    folder = windows.wine.drive_c / "nvml"
    shutil.copy(PROGRAM.parent / "tests/windows/fake_nvml.dll", windows.wine.drive_c / "windows/system32/nvml.dll")
    files = {"count": 2, "driver": DRIVER, "cuda": 12060}
    for index in range(2):
        facts = {"uuid": uuid_of(index), "name": "NVIDIA GeForce RTX 4090", "bus": 16 + index, "memory": 24 << 30}
        files |= {f"{index}/{name}": value for name, value in (facts | {"capability": 89, "busy": 0, "ecc": 0}).items()}
    for name, value in files.items():
        windows.harrier.write(name, str(value), folder)
    windows.wine.environment["FAKE_NVML"] = windows.wine.path(folder)
    return folder


def states_of(windows):
    return [device["state"] for device in windows.status()["devices"]]


def test_devices_lists_the_gpus_and_the_processor(windows, gpus):
    survey = json.loads(windows.call("devices", "--json").stdout)
    assert [device["id"] for device in survey["devices"]] == [uuid_of(0), uuid_of(1)]
    assert {"nvidia", "rtx-4090", "sm_89"} <= set(survey["devices"][0]["labels"])
    assert survey["cpu"]["labels"] == json.loads(windows.harrier.call("devices", "--json").stdout)["cpu"]["labels"]


def test_jobs_get_a_gpu_each_and_a_third_waits_for_one(windows, gpus):
    windows.configure("[[pool]]\nname = 'gpu'\nrunners = 3\ndevices = 1\n")
    windows.start("serve")
    runs = {}
    for name in "one", "two":
        runs[name] = windows.submit(SHOW_LEASE, windows.waiting_step(name), label="rtx-4090")
        runs[name].wait_for_output(f"\n{name} waits")
    assert states_of(windows) == ["leased", "leased"]
    third = windows.submit(SHOW_LEASE)
    windows.release("two")

    assert runs["two"].wait() == 0 and third.wait() == 0, third.output()
    assert f"\nsees 0 {uuid_of(0)}" in runs["one"].output() and f"\nsees 1 {uuid_of(1)}" in third.output()
    said = "Only variables keep this job from the host's other devices, since Windows cannot hide a GPU"
    assert_in_order(runs["two"].output(), "Devices leased to this job", said, f"\nsees 1 {uuid_of(1)}", "Device record")
    windows.release("one")
    assert runs["one"].wait() == 0
    wait_for(lambda: states_of(windows) == ["free", "free"])
    wait_for(lambda: len(json.loads(windows.call("jobs", "--json").stdout)["jobs"]) == 3)
    assert "local/repository" in windows.call("usage").stdout


def test_a_gpu_that_fails_its_check_is_quarantined_until_it_is_resumed(windows, gpus):
    probe = r'if exist "C:\meeting\sick-%HARRIER_DEVICES%" (echo it is sick& exit 3)'
    windows.configure(f"[health]\nprobe = '{probe}'\n[[pool]]\nname = 'gpu'\ndevices = 1\n")
    windows.start("serve")
    output = windows.run(python_step(r"open(r'C:\meeting\sick-gpu0', 'w')"))
    assert (
        "gpu0 failed its check after this job, and is quarantined: the probe command exited with code 3: it is sick"
        in output
    )
    assert f"\nsees 1 {uuid_of(1)}" in windows.run(SHOW_LEASE)

    (windows.meeting / "sick-gpu0").unlink()
    windows.call("resume", "gpu0")
    wait_for(lambda: states_of(windows) == ["free", "free"])


def test_a_driver_that_hangs_is_given_up(windows, gpus):
    (gpus / "1/hang").touch()
    windows.configure("[health]\ntimeout = '2s'\n")
    devices = json.loads(windows.call("devices", "--json", expect=None).stdout)["devices"]
    assert [device["state"] for device in devices] == ["free", "quarantined"]
    wait_for(lambda: not windows.processes_with("harrier.exe probe"))
