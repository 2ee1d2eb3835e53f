"""What must hold after every fault of the campaign."""

import collections
import contextlib
import os
import subprocess
from pathlib import Path

from campaign_rig import SEATS
from support import assert_no_sanitizer_report

# libcurl keeps some idle connections for later.
SPARE_SOCKETS = 30


def numbered_lines(log):
    text = log.read_text() if log.exists() else ""
    return [line.partition(" ")[2] for line in text.splitlines() if line[27:34] == "Z line "]


def check_job(batch, job, end):
    folder = batch.folder / f"jobs/{end['job']}"
    conclusion = end["conclusion"]
    log = folder / "job.log"
    said = end.get("message", "") + (log.read_text() if log.exists() else "")
    told = "\n".join(line for line in said.splitlines() if "Z line " not in line)
    assert conclusion in job.may_end_as, f"{job} ended as {conclusion}:\n{told}"
    assert job.may_end_as[conclusion] in said, f"{job} ended for another reason:\n{told}"
    assert "lost communication" not in said, f"{job} was lost:\n{told}"

    started = batch.meeting / f"{job.name}.started"
    assert not started.exists() or len(started.read_text().split()) <= 1, f"{job} ran twice"
    assert not (batch.meeting / f"{job.name}.shared").exists(), f"{job} shared its device"

    stored, whole = numbered_lines(log), [f"line {n:090} ***" for n in range(1, job.lines + 1)]
    assert stored == whole[: len(stored)], f"{job} has lines twice, or out of order"
    assert len(stored) >= (job.lines if conclusion == "success" else job.fewest_lines), f"{job} lost lines:\n{told}"
    if conclusion == "success":
        assert [line for step in folder.glob("steps/*.log") for line in numbered_lines(step)] == whole, job
        assert "not stored" not in (folder / "result.json").read_text(), job
    batch.rig.tally["lines"] += len(stored)
    return conclusion


def check_batch(batch):
    """Waits for its end, and counts its jobs by their conclusions."""
    batch.open_gate()
    batch.rig.wait_for(batch.is_over, f"the end of run {batch.id}")
    events = batch.events()
    ends = [event for event in events if event["type"] == "job_finished"]
    assert sorted(end["name"] for end in ends) == sorted(batch.jobs)
    batch.rig.tally["queued again"] += sum("queued again" in event.get("message", "") for event in events)
    check_no_secret(batch.rig, batch.folder.rglob("*"))
    return collections.Counter(check_job(batch, batch.jobs[end["name"]], end) for end in ends)


def check_no_secret(rig, files):
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            text = file.read_bytes() if file.is_file() else b""
            # Every token of a runner or a job is a JWT.
            for secret in rig.secret[:9], rig.secret[9:], rig.canaries.secret, rig.hub.token, "Bearer eyJ", ".eyJ":
                assert secret.encode() not in text, f"{file} holds {secret}"


def processes_with(part, text):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if text.encode() in (folder / part).read_bytes():
                found.append(int(folder.name))
    return found


def descriptors_of(pid):
    kinds = collections.Counter()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            kinds["sockets" if os.readlink(descriptor).startswith("socket:") else "others"] += 1
    return kinds


def leaks(rig, usual_descriptors):
    state = rig.harrier.state
    descriptors = descriptors_of(rig.daemon.pid)
    descriptors["sockets"] -= SPARE_SOCKETS
    found = {
        "processes of jobs": processes_with("environ", f"MEETING={rig.meeting}"),
        "workers": processes_with("cmdline", f"worker\0--state-dir\0{state}"),
        "records of jobs": list(state.glob("*/*/job.json")),
        "cgroups or temporary folders": list(state.glob("remains/*")),
        "just-in-time runners": list(state.glob("on-demand/*")),
        "containers or networks": rig.engine.networks()
        + [each for each in rig.engine.containers() if rig.canaries.container not in str(each)],
        "descriptors": descriptors - usual_descriptors,
    }
    if not any(found.values()):
        status = rig.harrier.status()
        found["leases"] = [device for device in status["devices"] if device["state"] != "free"]
        found["runners in trouble"] = [runner for runner in status["runners"] if runner["state"] != "idle"]
        found["registrations"] = rig.hub.runners()[len(SEATS) - 1 :]
    return {kind: each for kind, each in found.items() if each}


def check_nothing_is_left(rig, usual_descriptors):
    assert rig.daemon.process.poll() is None, rig.daemon.output()[-3000:]
    try:
        rig.wait_for(lambda: not leaks(rig, usual_descriptors), "all to be cleaned up")
    except AssertionError:
        raise AssertionError(f"left over: {leaks(rig, usual_descriptors)}") from None
    state, logs = rig.harrier.state, [process.log for process in rig.harrier.started[-8:]]
    found = subprocess.run(["find", state / "work", "-xdev", "-type", "f"], stdout=subprocess.PIPE, text=True)
    work = map(Path, found.stdout.splitlines())
    check_no_secret(rig, [*logs, *state.glob("logs/*/*"), *state.glob("*/*/worker.log"), *work])
    for log in logs:
        assert_no_sanitizer_report(log.read_text())


def check_every_runner_takes_a_job(rig):
    batch = rig.submit(rig.make_jobs(len(SEATS)))
    batch.wait_until_seats_are_taken()
    return check_batch(batch)
