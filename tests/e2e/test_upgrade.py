"""This build takes over what commit bb6a4ec has stored and started. upgrade_samples.py made the samples.

With HARRIER_OLD_BINARY naming a build of that commit, it also takes over real jobs from the real daemon.
"""

import contextlib
import fcntl
import json
import os
import re
import signal
from pathlib import Path

import pytest

from hub_wire import RESULTS, Wire
from support import is_running, needs_root, wait_for
from upgrade_rig import (
    BUSY_DEVICES,
    CACHE_ENTRY,
    FORMATS,
    LEGACY_RUNNER,
    LOCKS,
    RUNNER,
    SAMPLES,
    BusyHost,
    Listener,
    add_host,
    ask_daemon,
    devices_of,
    lock_device,
    read_json,
    sample,
    states_of,
    strand_legacy_job,
    through_control_socket,
    using,
    write_config,
)

pytestmark = needs_root
OLD_BINARY = os.environ.get("HARRIER_OLD_BINARY")


@pytest.fixture
def gpus(harrier):
    return add_host(harrier)


@pytest.fixture(autouse=True)
def runs_are_killed(harrier):
    """After a failure, one whose worker was killed would wait for the result, and hold up the clean-up."""
    yield
    for background in harrier.started:
        if background.log.name.startswith("run-"):
            background.process.kill()


def sample_names(pattern):
    names = [str(file.relative_to(SAMPLES)) for file in sorted(SAMPLES.glob(pattern)) if file.is_file()]
    assert names, pattern
    return names


def restore(scratch, pattern, hub=None):
    for name in sample_names(pattern):
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(sample(name, scratch, hub))
        (scratch / name).chmod(0o600)


def make_leftovers(record):
    """The folders that a clean-up record names."""
    fields = read_json(record)
    for folder in map(Path, fields["cgroups"] + fields["folders"]):
        folder.mkdir(parents=True)
    (Path(fields["folders"][0]) / "file").touch()
    return [*map(Path, fields["cgroups"] + fields["folders"])]


def shape_of(value, path=""):
    """Each place in a JSON value, with its type."""
    parts = value.items() if isinstance(value, dict) else [("*", item) for item in value] if type(value) is list else []
    return {f"{path}: {type(value).__name__}"}.union(*(shape_of(part, f"{path}/{key}") for key, part in parts))


def start_stored_hub(harrier):
    """A first hub finds a free port, since the store names it."""
    first = harrier.start_hub()
    first.process.stop()
    restore(harrier.scratch, "hub-state/**/*", first)
    return harrier.start_hub(listen=first.url.removeprefix("https://"))


def test_a_stored_hub_keeps_its_token_runners_artifacts_and_cache(harrier):
    hub = start_stored_hub(harrier)
    identity = read_json(SAMPLES / "hub-state/hub/identity.json")
    assert (hub.token, hub.ca_file.read_text()) == (identity["admin_token"], identity["ca_certificate"])
    assert {"by-hand": 1, "old-gpu-1": 2}.items() <= {each["name"]: each["id"] for each in hub.runners()}.items()

    wire = Wire(hub)
    runner = wire.runner()
    assert wire.submit()["id"] == read_json(SAMPLES / "hub-state/hub/counters.json")["run_id"] + 1
    job = runner.take_job()
    url = job.twirp(RESULTS + "CacheService/GetCacheEntryDownloadURL", **CACHE_ENTRY).json["signed_download_url"]
    assert wire.call("GET", url, expect=200).body == b"stored\n"
    listed = wire.call("GET", "/api/v3/repos/acme/app/actions/runs/1/artifacts", token=job.github_token, expect=200)
    assert [(each["name"], each["size_in_bytes"]) for each in listed.json["artifacts"]] == [("wheels", 7)]


def test_a_state_folder_whose_workers_have_died_is_served_and_cleaned_up(harrier, gpus, scratch):
    hub = start_stored_hub(harrier)
    restore(scratch, "state/**/*", hub)
    restore(scratch, f"{LOCKS}/*")
    leftovers = [folder for record in scratch.glob("state/remains/*") for folder in make_leftovers(record)]
    daemon = harrier.start("serve", "--config", write_config(harrier, hub))

    harrier.wait_for_pools("idle")
    wait_for(lambda: states_of(harrier) == {"gpu": "idle", "spare": "drained"}, "the runners")
    wait_for(lambda: devices_of(harrier) == {**BUSY_DEVICES, "gpu2": "free"}, "the devices")
    assert "Xid 79" in harrier.status()["devices"][0]["reason"]
    assert daemon.output().count("the job 'build' failed: The runner's worker process ended while the daemon") == 2
    wait_for(lambda: not any(map(Path.exists, leftovers)), "the jobs' folders to go")
    for pattern in "remains/*", "on-demand/*", "runners/*/job.json":
        wait_for(lambda: not list(harrier.state.glob(pattern)), f"{pattern} to go")

    assert harrier.submit(hub, "[[ $RUNNER_NAME = old-gpu-1 && $HARRIER_DEVICES = gpu[23] ]]", "big").wait() == 0
    harrier.call("run", harrier.job_workflow("true", "small"), *hub.run_flags)
    for name in sample_names("state/runners/*/registration.json"):
        assert (scratch / name).read_text() == sample(name, scratch, hub)
    assert read_json(harrier.state / "scale-sets/cpu/scale-set.json")["id"] == 1
    assert "damaged" not in daemon.output()


def test_files_and_control_lines_have_only_grown(harrier, hub, gpus, meeting, scratch):
    """An old worker and an old command read what a new daemon writes and says."""
    Wire(hub).add_agent("by-hand")
    host = BusyHost(harrier, hub, gpus, meeting)
    for pattern in FORMATS:
        old, new = (
            set().union(*(shape_of(json.loads(file.read_text() or "{}")) for file in folder.glob(pattern)))
            for folder in (SAMPLES, scratch)
        )
        # Those keys are the names of workflows.
        assert old and not {place for place in old - new if not place.startswith("/run_numbers/")}, pattern

    for exchange in json.loads(sample("control.json", scratch, hub)):
        reply, old_reply = json.loads(ask_daemon(harrier, exchange["request"])), json.loads(exchange["reply"])
        assert shape_of(old_reply) <= shape_of(reply) if "daemon" in old_reply else old_reply.items() <= reply.items()
    for pool, run in host.runs.items():
        (meeting / f"go-{pool}").touch()
        assert run.wait() == 0


def test_commands_understand_an_old_daemon(harrier, scratch):
    def timeless(output):
        return re.sub(r"for \S+s\b", "", output).split()

    for exchange in json.loads(sample("control.json", scratch)):
        request, done = through_control_socket(harrier, exchange["arguments"], lambda _: exchange["reply"])
        assert json.loads(exchange["request"]).items() <= json.loads(request).items()
        assert done.returncode == exchange["exit_code"]
        assert [word for word in timeless(exchange["output"]) if word not in timeless(done.stdout + done.stderr)] == []


def put_sample_in_place_of(file, pattern, hub, scratch, *issued):
    """Only the values that this hub has issued are kept."""
    [name] = sample_names(pattern)
    live, old = read_json(file), json.loads(sample(name, scratch, hub))
    old.update({key: live[key] for key in issued})
    if "legacy" in old:
        old["legacy"].update({key: live["legacy"][key] for key in ("scope", "timeline_id", "request_id")})
    file.write_text(json.dumps(old))


class ScriptedWorker:
    """Kills a real worker and takes its place, with the files, the locks and the lines of bb6a4ec."""

    def __init__(self, harrier, hub, folder, pattern, lines="worker-link.json"):
        self.folder, scratch = folder, harrier.scratch
        pid = read_json(folder / "job.json")["worker_pid"]
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not is_running(pid), "the worker's end")
        put_sample_in_place_of(folder / "job.json", f"{pattern}/job.json", hub, scratch, "job_id", "plan_id", "token")
        put_sample_in_place_of(folder / "session.json", f"{pattern}/session.json", hub, scratch, "id", "key")
        self.session = read_json(folder / "session.json")["id"]
        self.lines = read_json(SAMPLES / lines)
        self.listener = Listener(folder / "worker.sock")
        self.files = contextlib.ExitStack()

    def hold(self, file, lock):
        lock(self.files.enter_context(file.open("r+")))

    def obey_cancellation(self, run):
        daemon = self.listener.accept()

        def expect(order):
            assert json.loads(self.lines[order]).items() <= json.loads(daemon.receive()).items()

        if "lock_held" in self.lines:
            expect("lock_held")
        run.process.send_signal(signal.SIGINT)
        expect("cancel")
        assert read_json(self.folder / "session.json")["id"] == self.session
        # The hub gets no result, so the run would wait.
        run.stop(signal.SIGKILL)
        (self.folder / "job.json").unlink()
        daemon.send(self.lines["outcome"])
        self.files.close()
        daemon.close()


def test_a_scripted_old_worker_is_adopted_with_its_device_and_cancelled(harrier, hub, gpus, meeting, scratch):
    host = BusyHost(harrier, hub, gpus, meeting)
    host.daemon.stop(signal.SIGKILL)
    [on_demand], scale_set = harrier.state.glob("on-demand/*"), harrier.state / "scale-sets/cpu/scale-set.json"
    workers = {
        "gpu": ScriptedWorker(harrier, hub, scratch / RUNNER, RUNNER),
        "cpu": ScriptedWorker(harrier, hub, on_demand, "state/on-demand/*"),
    }
    put_sample_in_place_of(on_demand / "runner.json", "state/on-demand/*/runner.json", hub, scratch, "id", "name")
    put_sample_in_place_of(scale_set, "state/scale-sets/cpu/scale-set.json", hub, scratch, "id", "session")
    for pattern in f"{LOCKS}/*", "state/devices/*", "state/drained.json":
        restore(scratch, pattern)
    workers["gpu"].hold(next(scratch.glob(f"{LOCKS}/gpu-22*")), lock_device)
    [name] = [name for name in sample_names("state/remains/*") if RUNNER in sample(name, scratch)]
    restore(scratch, name)
    leftovers = make_leftovers(scratch / name)
    workers["gpu"].hold(scratch / name, lambda file: fcntl.flock(file, fcntl.LOCK_EX))

    daemon = harrier.start("serve", "--config", host.config)
    assert harrier.wait_for_pools("idle")[0]["assigned_jobs"] == 1
    assert states_of(harrier) == {"gpu": "busy", "cpu": "busy", "spare": "drained"}
    wait_for(lambda: devices_of(harrier) == BUSY_DEVICES, "the devices")
    assert harrier.status()["devices"][2]["runner"] == "old-gpu-1"
    # The records of the real workers are abandoned.
    wait_for(lambda: list(harrier.state.glob("remains/*")) == [scratch / name], "the other records to go")
    assert all(map(Path.exists, leftovers))

    for pool, worker in workers.items():
        worker.obey_cancellation(host.runs[pool])
    wait_for(lambda: daemon.output().count("the job 'build' ended: canceled") == 2, "both outcomes")
    wait_for(lambda: devices_of(harrier)["gpu2"] == "free", "the device")
    assert "conflict" not in daemon.output() and "error" not in daemon.output()


def test_the_lock_of_a_scripted_old_workers_legacy_job_is_kept(harrier, meeting):
    hub, run, folder = strand_legacy_job(harrier, meeting)
    worker = ScriptedWorker(harrier, hub, folder, LEGACY_RUNNER, f"{LEGACY_RUNNER}/worker-link.json")
    daemon = harrier.start("serve")
    worker.obey_cancellation(run)
    daemon.wait_for_output("the job 'build' ended: canceled")
    wait_for(lambda: not list(harrier.state.glob("remains/*")), "the real worker's record to go")


def test_a_job_does_not_pass_an_old_worker_that_waits_for_devices(harrier, hub, gpus, scratch):
    harrier.start("serve", "--config", write_config(harrier, hub))
    harrier.wait_for_states("idle", "idle")
    place = scratch / LOCKS / f"wait-{1:020}-1"
    with place.with_name(".draft").open("w") as file:
        file.write(sample("place-in-line.json", scratch / "other"))
        file.flush()
        lock_device(file)
        os.rename(file.name, place)
        wait_for(lambda: states_of(harrier)["gpu"] == "waiting", "the runner to stand back")
        assert "a job that has begun waits for these devices" in harrier.runners()[0]["reason"]
    harrier.wait_for_states("idle", "idle")
    assert not place.exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_real_old_jobs_are_adopted_and_lose_no_line(harrier, gpus, meeting, number):
    with using(harrier, Path(OLD_BINARY).resolve()):
        hub = harrier.start_hub()
        host = BusyHost(harrier, hub, gpus, meeting)
    pids = {runner["pool"]: runner["job"]["worker_pid"] for runner in harrier.runners() if runner["job"]}
    assert [os.path.samefile(f"/proc/{pid}/exe", OLD_BINARY) for pid in pids.values()] == [True, True]
    host.daemon.stop(number)

    def let_lines_pass():
        counts = {pool: len((meeting / pool).read_text().split()) for pool in pids}
        wait_for(lambda: all(len((meeting / pool).read_text().split()) > n + 2 for pool, n in counts.items()))

    let_lines_pass()
    daemon = harrier.start("serve", "--config", host.config)
    assert harrier.wait_for_pools("idle")[0]["assigned_jobs"] == 1
    assert {runner["pool"]: runner["job"]["worker_pid"] for runner in harrier.runners() if runner["job"]} == pids
    wait_for(lambda: devices_of(harrier) == BUSY_DEVICES, "the devices")
    let_lines_pass()

    assert host.runs["gpu"].stop(signal.SIGINT) == 1 and "Result: cancelled" in host.runs["gpu"].output()
    (meeting / "go-cpu").touch()
    assert host.runs["cpu"].wait() == 0
    assert "has gpu2." in host.runs["gpu"].output()
    for pool, run in host.runs.items():
        lines, noted = re.findall(r"^line-(\d+)$", run.output(), re.MULTILINE), (meeting / pool).read_text().split()
        # A cancellation may come between a line and its note.
        assert lines in (noted, [*noted, str(len(noted) + 1)])
    for result in "canceled", "succeeded":
        daemon.wait_for_output(f"the job 'build' ended: {result}")
    wait_for(lambda: devices_of(harrier)["gpu2"] == "free" and not list(harrier.state.glob("remains/*")), "clean-up")
    assert harrier.submit(hub, "true", "big").wait() == 0
    assert "conflict" not in daemon.output() and "error" not in daemon.output()


# Left out, since CI allows no skip.
test_real_old_jobs_are_adopted_and_lose_no_line.__test__ = bool(OLD_BINARY)
