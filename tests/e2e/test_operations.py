"""Drain, resume, reload, logs, disks and caches."""

import os
import signal
import subprocess

import pytest

from support import needs_root, wait_for

TWO_POOLS = '[[pool]]\nname = "a"\nlabels = ["a"]\n[[pool]]\nname = "b"\nlabels = ["b"]\n'


def wait_in_job(meeting):
    return f"echo begun-$((6 * 7)); while [ ! -e {meeting}/go ]; do sleep 0.2; done; echo ended-$((6 * 7))"


def test_a_drain_lets_the_job_end_and_outlasts_a_restart(harrier, hub, meeting):
    config = harrier.config(TWO_POOLS, hub)
    daemon = harrier.start("serve", "--config", config)
    harrier.wait_for_states("idle", "idle")
    running = harrier.submit(hub, wait_in_job(meeting), "a")
    running.wait_for_output("begun-42")
    drain = harrier.start("drain", "--wait")
    assert "the host is drained" in harrier.wait_for_states("busy", "drained")[1]["reason"]
    queued = harrier.submit(hub, "true", "b")
    assert drain.process.poll() is None
    (meeting / "go").touch()
    assert (running.wait(), drain.wait()) == (0, 0)
    daemon.stop()
    harrier.start("serve", "--config", config)
    harrier.wait_for_states("drained", "drained")
    assert hub.online_runners() == 0 and queued.process.poll() is None
    harrier.call("resume")
    assert queued.wait() == 0
    harrier.call("drain", "--pool", "B")
    assert harrier.wait_for_states("idle", "drained")[1]["pool"] == "b"
    assert "the pools are: a, b" in harrier.call("drain", "--pool", "c", expect=2).stderr
    assert "error" not in daemon.output()


def test_a_reload_changes_pools_and_registrations_around_a_running_job(harrier, hub, meeting):
    config = harrier.config(TWO_POOLS, hub)
    original = config.read_text()
    daemon = harrier.start("serve", "--config", config)
    harrier.wait_for_states("idle", "idle")
    running = harrier.submit(hub, wait_in_job(meeting), "a")
    running.wait_for_output("begun-42")

    config.write_text(original + "runers = 2\n")
    assert "the nearest known key is 'runners'" in harrier.call("reload", expect=2).stderr
    harrier.wait_for_states("busy", "idle")
    config.write_text(original.replace('"a"', '"c"').replace('["b"]', '["b", "new"]'))
    os.kill(daemon.pid, signal.SIGHUP)
    wait_for(lambda: [runner for runner in harrier.runners() if "new" in runner["labels"]], "the new label")
    harrier.wait_for_states("busy", "idle", "idle")
    assert [harrier.submit(hub, "true", label).wait() for label in ("c", "new")] == [0, 0]

    (meeting / "go").touch()
    assert running.wait() == 0 and "ended-42" in running.output()
    assert [runner["pool"] for runner in harrier.wait_for_states("idle", "idle")] == ["b", "c"]
    assert sorted(runner["name"][-3:] for runner in hub.runners()) == ["b-1", "c-1"]


def test_a_running_daemon_learns_of_register_and_unregister(harrier, hub):
    harrier.register(hub, "--name", "one")
    harrier.start("serve")
    harrier.wait_for_states("idle")
    assert "has taken that in" in harrier.register(hub, "--name", "two").stdout
    harrier.wait_for_states("idle", "idle")
    harrier.call("unregister", "--name", "one", "--pat", hub.token)
    assert harrier.wait_for_states("idle")[0]["name"] == "two"


def test_a_dropped_or_damaged_registration_is_made_again(harrier, hub):
    config = harrier.config('[[pool]]\nname = "a"', hub)
    daemon = harrier.start("serve", "--config", config)
    first = harrier.wait_for_states("idle")[0]["id"]
    hub.remove_runner(first)
    assert harrier.submit(hub, "true").wait() == 0
    daemon.stop()
    [file] = harrier.state.glob("runners/*/registration.json")
    file.write_text("{")
    successor = harrier.start("serve", "--config", config)
    successor.wait_for_output("listening for jobs")
    assert "registration.json is damaged, and was set aside" in successor.output()
    assert [kept.read_text() for kept in file.parent.glob("*.damaged-*")] == ["{"]


def test_logs_follows_the_masked_log(harrier, hub, meeting):
    harrier.register(hub, "--name", "one")
    harrier.start("serve")
    follower = harrier.start("logs", "-f", "one")
    run = harrier.submit(
        hub, "echo ::add-mask::$((9000 * 9000 + 1)); echo key $((9000 * 9000 + 1)); " + wait_in_job(meeting)
    )
    follower.wait_for_output("begun-42")
    (meeting / "go").touch()
    assert (run.wait(), follower.wait()) == (0, 0)
    assert (
        "key ***" in follower.output()
        and "81000001" not in follower.output()
        and "Cleaning up orphan" in follower.output()
    )
    assert harrier.call("logs").stdout == follower.output()
    assert "no runner named 'two'" in harrier.call("logs", "two", expect=2).stderr


def test_workspaces_logs_and_caches_keep_to_their_limits(harrier, hub):
    harrier.start(
        "serve",
        "--config",
        harrier.config(
            """
        [disk]
        workspace_limit = "2M"
        logs_limit = "40K"
        [[pool]]
        name = "a"
        [[pool.cache]]
        name = "cc-cache"
        variable = "CCACHE_DIR"
        limit = "2M"
    """,
            hub,
        ),
    )
    script = (
        'echo "found [$(ls . $CCACHE_DIR | grep -c kept)]"; '
        "head -c {} /dev/zero | tee kept > $HARRIER_CACHE_CC_CACHE/kept; seq 9000"
    )
    outputs = []
    for size in "1M", "3M", "1M":
        run = harrier.submit(hub, script.format(size))
        assert run.wait() == 0
        outputs.append(run.output())
    assert [output.rpartition("found [")[2][0] for output in outputs] == ["0", "2", "0"]
    assert "past its limit of 2 MiB, and has lost its 1 least recently used" in outputs[1] and "\n9000\n" in outputs[2]
    assert harrier.call("logs").stdout.endswith("copy of this log ends here (disk.logs_limit).\n")


def test_a_cache_is_the_same_on_the_host_and_in_a_container(harrier, docker):
    config = harrier.config('[[jobs.cache]]\nname = "pip"\nvariable = "PIP_CACHE_DIR"\ncontainer_path = "/cache/pip"')
    harrier.run_steps("- run: echo wheel-$((6 * 7)) > $PIP_CACHE_DIR/wheel", "--config", config)
    workflow = harrier.job_workflow("echo $PIP_CACHE_DIR $(cat /cache/pip/wheel)", container=docker.busybox)
    assert "/cache/pip wheel-42" in harrier.call("run", workflow, "--config", config).stdout


@pytest.fixture
def small_disk(harrier):
    harrier.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m,mode=755", "none", harrier.state], check=True)
    yield
    harrier.stop_all()
    subprocess.run(["umount", "--lazy", harrier.state], check=True)


@needs_root
def test_a_full_disk_fails_the_job_and_is_reclaimed_and_then_stops_intake(harrier, hub, small_disk):
    daemon = harrier.start("serve", "--config", harrier.config('[disk]\nmin_free = "8M"\n[[pool]]\nname = "a"', hub))
    full = harrier.submit(hub, "cat /dev/zero > all")
    assert full.wait() == 1 and "No space left on device" in full.output()
    assert harrier.submit(hub, "test ! -e all").wait() == 0
    (harrier.state / "someone-elses").write_bytes(bytes(28 << 20))
    assert "disk.min_free" in harrier.wait_for_states("withdrawn")[0]["reason"]
    (harrier.state / "someone-elses").unlink()
    assert harrier.submit(hub, "true").wait() == 0 and daemon.process.poll() is None


@needs_root
def test_a_folder_that_cannot_be_removed_does_not_stop_the_disk_from_being_reclaimed(harrier, hub, small_disk):
    stuck = harrier.write("work/a-stuck/mounted/file", "", harrier.state).parent
    subprocess.run(["mount", "--bind", stuck, stuck], check=True)
    harrier.write("work/z-large/file", "x" * (28 << 20), harrier.state)
    daemon = harrier.start("serve", "--config", harrier.config('[disk]\nmin_free = "8M"\n[[pool]]\nname = "a"', hub))
    assert harrier.submit(hub, "true").wait() == 0 and (stuck / "file").exists()
    assert "emptying" in daemon.output() and not (harrier.state / "work/z-large/file").exists()


def test_what_a_stopped_daemon_was_removing_is_removed_by_the_next(harrier, hub):
    places = "work", "work/one", "caches/a/pip"
    halves = [harrier.write(f"{place}/.discarded-1/file", "", harrier.state).parent for place in places]
    kept = harrier.write("work/one/file", "", harrier.state)
    harrier.start("serve", "--config", harrier.config('[[pool]]\nname = "a"', hub))
    wait_for(lambda: not any(half.exists() for half in halves), "the removals")
    assert kept.exists()


@needs_root
def test_steps_run_though_no_program_can_run_from_the_state_folder(harrier, small_disk):
    step = '- run: echo "under $(basename $(readlink /proc/$PPID/exe))."'
    assert "under harrier-step." in harrier.run_steps(step)
    subprocess.run(["mount", "-o", "remount,noexec", harrier.state], check=True)
    assert "under harrier." in harrier.run_steps(step)


def test_a_drain_of_a_folder_that_nothing_uses_is_refused(harrier):
    assert "run this as the daemon's user" in harrier.call("drain", expect=1).stderr
    assert not harrier.state.exists()
