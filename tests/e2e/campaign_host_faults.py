"""Faults of the runners' host. Each takes the rig, and returns the batch of jobs that met it."""

import contextlib
import os
import signal
import time
from pathlib import Path

from campaign_checks import processes_with
from support import wait_for

FREEZER = Path("/sys/fs/cgroup/freezer")
WORKER_ENDED = "The runner's worker process"


def killed_daemon(rig):
    batch = rig.submit()
    for job in batch.jobs.values():
        # One that was recorded and had no worker yet.
        job.may_end_as["failure"] = WORKER_ENDED
    for kill in range(5):
        rig.pause()
        rig.restart_daemon(signal.SIGKILL)
        if kill == 1:
            batch.open_gate()
    return batch


def log_copies(rig):
    for copy in rig.harrier.state.glob("logs/*/*"):
        with contextlib.suppress(FileNotFoundError):
            yield copy.read_text()


def killed_worker(rig):
    def kill(name, pid):
        batch.jobs[name].may_end_as["failure"] = WORKER_ENDED + " was killed by signal 9"
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    jobs = rig.make_jobs()
    jobs[0].lines = 60_000
    batch = rig.submit(jobs)
    for job in rig.random.sample(batch.wait_until_seats_are_taken(), 2):
        # What it had printed by then must reach the server without it.
        marks = f"NAME: {job.name}\n", f"MEETING: {batch.meeting}\n", f"line {job.lines // 2:090}"
        wait_for(lambda: any(all(mark in text for mark in marks) for text in log_copies(rig)), "the copy")
        job.fewest_lines = job.lines // 2
        kill(job.name, rig.workers()[job.name])
    batch.open_gate()
    for _ in range(4):
        rig.pause(0.1)
        if workers := sorted(rig.workers().items()):
            kill(*rig.random.choice(workers))
    return batch


def killed_engine(rig):
    # The engine is on the real clock.
    rig.set_speed(2)
    jobs = rig.make_jobs()
    for job in jobs[:4]:
        job.in_container = True
        job.may_end_as["failure"] = "##[error]"
    batch = rig.submit(jobs)
    if rig.random.random() < 0.5:
        batch.open_gate()
    rig.pause(3)
    killed = []
    for pid in processes_with("cmdline", f"--config-file\0{rig.engine.folder}"):
        # One may be a child that has not yet become another program.
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() == "dockerd\n":
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)
    assert killed, "the engine's process was not found"
    batch.open_gate()
    rig.wait_for(batch.is_over, "the jobs")
    rig.engine.wait_until_ready()
    return batch


def full_disk(rig):
    jobs = rig.make_jobs()
    jobs[0].lines = 60_000
    for job in jobs:
        job.may_end_as["failure"] = "No space left on device"
    batch, filler = rig.submit(jobs), rig.harrier.state / "filler"
    rig.pause(0.8)
    with filler.open("wb", buffering=0) as file:
        os.posix_fallocate(file.fileno(), 0, max(1, free_bytes(filler) - (20 << 20)))
        file.seek(0, os.SEEK_END)
        until = time.monotonic() + 1.5
        while time.monotonic() < until:
            try:
                file.write(bytes(1 << 20))
            except OSError:
                batch.open_gate()
                time.sleep(0.001)
    filler.unlink()
    return batch


def free_bytes(path):
    disk = os.statvfs(path)
    return disk.f_bavail * disk.f_frsize


def job_out_of_memory(rig):
    jobs = rig.make_jobs()
    for job in rig.random.sample(jobs, 3):
        job.extra = "head -c 1G /dev/zero | tail"
        job.may_end_as, job.fewest_lines = {"failure": "the job ran out of memory"}, job.lines // 2
    return rig.submit(jobs)


def unkillable_process(rig):
    """One that cgroup v1 has frozen outlives SIGKILL, as one in a driver call does."""
    batch, freezer = rig.submit(), FREEZER / rig.harrier.scratch.name
    job = rig.random.choice(batch.wait_until_seats_are_taken())
    job.may_end_as = {"success": "cannot be killed"}
    freezer.mkdir()
    try:
        [stray] = wait_for(lambda: processes_with("environ", f"CAMPAIGN_STRAY={batch.meeting}/{job.name}\0"))
        (freezer / "cgroup.procs").write_text(str(stray))
        (freezer / "freezer.state").write_text("FROZEN")
        batch.open_gate()
        rig.wait_for(batch.is_over, "the jobs")
    finally:
        (freezer / "freezer.state").write_text("THAWED")
        wait_for(lambda: not (freezer / "cgroup.procs").read_text(), "the thawed process to die")
        freezer.rmdir()
    return batch


FAULTS = [killed_daemon, killed_worker, killed_engine, full_disk, job_out_of_memory, unkillable_process]
