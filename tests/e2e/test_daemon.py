"""`harrier serve` against a standing hub."""

import os
import signal
import subprocess

import pytest

from support import IMPLEMENTED, is_running, needs_root, wait_for


def pids_in(file, count):
    return wait_for(lambda: file.exists() and len(pids := file.read_text().split()) == count and [*map(int, pids)])


def start_tree(file):
    """A shell, a child, and an orphan in its own session that has no environment and ignores signals."""
    return f"""(env -i setsid /bin/sh -c 'trap "" INT TERM HUP; echo $$ >> {file}; exec /bin/sleep 600' \\
                 >/dev/null 2>&1 &)
               sleep 600 >/dev/null 2>&1 &
               echo $$ $! >> {file}
               while [ ! -e {file.parent}/go ]; do sleep 0.5; done"""


def test_sixteen_jobs_run_at_once_and_cancelling_one_ends_its_tree_alone(harrier, hub, meeting):
    harrier.register(hub, "--name", "node", "--count", "16")
    harrier.start("serve")
    runs = [harrier.submit(hub, start_tree(meeting / str(n))) for n in range(16)]
    trees = [pids_in(meeting / str(n), 3) for n in range(16)]
    runners = harrier.wait_for_states(*["busy"] * 16)
    assert len({runner["job"]["worker_pid"] for runner in runners}) == 16

    assert runs[5].stop(signal.SIGINT) == 1
    assert "cancelled" in runs[5].output()
    assert [[is_running(pid) for pid in tree] for tree in trees] == [[n != 5] * 3 for n in range(16)]

    (meeting / "go").touch()
    assert [run.wait() for run in runs] == [int(n == 5) for n in range(16)]
    assert not any(is_running(pid) for tree in trees for pid in tree)
    assert "Terminate orphan process" in runs[0].output()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_outlives_its_daemon_and_the_next_one_can_cancel_it(harrier, hub, meeting, number):
    harrier.register(hub, "--count", "2")
    daemon = harrier.start("serve")
    run = harrier.submit(hub, start_tree(meeting / "pids"))
    tree = pids_in(meeting / "pids", 3)
    assert "another daemon is serving" in harrier.call("serve", expect=1).stderr
    assert daemon.stop(number) == (0 if number == signal.SIGTERM else -number)
    assert all(map(is_running, tree))
    assert len(list(harrier.state.glob("runners/*/session.json"))) == (1 if number == signal.SIGTERM else 2)

    successor = harrier.start("serve")
    harrier.wait_for_states("busy", "idle")
    assert run.stop(signal.SIGINT) == 1
    assert not any(map(is_running, tree))
    assert "conflict" not in successor.output() and "error" not in successor.output()


def test_a_job_finishes_with_no_daemon(harrier, hub, meeting):
    harrier.register(hub)
    daemon = harrier.start("serve")
    run = harrier.submit(hub, start_tree(meeting / "pids") + "\necho finished-$((6 * 7))")
    pids_in(meeting / "pids", 3)
    daemon.stop()
    (meeting / "go").touch()
    assert run.wait() == 0 and "finished-42" in run.output()


@pytest.mark.parametrize(
    "number, reason", [(signal.SIGKILL, "killed by signal 9"), (signal.SIGTERM, "shutdown signal")]
)
def test_a_worker_that_is_stopped_fails_its_job_and_leaves_no_process(harrier, hub, meeting, number, reason):
    harrier.register(hub)
    harrier.start("serve")
    run = harrier.submit(hub, start_tree(meeting / "pids"))
    tree = pids_in(meeting / "pids", 3)
    os.kill(harrier.runners()[0]["job"]["worker_pid"], number)
    assert run.wait() == 1 and reason in run.output()
    wait_for(lambda: not any(map(is_running, tree)), "the job's processes to end")
    wait_for(lambda: not list(harrier.state.glob("work/*/_temp/*.sh")), "the job's scripts to go")
    assert harrier.submit(hub, "true").wait() == 0


@needs_root
def test_a_step_cannot_reach_the_daemons_secrets(harrier, hub):
    harrier.register(hub, "--name", "one")
    daemon = harrier.start("serve")
    key = harrier.state / "runners/one/registration.json"
    run = harrier.submit(
        hub,
        f"""test "$(id -u)" != 0 && test -w "$HOME" && echo to-stderr > /dev/stderr
        for file in {key} /proc/{daemon.pid}/environ /proc/$PPID/environ; do cat $file && exit 1; done
        echo "::add-matcher::{key}"; ln -sf {key} "$GITHUB_STEP_SUMMARY"; echo all-$((6 * 7))""",
    )
    assert run.wait() == 1
    output = run.output()
    assert "all-42" in output and "Could not find file" in output and "is not a plain file" in output
    assert "PRIVATE KEY" not in output


@needs_root
def test_a_state_folder_that_the_job_user_cannot_reach_is_refused(harrier, hub):
    harrier.register(hub)
    harrier.scratch.chmod(0o700)
    assert f"cannot enter {harrier.scratch}, " in harrier.call("serve", expect=1).stderr


def test_one_runners_trouble_touches_no_other(harrier):
    hub = harrier.start_hub("--minimum-runner-version", "2.400.0")
    harrier.register(hub, "--name", "damaged", "--no-default-labels", "--labels", "other")
    harrier.register(hub, "--name", "old")
    harrier.register(hub, "--name", "sound", "--runner-version", "2.400.0")
    (harrier.state / "runners/damaged/registration.json").write_text('{"version": 1, "private_')
    daemon = harrier.start("serve")
    damaged, old, _ = harrier.wait_for_states("faulty", "version_refused", "idle")
    assert "registration.json is damaged" in damaged["reason"]
    assert "github.runner_version" in old["reason"] and old["reason"] in harrier.call("status").stdout
    assert harrier.submit(hub, 'test "$RUNNER_NAME" = sound').wait() == 0
    assert daemon.output().count(f"REFUSES RUNNER VERSION {IMPLEMENTED}") == 1


def test_the_daemon_waits_for_a_server_that_is_down(harrier, hub):
    harrier.register(hub)
    hub.process.stop()
    harrier.start("serve")
    assert "check the URL, the network" in harrier.wait_for_states("unreachable")[0]["reason"]
    assert harrier.submit(harrier.start_hub(listen=hub.url.removeprefix("https://")), "true").wait() == 0


def pool_config(harrier, hub, more="", token_file=None):
    return harrier.write(
        "harrier.toml",
        f"""
        [github]
        url = "{hub.url}/acme"
        token_file = "{token_file or hub.folder / 'token'}"
        ca_file = "{hub.ca_file}"
        [[pool]]
        name = "gpu"
        {more}
    """,
        harrier.scratch,
    )


def test_an_ephemeral_pool_registers_anew_for_each_job(harrier, hub):
    harrier.start("serve", "--config", pool_config(harrier, hub, "ephemeral = true"))
    ids = set()
    for _ in range(2):
        wait_for(
            lambda: [runner for runner in harrier.runners() if runner["state"] == "idle" and runner["id"] not in ids]
        )
        ids.add(harrier.runners()[0]["id"])
        assert harrier.submit(hub, "test ! -e left-over && touch left-over").wait() == 0


@needs_root
def test_an_ephemeral_workspace_that_cannot_be_removed_is_put_aside(harrier, hub):
    harrier.start("serve", "--config", pool_config(harrier, hub, "ephemeral = true"))
    stuck = harrier.state / "work" / harrier.wait_for_states("idle")[0]["name"] / "stuck"
    stuck.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "stuck", stuck], check=True)
    try:
        for _ in range(2):
            assert harrier.submit(hub, "test ! -e left-over && touch left-over").wait() == 0
    finally:
        subprocess.run(["umount", *harrier.state.glob("work/*/stuck")], check=True)


def test_an_ephemeral_runner_ends_its_daemon(harrier, hub):
    harrier.register(hub, "--ephemeral")
    daemon = harrier.start("serve")
    assert harrier.submit(hub, "true").wait() == 0
    assert daemon.wait() == 0 and harrier.runners() == [] and "error" not in daemon.output()


def test_a_daemon_with_nothing_to_serve_says_why(harrier, hub):
    assert "run `harrier register`" in harrier.call("serve", expect=1).stderr
    config = pool_config(harrier, hub, "runners = 3", harrier.write("pat", "wrong-token-1\r\n"))
    complaint = harrier.call("serve", "--config", config, expect=1).stderr
    assert complaint.count("check the URL, and that the token is valid") == 1 and "wrong-token-1" not in complaint


def test_a_keeper_that_its_step_has_stopped_does_not_outlive_a_killed_worker(harrier, hub, meeting):
    harrier.register(hub)
    harrier.start("serve")
    run = harrier.submit(hub, f"echo $PPID > {meeting}/keeper; echo begun-$((6 * 7)); sleep 600")
    run.wait_for_output("begun-42")
    keeper = int((meeting / "keeper").read_text())
    os.kill(keeper, signal.SIGSTOP)
    os.kill(harrier.runners()[0]["job"]["worker_pid"], signal.SIGKILL)
    wait_for(lambda: not is_running(keeper), "the keeper's end")
