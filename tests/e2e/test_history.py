"""`harrier jobs`, `usage`, and `logs` for a job of the past."""

import contextlib
import csv
import os
import signal
import sqlite3
import subprocess
import time

import pytest

from fake_clock import FakeClock, pass_one_renewal
from fake_hardware import FakeHost, uuid_of
from fault_proxy import FaultProxy
from support import is_running, needs_root, once, wait_for
from team_rig import HOSTILE, Team, keep_busy


@needs_root
def test_a_job_is_kept_with_its_facts_and_found_by_each_filter(harrier, hub):
    gpus = FakeHost(harrier).add_nvidia(2)
    team = Team(harrier, hub, 'devices = 2\n[[pool]]\nname = "cpu"\nlabels = ["y"]', gpus)
    team.run(f"{keep_busy(gpus, 80, 3 << 30)}; sleep 3; {keep_busy(gpus, 0)}; echo said-$((6 * 7))", name="Train")
    team.run("false", repository="acme/site_1", expect=1, **{"runs-on": "y"})
    for _ in "from the files", "from the database":
        failed, trained = team.jobs()
        facts = dict(
            name="Train", repository="acme/kernels", workflow="CI", ref="refs/heads/main", pool="p", result="succeeded"
        )
        assert facts.items() <= trained.items() and trained["devices"] == ["gpu0", "gpu1"] and trained["actor"]
        assert "/acme/kernels/actions/runs/" in trained["link"] and trained["seconds"] >= 3 + trained["wait_seconds"]
        assert trained["peak_memory_bytes"] == 3 << 30 and 0 < trained["utilization_percent"] <= 80
        for flags, expected in (
            (["--device", "GPU1"], [trained]),
            (["--device", uuid_of(0)], [trained]),
            (["--device", "gpu"], []),
            (["--repository", "ACME/*"], [failed, trained]),
            (["--repository", "acme/site_%"], []),
            (["--pool", "CPU", "--failed", "--since", "1h"], [failed]),
            (["--failed", "--pool", "p"], []),
            (["--since", "1ms"], []),
            (["--limit", "1"], [failed]),
        ):
            assert [job["id"] for job in team.jobs(*flags)] == [job["id"] for job in expected], flags
        assert "said-42" in harrier.call("logs", trained["id"]).stdout
        by_device = team.usage("--by", "device")
        assert by_device["gpu1"]["device_hours_leased"] * 3600 >= 3 and set(by_device) == {"gpu0", "gpu1"}
        assert 0 < by_device["gpu1"]["device_hours_busy"] <= 0.8 * by_device["gpu1"]["device_hours_leased"]
        assert list(team.usage("--by", "workflow")) == ["acme/kernels: CI", "acme/site_1: CI"]
        team.wait_until_stored()
    assert "no such job" in harrier.call("logs", "0123456789abcd", expect=2).stderr
    assert "such as 12h" in harrier.call("jobs", "--since", "week", expect=2).stderr


def test_strangers_text_stays_text_in_the_terminal_in_sql_and_in_csv(harrier, hub):
    team = Team(harrier, hub)
    team.run(r"printf '\033]0;owned\007 \033[2J \302\233 \033[31mred\n'", repository="-cmd/x", name=HOSTILE)
    team.wait_until_stored()
    (job,) = team.jobs()
    assert job["name"] == HOSTILE and team.jobs("--repository", "' OR 1 --") == []
    log = harrier.call("logs", job["id"]).stdout
    for text in harrier.call("jobs").stdout, log.replace("\x1b[31m", "").replace("\x1b[36;1m", "").replace(
        "\x1b[0m", ""
    ):
        assert "owned" in text and not set(text) & set("\x1b\x07\x9b")
    assert "\x1b[31mred" in log
    heading, row = csv.reader(harrier.call("usage", "--csv").stdout.splitlines())
    assert heading[0] == "repository" and row[:2] == ["'-cmd/x", "1"]


@needs_root
def test_quarantines_and_drains_are_kept_beside_the_jobs_and_over_a_restart(harrier, hub):
    gpus = FakeHost(harrier).add_nvidia(2)
    team = Team(harrier, hub, 'devices = 1\nselect = { names = ["gpu1"] }', gpus)
    harrier.call("drain", "gpu0")
    team.run(f"echo 79 > {gpus.nvml}/1/xids; sleep 1; false", expect=1)
    wait_for(lambda: len(team.history()["outages"]) == 2, "both outages")
    team.daemon.stop()
    team.serve()
    harrier.call("resume", "gpu0")
    wait_for(lambda: team.history("--device", "gpu0")["outages"][0]["ended_at"], "the drain's end")
    history = team.history("--device", "gpu1")
    ((job,), (outage,)) = history["jobs"], history["outages"]
    assert "Xid 79" in job["faults"][0] and (outage["kind"], outage["ended_at"]) == ("quarantine", None)


def test_a_job_that_ends_with_no_daemon_is_recorded_and_the_oldest_go(harrier, hub, meeting):
    team = Team(harrier, hub, "[history]\njobs = 2")
    for name in "first", "second":
        team.run(name=name)
    job = team.start(f"echo begun-$((6 * 7)); until [ -e {meeting}/go ]; do sleep 0.05; done", name="alone")
    job.wait_for_output("begun-42")
    worker = team.runner_with_job()["job"]["worker_pid"]
    team.daemon.stop(signal.SIGKILL)
    (meeting / "go").touch()
    wait_for(lambda: not is_running(worker), "the worker's end")
    before = team.jobs()[0]
    team.serve()
    team.wait_until_stored()
    assert team.jobs()[0] == before and [(job["name"], job["result"]) for job in team.jobs()] == [
        ("alone", "succeeded"),
        ("second", "succeeded"),
    ]
    assert team.usage()["acme/kernels"]["jobs"] >= 2


def test_a_history_that_is_damaged_or_newer_stops_no_job(harrier, hub):
    team = Team(harrier, hub)
    team.run()
    team.wait_until_stored()
    file = harrier.state / "history/history.sqlite"
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 2")
    team.run(name="waits")
    team.daemon.wait_for_output("written by a newer Harrier")
    file.write_bytes(b"nonsense" * 1000)
    assert "is damaged" in harrier.call("jobs", expect=1).stderr
    team.run(name="after")
    team.wait_until_stored()
    assert [job["name"] for job in team.jobs()] == ["after", "waits"] and list(file.parent.glob("*.damaged-*"))


@needs_root
def test_a_history_whose_disk_is_full_stops_no_job_and_catches_up(harrier, hub):
    folder = harrier.state / "history"
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512k", "none", folder], check=True)
    try:
        (folder / "filler").write_bytes(bytes(512 << 10))
        team = Team(harrier, hub)
        team.run(name="while full")
        team.daemon.wait_for_output("disk is full")
        (folder / "filler").unlink()
        assert wait_for(team.jobs)[0]["name"] == "while full"
    finally:
        harrier.stop_all()
        subprocess.run(["umount", "--lazy", folder], check=True)


@once
@needs_root
def test_usage_agrees_with_the_jobs_own_times_after_a_day_with_a_restart_and_a_killed_worker(harrier, meeting, request):
    clock = FakeClock(harrier.scratch)
    hub = harrier.start_hub(env=clock.environment("hub"))
    proxy = FaultProxy(hub, harrier.scratch)
    request.addfinalizer(proxy.close)
    gpus = FakeHost(harrier).add_nvidia(4)
    for index in range(4):
        gpus.write(f"nvml/{index}", busy=75)
    team = Team(harrier, hub, "devices = 2", gpus, runners=2, env=clock.environment("host"), proxy=proxy)
    own_hours = {"acme/one": 0, "acme/other": 0}

    def pass_hours(hours, jobs):
        until = clock.now() + 3600 * hours
        while clock.now() < until:
            pass_one_renewal(clock, proxy, jobs)

    for number in range(4):
        jobs = {}
        for repository in own_hours:
            mark = meeting / f"{number}-{len(jobs)}"
            script = (
                f"date +%s > {mark}; until [ -e {meeting}/{number} ]; do env -i sleep 0.1; done; date +%s >> {mark}"
            )
            jobs[repository] = mark, team.start(script, repository, **{"timeout-minutes": 600})
            wait_for(lambda: mark.exists() and mark.read_text(), "the job's start")
        pass_hours(2, 2)
        if number == 1:
            team.daemon.stop()
            pass_hours(1, 2)
            team.serve()
        if number == 2:
            mark, job = jobs["acme/other"]
            victim = next(each["job"] for each in harrier.runners() if each["job"]["repository"] == "acme/other")
            os.kill(victim["worker_pid"], signal.SIGKILL)
            mark.write_text(f"{mark.read_text()}{time.time() + clock.offsets['host'][0] / 1e9:.0f}")
            assert job.wait() == 1
        pass_hours(4, 1 if number == 2 else 2)
        (meeting / str(number)).touch()
        for repository, (mark, job) in jobs.items():
            assert job.wait() == (number == 2 and repository == "acme/other"), job.output()
            began, ended = map(int, mark.read_text().split())
            own_hours[repository] += (ended - began) / 3600
    team.wait_until_stored()

    assert own_hours["acme/one"] >= 24 and sorted(job["result"] for job in team.jobs()) == ["lost", *["succeeded"] * 7]
    usage = team.usage()
    print(own_hours, usage)
    for repository, hours in own_hours.items():
        for column, factor in ("job_hours", 1), ("device_hours_leased", 2), ("device_hours_busy", 2 * 0.75):
            assert usage[repository][column] == pytest.approx(factor * hours, rel=0.01)
