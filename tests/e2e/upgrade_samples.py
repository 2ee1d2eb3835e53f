#!/usr/bin/python3
"""usage: upgrade_samples.py OLD_BINARY

Records what a release stores and says, beside the harrier.toml in the samples' folder. It needs root, and the fakes
beside HARRIER_BINARY. The keys and tokens are those of a hub that is made for this, and opens nothing else.
"""

import contextlib
import fcntl
import json
import re
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from fake_clock import FakeClock
from hub_wire import RESULTS, Wire
from support import Harrier, wait_for
from upgrade_rig import (
    BOOT,
    CACHE_ENTRY,
    FORMATS,
    LEGACY_RUNNER,
    LOCKS,
    RUNNER,
    SAMPLES,
    BusyHost,
    Line,
    Listener,
    add_host,
    ask_daemon,
    devices_of,
    lock_device,
    states_of,
    strand_legacy_job,
    through_control_socket,
    using,
)

COMMANDS = [
    ["status"],
    ["drain", "--pool", "spare"],
    ["drain", "gpu1"],
    ["resume", "--device", "gpu3"],
    ["drain", "--pool", "none"],
    ["reload"],
]


def start_hub(harrier):
    # Its authority is made in the past, so that it is valid on a machine whose clock is behind this one's.
    clock = FakeClock(harrier.scratch)
    clock.set_host_wrong_by(-2 * 365 * 86400)
    harrier.start_hub(env=clock.environment("host")).process.stop()
    return harrier.start_hub()


def fill_store(hub):
    """Run 1, with an artifact and a cache entry."""
    wire = Wire(hub)
    runner = wire.runner("by-hand")
    run = wire.submit()
    job = runner.take_job()
    for service, create, finish, fields in (
        ("ArtifactService/", "CreateArtifact", "FinalizeArtifact", {"name": "wheels"}),
        ("CacheService/", "CreateCacheEntry", "FinalizeCacheEntryUpload", CACHE_ENTRY),
    ):
        url = job.twirp(RESULTS + service + create, **fields).json["signed_upload_url"]
        wire.call("PUT", url, b"stored\n", headers={"x-ms-blob-type": "BlockBlob"}, expect=201)
        assert job.twirp(RESULTS + service + finish, size="7", size_bytes="7", **fields).json["ok"]
    job.complete()
    wire.events(run)


def files_matching(scratch, patterns):
    files = (file for pattern in patterns for file in scratch.glob(pattern) if file.is_file())
    return {str(file.relative_to(scratch)): file.read_text() for file in files}


def overhear_control(harrier):
    exchanges = []
    for arguments in COMMANDS:
        exchange = {"arguments": arguments}
        exchange["request"], done = through_control_socket(
            harrier, arguments, lambda request: exchange.setdefault("reply", ask_daemon(harrier, request))
        )
        exchanges.append({**exchange, "exit_code": done.returncode, "output": done.stdout + done.stderr})
    return exchanges


def overhear_cancellation(harrier, folder, run, *flags, first=()):
    """The next daemon reaches the worker through this process. `first` names the orders that come unprompted."""
    worker = Line.to(folder / "worker.sock")
    listener = Listener(folder / "worker.sock")
    harrier.start("serve", *flags)
    daemon = listener.accept()
    lines = {name: daemon.receive() for name in first}
    run.process.send_signal(signal.SIGINT)
    lines["cancel"] = daemon.receive()
    for order in lines.values():
        worker.send(order)
    lines["outcome"] = worker.receive()
    daemon.send(lines["outcome"])
    daemon.close()
    run.wait()
    return json.dumps(lines, indent=2) + "\n"


def make_a_job_wait(harrier, hub):
    """A reader's lock makes no event, so the daemon still offers its runner."""
    wait_for(lambda: states_of(harrier)["gpu"] == "idle" and devices_of(harrier)["gpu2"] == "free", "a free runner")
    # The daemon looks once more after the last event.
    time.sleep(2)
    with contextlib.ExitStack() as files:
        for path in harrier.scratch.glob(f"{LOCKS}/gpu-*"):
            lock_device(files.enter_context(path.open()), fcntl.F_RDLCK)
        run = harrier.submit(hub, "true", "big")
        [text] = wait_for(lambda: files_matching(harrier.scratch, [f"{LOCKS}/wait-*"]), "a place in line").values()
        run.stop(signal.SIGINT)
    return text


def record_host(harrier, meeting):
    scratch = harrier.scratch
    gpus, hub = add_host(harrier), start_hub(harrier)
    fill_store(hub)
    host = BusyHost(harrier, hub, gpus, meeting)
    files = files_matching(scratch, [*FORMATS, "hub-state/hub/cache/**/*", "hub-state/hub/runs/1/**/*"])
    files["control.json"] = json.dumps(overhear_control(harrier), indent=2) + "\n"
    host.daemon.stop()
    files["worker-link.json"] = overhear_cancellation(
        harrier, scratch / RUNNER, host.runs["gpu"], "--config", host.config
    )
    (meeting / "go-cpu").touch()
    host.runs["cpu"].wait()
    files["place-in-line.json"] = make_a_job_wait(harrier, hub)
    for folder in "state", "hub-state", "host":
        shutil.rmtree(SAMPLES / folder, ignore_errors=True)
    store(files, scratch, hub)


def record_legacy_job(harrier, meeting):
    hub, run, folder = strand_legacy_job(harrier, meeting)
    files = files_matching(folder, ["job.json", "session.json"])
    files["worker-link.json"] = overhear_cancellation(harrier, folder, run, first=["lock_held"])
    store({f"{LEGACY_RUNNER}/{name}": text for name, text in files.items()}, harrier.scratch, hub)


def store(files, scratch, hub):
    for name, text in files.items():
        text = text.replace(str(scratch), "@SCRATCH@").replace(BOOT, "@BOOT@").replace(hub.token, "throw-away")
        text = re.sub(rf"(127.0.0.1|localhost):{hub.url.rpartition(':')[2]}", r"\1:@PORT@", text)
        # A plain folder stands in for each cgroup, and for each folder outside the scratch folder.
        text = re.sub(r'"/sys/fs/cgroup/([^/"]*)[^"]*?/?(harrier-job[^/"]*)"', r'"@SCRATCH@/cgroup/\1/\2"', text)
        text = re.sub(r'"(/[^"]*/harrier-job[^/"]*)"', r'"@SCRATCH@/outside\1"', text)
        (SAMPLES / name).parent.mkdir(parents=True, exist_ok=True)
        (SAMPLES / name).write_text(text)


def main(binary):
    for record in record_host, record_legacy_job:
        with tempfile.TemporaryDirectory(prefix="harrier-e2e-") as folder:
            harrier = Harrier(Path(folder).resolve())
            harrier.scratch.chmod(0o755)
            (meeting := harrier.scratch / "meeting").mkdir()
            meeting.chmod(0o777)
            try:
                with using(harrier, Path(binary).resolve()):
                    record(harrier, meeting)
            finally:
                harrier.stop_all()


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
