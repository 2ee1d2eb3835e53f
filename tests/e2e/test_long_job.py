"""A job of more than a day, on a fake clock."""

import contextlib
import signal

from fake_clock import FakeClock, pass_one_renewal
from fault_proxy import FaultProxy
from support import once, wait_for

HOURS = 26
SCRIPT = """
exec 3<> {pipe}
while read -r -u 3 hour; do seq -f "hour $hour line %090g" 2000; done
"""


@once
def test_a_job_outlives_a_day_with_its_whole_log_and_can_still_be_cancelled(harrier, meeting):
    clock = FakeClock(harrier.scratch)
    hub = harrier.start_hub(env=clock.environment("hub"))
    with contextlib.closing(FaultProxy(hub, harrier.scratch)) as proxy:
        config = harrier.config(proxy.config(hub.folder / "token") + '[[pool]]\nname = "board"\nlabels = ["slow"]')
        daemon = harrier.start("serve", "--config", config, env=clock.environment("host"))
        pipe = meeting / "hours"
        run = harrier.submit(hub, f"mkfifo {pipe}" + SCRIPT.format(pipe=pipe), "slow", **{"timeout-minutes": 2000})
        wait_for(pipe.exists, "the step")
        with pipe.open("w", buffering=1) as hours:
            for hour in range(HOURS):
                print(hour, file=hours)
                until = clock.now() + 3600
                while clock.now() < until:
                    pass_one_renewal(clock, proxy)
            run.wait_for_output(f"hour {HOURS - 1} line {2000:090}")
            assert harrier.runners()[0]["state"] == "busy"
            with clock.running():
                clock.speed = 5
                run.process.send_signal(signal.SIGINT)
                assert run.wait() == 1 and "The operation was canceled." in run.output()
                assert harrier.submit(hub, "true", "slow").wait() == 0

    stored = (hub.folder / "runs/1/jobs/1/job.log").read_text().splitlines()
    lines = [line.partition(" ")[2] for line in stored if "Z hour " in line]
    assert lines == [f"hour {hour} line {n:090}" for hour in range(HOURS) for n in range(1, 2001)]
    # A runner's token lasts 50 minutes.
    assert proxy.calls["POST token"] > HOURS and daemon.process.poll() is None
