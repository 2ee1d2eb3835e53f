"""The worker has no privilege, steps cannot get at it, and a job ends with its supervisor."""

import os
import signal
from pathlib import Path

from host_rig import OwnHost, said
from support import is_running, needs_root, wait_for

pytestmark = needs_root


def status_of(task):
    return dict(line.split(":\t", 1) for line in (task / "status").read_text().splitlines())


def supervisor_of(worker):
    (child,) = [task for task in Path("/proc").glob("[0-9]*") if is_running(task.name) and parent_of(task) == worker]
    return int(child.name)


def parent_of(task):
    try:
        return int(status_of(task)["PPid"])
    except OSError:
        return None


def test_the_worker_has_no_privilege_and_a_step_can_neither_read_nor_kill_it(harrier, hub, meeting):
    host = OwnHost(harrier, hub, "[jobs]\nuser_per_runner = true", runners=1)
    job = host.start(
        f"""echo begun-$((6 * 7)); until [ -s {meeting}/pids ]; do sleep 0.05; done
        sleep 600 & opened=
        for pid in $! $(cat {meeting}/pids); do
          for each in environ maps fd/0; do ! head -c1 /proc/$pid/$each &>/dev/null || opened="$opened $pid/$each"; done
          ! (: < /proc/$pid/mem) 2> /dev/null || [ $pid = $! ] || opened="$opened $pid/mem"
          ! kill -KILL $pid 2> /dev/null || opened="$opened $pid/kill"
        done
        echo "opened=${{opened//$!/own}}\""""
    )
    job.wait_for_output("begun-42")
    worker = host.worker_pid()
    for task in Path(f"/proc/{worker}/task").iterdir():
        status = status_of(task)
        assert "0" not in (status["Uid"] + " " + status["Gid"] + " " + status["Groups"]).split()
        assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0 and status["NoNewPrivs"] == "1"
    (meeting / "pids").write_text(f"{worker} {supervisor_of(worker)}")
    assert said(host.finish(job), "opened").split() == ["own/environ", "own/maps", "own/fd/0", "own/kill"]


def test_a_job_ends_with_its_supervisor_and_the_runner_goes_on(harrier, hub):
    host = OwnHost(harrier, hub, runners=1)
    job = host.start('echo "step=$$"; echo begun-$((6 * 7)); exec sleep 600')
    job.wait_for_output("begun-42")
    os.kill(supervisor_of(host.worker_pid()), signal.SIGKILL)
    assert job.wait() == 1 and "before the job was complete" in job.output()
    host.run("true")
    assert not is_running(said(job.output(), "step")) and "the job's supervisor has ended" in host.daemon.output()


def test_the_supervisor_tears_a_job_down_with_no_worker_and_no_daemon(harrier, hub):
    host = OwnHost(harrier, hub, runners=1)
    job = host.start('setsid sleep 600 & echo "orphan=$!"; echo begun-$((6 * 7)); sleep 600')
    job.wait_for_output("begun-42")
    worker = host.worker_pid()
    supervisor = supervisor_of(worker)
    assert list(harrier.state.glob("remains/*"))
    host.daemon.stop(signal.SIGKILL)
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: not is_running(supervisor), "the supervisor's end")
    assert not is_running(said(job.output(), "orphan")) and not list(harrier.state.glob("remains/*"))
    job.stop(signal.SIGKILL)
