"""`harrier cancel`, `harrier shell`, and failed jobs that are held."""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios

import pytest

from fake_hardware import OPENABLE, FakeHost
from host_rig import said
from support import PATIENCE, is_running, needs_root
from team_rig import Team

FAIL = "echo evidence > file; sleep 600 > /dev/null 2>&1 & echo $! > pid; false"


class Terminal:
    """`harrier shell` on a terminal of the test's."""

    def __init__(self, harrier, runner):
        self.end, far = pty.openpty()
        self.text = ""
        self.resize(30, 100)
        self.process = subprocess.Popen(
            harrier.command(["shell", runner]), stdin=far, stdout=far, stderr=far, env=harrier.environment
        )
        os.close(far)

    def resize(self, rows, columns):
        fcntl.ioctl(self.end, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys, until):
        os.write(self.end, keys.encode())
        while until not in self.text:
            assert select.select([self.end], [], [], PATIENCE)[0], self.text
            self.text += os.read(self.end, 4096).decode(errors="replace")
        self.text = self.text.partition(until)[2]


def test_a_cancelled_job_runs_its_always_steps_and_says_who_ended_it(harrier, hub):
    team = Team(harrier, hub)
    name = harrier.wait_for_states("idle")[0]["name"]
    assert "has no job" in harrier.call("cancel", name, expect=1).stderr
    assert "no runner named" in harrier.call("cancel", "nobody", expect=2).stderr
    assert "has no job" in harrier.call("shell", name, expect=1).stderr
    job = team.start_waiting(
        steps=[{"run": "echo begun-$((6 * 7)); sleep 600"}, {"if": "always()", "run": "echo tidied-$((6 * 7))"}]
    )
    harrier.call("cancel", name.upper())
    assert job.wait() == 1 and "tidied-42" in job.output() and "operator has cancelled this job" in job.output()
    (entry,) = team.jobs()
    assert entry["result"] == "canceled" and "operator" in entry["faults"][0]
    team.run()


@needs_root
def test_a_shell_has_the_jobs_user_variables_folders_and_devices(harrier, hub):
    gpus = FakeHost(harrier).add_nvidia(2)
    team = Team(harrier, hub, "devices = 1", gpus)
    world = f"{OPENABLE}echo world=$(id -un) $PWD $LATER $OWN $(cat /tmp/mine)"
    world += f" $HARRIER_DEVICES $(open_ones {gpus.root}) ${{PATH%%:*}}"
    first = "echo LATER=set >> $GITHUB_ENV; echo /added >> $GITHUB_PATH; echo private > /tmp/mine"
    job = team.start_waiting(
        steps=[{"run": first}, {"run": f"{world}; echo begun-$((6 * 7)); sleep 600"}], env={"OWN": "jobs"}
    )
    assert said(team.shell(world), "world") == said(job.output(), "world")
    assert " set jobs private gpu" in said(job.output(), "world") and team.shell("exit 7", expect=7) == ""
    name = team.runner_with_job()["name"]
    piped = subprocess.run(harrier.command(["shell", name]), input="echo $OWN", text=True, capture_output=True)
    assert piped.stdout == "jobs\n"
    fed = harrier.command(["shell", name, "-c", "tr a-z A-Z; cat"])
    assert subprocess.run(fed, input="fed\n", text=True, capture_output=True, timeout=PATIENCE).stdout == "FED\n"


@needs_root
@pytest.mark.parametrize("in_container", [False, True])
def test_a_shell_is_a_real_terminal_and_ends_with_its_job(harrier, docker, in_container):
    team = Team(harrier, harrier.start_hub())
    job = team.start_waiting(**({"container": docker.debian} if in_container else {}))
    name = team.runner_with_job()["name"]
    terminal = Terminal(harrier, name)
    terminal.type("echo $((6 * 7)) $(stty size) $PWD\n", "42 30 100 " + ("/__w/" if in_container else "/home/"))
    terminal.resize(40, 120)
    terminal.type(
        "until [ \"$(stty size)\" = '40 120' ]; do sleep 0.1; done; sh -c 'echo asleep-$((6 * 7)); exec sleep 600'\n",
        "asleep-42",
    )
    terminal.type("\x03", "^C")
    terminal.type("echo code=$?; exit 3\n", "code=130")
    assert terminal.process.wait(PATIENCE) == 3 and job.process.poll() is None

    second = Terminal(harrier, name)
    second.type("echo $((6 * 7))\n", "42")
    harrier.call("cancel", name)
    assert job.wait() == 1 and second.process.wait(PATIENCE) != 0
    harrier.wait_for_states("idle")


@needs_root
@pytest.mark.parametrize("kind", ["", "ephemeral = true", "on_demand = true"])
def test_a_failed_job_is_reported_at_once_and_stays_over_a_restart_until_it_is_released(harrier, hub, kind):
    team = Team(harrier, hub, f'devices = 1\nhold_on_failure = "1h"\n{kind}', FakeHost(harrier).add_nvidia(1))
    if "on_demand" in kind:
        harrier.wait_for_pools("idle")
    assert "stay for 1h" in team.run(FAIL, expect=1)
    harrier.wait_for_states("holding")
    assert [job["result"] for job in team.jobs()] == ["failed"]
    team.daemon.stop()
    team.serve()
    (runner,) = harrier.wait_for_states("holding")
    following = team.start()
    pid = int(team.shell("grep -q evidence file && cat pid"))
    assert is_running(pid) and harrier.status()["devices"][0]["state"] == "leased" and following.process.poll() is None
    assert "is released" in harrier.call("cancel", runner["name"]).stdout
    assert following.wait() == 0 and not is_running(pid)
    team.wait_until_stored()
    succeeded, failed = team.jobs()
    assert (succeeded["result"], failed["result"], failed["faults"]) == ("succeeded", "failed", [])
    assert failed["device_records"][0]["seconds"] > failed["seconds"]


def test_a_held_job_keeps_no_other_from_its_on_demand_pool_after_a_restart(harrier, hub):
    team = Team(harrier, hub, 'hold_on_failure = "1h"\non_demand = true', runners=2)
    harrier.wait_for_pools("idle")
    team.run("false", expect=1)
    harrier.wait_for_states("holding")
    team.daemon.stop()
    team.serve()
    team.run()


def test_a_hold_runs_out_and_a_job_that_passes_or_is_cancelled_has_none(harrier, hub):
    team = Team(harrier, hub, 'hold_on_failure = "1s"')
    assert "harrier shell" in team.run(FAIL, expect=1)
    assert "harrier shell" not in team.run("test ! -e /proc/$(cat pid)")
    job = team.start_waiting()
    harrier.call("cancel", team.runner_with_job()["name"])
    assert job.wait() == 1 and "harrier shell" not in job.output()


@needs_root
def test_a_held_jobs_containers_stay_and_go_even_if_its_worker_dies(harrier, docker):
    team = Team(harrier, harrier.start_hub(), 'hold_on_failure = "1h"')
    service = {"image": docker.busybox, "options": f'{docker.busybox} sh -c "echo served-$((6 * 7)); sleep 600"'}
    for end in "release", "death":
        output = team.run("touch /inside; false", container=docker.busybox, services={"s": service}, expect=1)
        (runner,) = harrier.wait_for_states("holding")
        assert (
            "\nserved-42" in output and len(docker.containers()) == 2 and team.shell("ls /inside").count("/inside") == 1
        )
        if end == "release":
            harrier.call("cancel", runner["name"])
        else:
            os.kill(runner["job"]["worker_pid"], signal.SIGKILL)
        harrier.wait_for_states("idle")
        assert docker.containers() == docker.networks() == []
    assert [job["result"] for job in team.jobs()] == ["failed", "failed"]
    assert "worker process" not in team.daemon.output()
