"""A runner whose server is far away calls side by side, and loses nothing by it. bench/ has the times."""

import json
import os
import re
import signal
import threading
import time
from pathlib import Path

import pytest

from distance import Distance
from fake_hardware import FakeHost
from fault_proxy import FaultProxy, HangUp, Reply
from support import is_running, wait_for
from team_rig import Team

NUMBERED = "seq -f 'line %094.0f' 300000"


class SlowProxy(FaultProxy):
    """Notes each call when it comes and when it is answered. `judge(call, forward)` may answer in the hub's place."""

    def __init__(self, hub, scratch):
        super().__init__(hub, scratch)
        self.events, self.judge = [], lambda call, forward: forward()
        self.fault = self.delay

    def delay(self, call, forward):
        self.events.append(("asked", call.kind, len(call.body)))
        time.sleep(0.03)
        reply = self.judge(call, forward)
        self.events.append(("answered", call.kind, len(call.body)))
        return reply

    def count(self, what, kind):
        return sum(event[:2] == (what, kind) for event in self.events)


@pytest.fixture
def proxy(hub, scratch, harrier):
    proxy = SlowProxy(hub, scratch)
    yield proxy
    harrier.stop_all()
    proxy.close()


def stored_numbers(hub):
    (log,) = hub.folder.glob("runs/1/jobs/*/job.log")
    return [int(number) for number in re.findall(r"Z line (\d+)$", log.read_text(), re.MULTILINE)]


def spare_workers(team):
    children = Path(f"/proc/{team.daemon.pid}/task/{team.daemon.pid}/children").read_text().split()
    return [int(pid) for pid in children if b"\0warmup\0" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def test_the_logs_of_quick_steps_are_stored_side_by_side_and_before_the_result(harrier, hub, proxy):
    together = threading.Barrier(10)

    def hold_until_ten_have_come(call, forward):
        if call.kind == "POST CreateStepLogsMetadata" and proxy.count("answered", call.kind) == 0:
            try:
                together.wait(60)
                together.abort()
            except threading.BrokenBarrierError:
                pass
        return forward()

    proxy.judge = hold_until_ten_have_come
    Team(harrier, hub, proxy=proxy).run(steps=[{"run": f"echo line {n}"} for n in range(30)])
    kinds = [event[:2] for event in proxy.events]
    assert (
        kinds[: kinds.index(("answered", "POST CreateStepLogsMetadata"))].count(
            ("asked", "POST CreateStepLogsMetadata")
        )
        >= 10
    )
    before_result = kinds[: kinds.index(("asked", "POST completejob"))]
    assert before_result.count(("answered", "POST CreateStepLogsMetadata")) == 32
    assert ("answered", "POST CreateJobLogsMetadata") in before_result
    assert proxy.count("asked", "POST GetStepLogsSignedBlobURL") == 32
    assert stored_numbers(hub) == list(range(30))


def test_no_step_runs_before_the_lock_is_renewed_and_none_waits_for_the_acknowledgement(harrier, hub, proxy, meeting):
    renewal, over = threading.Event(), threading.Event()

    def hold(call, forward):
        if call.kind in ("POST renewjob", "POST acknowledge"):
            (renewal if call.kind == "POST renewjob" else over).wait(120)
        return forward()

    proxy.judge = hold
    run = Team(harrier, hub, proxy=proxy).start(f"touch {meeting}/ran")
    run.wait_for_output("Prepare all required actions")
    wait_for(lambda: proxy.count("answered", "POST WorkflowStepsUpdate") >= 2, "the list of steps")
    assert not (meeting / "ran").exists()
    renewal.set()
    assert run.wait() == 0 and (meeting / "ran").exists()
    assert (proxy.count("asked", "POST acknowledge"), proxy.count("answered", "POST acknowledge")) == (1, 0)
    over.set()


def test_a_job_that_the_server_takes_back_before_its_first_renewal_runs_no_step(harrier, hub, proxy, meeting):
    gone = Reply(404, {"source": "actions-run-service", "statusCode": 404, "errorMessage": "gone"})
    proxy.judge = lambda call, forward: gone if call.kind == "POST renewjob" else forward()
    team = Team(harrier, hub, proxy=proxy)
    run = team.start(f"touch {meeting}/ran")
    team.daemon.wait_for_output("ended: abandoned")
    run.stop(signal.SIGKILL)
    assert not (meeting / "ran").exists() and proxy.count("asked", "POST completejob") == 0


@pytest.mark.parametrize("trouble", ["none", "too large", "reply lost"])
def test_a_log_that_runs_ahead_goes_in_larger_blocks_and_each_line_once(harrier, hub, proxy, meeting, trouble):
    def judge(call, forward):
        if call.kind == "POST GetJobLogsSignedBlobURL":
            wait_for((meeting / "printed").exists)
        is_large = len(call.body) > 4 << 20
        if is_large and trouble == "too large":
            return Reply(413)
        reply = forward()
        if is_large and trouble == "reply lost":
            raise HangUp
        return reply

    proxy.judge = judge
    Team(harrier, hub, proxy=proxy).run(f"{NUMBERED}; touch {meeting}/printed")
    assert stored_numbers(hub) == list(range(1, 300001))
    assert max(size for _, kind, size in proxy.events if kind == "PUT blob appendblock") > 4 << 20


def test_the_daemon_goes_on_with_a_lost_jobs_log_behind_its_large_blocks(harrier, hub, proxy, meeting):
    def judge(call, forward):
        if call.kind == "POST GetJobLogsSignedBlobURL":
            wait_for((meeting / "printed").exists)
        return forward()

    proxy.judge = judge
    run = Team(harrier, hub, proxy=proxy).start(f"{NUMBERED}; touch {meeting}/printed; sleep 600")
    wait_for(lambda: list(hub.folder.glob("runs/1/jobs/*/job.log")) and len(stored_numbers(hub)) > 200000)
    wait_for(lambda: any(f"{300000:094}" in copy.read_text()[-200:] for copy in harrier.state.glob("logs/*/*")))
    (record,) = harrier.state.glob("runners/*/job.json")
    os.kill(json.loads(record.read_text())["worker_pid"], signal.SIGKILL)
    assert run.wait() == 1
    assert stored_numbers(hub) == list(range(1, 300001))


def test_the_next_job_gets_the_spare_worker_or_a_new_one_if_that_has_died(harrier, hub):
    team = Team(harrier, Distance(harrier, hub, 30))
    team.run()
    (spare,) = wait_for(lambda: spare_workers(team), "a spare worker")
    run = team.start_waiting()
    (record,) = harrier.state.glob("runners/*/job.json")
    assert json.loads(record.read_text())["worker_pid"] == spare
    assert Path(f"/proc/{spare}/cmdline").read_bytes().startswith(b"harrier\0worker\0")
    # It is a worker like any other, which outlives its daemon.
    team.daemon.stop(signal.SIGKILL)
    team.serve()
    run.stop(signal.SIGINT)
    assert "canceled" in run.output()

    team.run()
    (spare,) = wait_for(lambda: spare_workers(team), "a spare worker")
    os.kill(spare, signal.SIGKILL)
    wait_for(lambda: not is_running(spare))
    assert "ran-42" in team.run("echo ran-$((6 * 7))")
    (spare,) = wait_for(lambda: spare_workers(team), "a spare worker")
    team.daemon.stop(signal.SIGKILL)
    wait_for(lambda: not is_running(spare), "the spare worker's end")


@pytest.mark.parametrize("kind", ["", "on_demand = true"])
def test_a_device_serves_the_next_job_while_the_last_ones_log_is_still_on_its_way(harrier, hub, proxy, meeting, kind):
    def hold_the_first_log(call, forward):
        if call.kind == "POST CreateJobLogsMetadata":
            wait_for((meeting / "second").exists, "the second job's step")
        return forward()

    proxy.judge = hold_the_first_log
    team = Team(harrier, hub, f"devices = 1\n{kind}", FakeHost(harrier).add_nvidia(1), runners=2, proxy=proxy)
    if kind:
        harrier.wait_for_pools("idle")
    first = team.start()
    wait_for(lambda: proxy.count("asked", "POST CreateJobLogsMetadata"), "the first job's last call")
    output = team.run(f"touch {meeting}/second")
    assert first.wait() == 0
    assert re.search(r"The devices were leased for \S+ before the first `run` step\.$", output, re.MULTILINE)
