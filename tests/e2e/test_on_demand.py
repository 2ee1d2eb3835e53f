"""Pools whose runners are made for the jobs that wait, through the hub's scale sets."""

import json
import signal

import pytest

from fake_hardware import FakeHost
from support import needs_root, wait_for

POOL = '[[pool]]\nname = "cpu"\nlabels = ["cpu"]\non_demand = true\nrunners = 2\n'


def gpu_pools(*sizes):
    return "".join(f'[[pool]]\nname = "g{n}"\nlabels = ["g{n}"]\non_demand = true\ndevices = {n}\n' for n in sizes)


def start_jobs(harrier, hub, labels, script):
    job = {"runs-on": "${{ matrix.label }}", "steps": [{"run": script}]}
    job["strategy"] = {"matrix": {"include": [{"label": label, "n": n} for n, label in enumerate(labels)]}}
    harrier.files += 1
    workflow = harrier.workflow(json.dumps({"on": "push", "jobs": {"a": job}}), f"many-{harrier.files}.yml")
    return harrier.start("run", workflow, *hub.run_flags)


def until(file):
    return f"until [ -e {file} ]; do sleep 0.05; done"


@pytest.mark.parametrize("flags", [[], ["--legacy"]], ids=["broker", "legacy"])
def test_runners_exist_only_while_jobs_wait(harrier, flags):
    hub = harrier.start_hub("--token-seconds", "2", "--poll-seconds", "1", *flags)
    harrier.start("serve", "--config", harrier.config(POOL, hub))
    [pool] = harrier.wait_for_pools("idle")
    assert (pool["capacity"], hub.runners()) == (2, [])
    run = start_jobs(harrier, hub, ["cpu"] * 4 + [pool["scale_set"]], 'sleep 1; echo "on $RUNNER_NAME"')
    assert run.wait() == 0, run.output()
    assert len({line for line in run.output().splitlines() if line.startswith("on ")}) == 5
    wait_for(lambda: not hub.runners() and not harrier.runners(), "the runners to go")
    assert len(list(harrier.state.glob("work/*"))) == 2 and not list(harrier.state.glob("on-demand/*"))


@needs_root
def test_mixed_sizes_pack_and_no_job_waits_for_devices_after_it_has_begun(harrier, hub, meeting):
    harrier.start("serve", "--config", FakeHost(harrier).add_nvidia().config(gpu_pools(1, 2, 4, 8), hub))
    assert [pool["capacity"] for pool in harrier.wait_for_pools(*["idle"] * 4)] == [8, 4, 2, 1]
    # mkdir fails for a device that another job has.
    script = f"cd {meeting}; own=${{HARRIER_DEVICES//,/ }}; mkdir $own; sleep 0.3; rmdir $own; echo had $own"
    sizes = [1, 8, 2, 4, 1, 1, 8, 2, 4, 2, 1, 4]
    run = start_jobs(harrier, hub, [f"g{size}" for size in sizes], script)
    assert run.wait() == 0, run.output()
    had = [len(line.split()) - 1 for line in run.output().splitlines() if line.startswith("had ")]
    assert sorted(had) == sorted(sizes) and "Waiting for" not in run.output()


@needs_root
@pytest.mark.parametrize("small", ["on_demand = true", "runners = 8"])
def test_a_stream_of_small_jobs_does_not_starve_a_large_one(harrier, hub, meeting, small):
    pools = gpu_pools(8) + f'patience = "1s"\n[[pool]]\nname = "g1"\nlabels = ["g1"]\ndevices = 1\n{small}\n'
    harrier.start("serve", "--config", FakeHost(harrier).add_nvidia().config(pools, hub))
    wait_for(lambda: hub.online_runners() == 8 if "8" in small else harrier.wait_for_pools("idle", "idle"))
    stream = start_jobs(harrier, hub, ["g1"] * 200, f"touch {meeting}/${{{{ matrix.n }}}}; sleep 1.$RANDOM")
    wait_for(lambda: len(list(meeting.iterdir())) >= 8, "the stream")
    assert start_jobs(harrier, hub, ["g8"], "true").wait() == 0
    assert len(list(meeting.iterdir())) < 150
    stream.stop(signal.SIGINT)


def test_a_new_daemon_takes_over_the_session_and_the_job(harrier, hub, meeting):
    config = harrier.config(POOL, hub)
    daemon = harrier.start("serve", "--config", config)
    harrier.wait_for_pools("idle")
    run = start_jobs(harrier, hub, ["cpu"], f"echo began-$((6 * 7)); {until(meeting / 'go')}; echo ended-$((6 * 7))")
    run.wait_for_output("began-42")
    daemon.stop(signal.SIGKILL)
    harrier.start("serve", "--config", config)
    assert harrier.wait_for_pools("idle")[0]["assigned_jobs"] == 1
    harrier.wait_for_states("busy")
    assert start_jobs(harrier, hub, ["cpu"], "true").wait() == 0
    (meeting / "go").touch()
    assert run.wait() == 0 and "ended-42" in run.output()
    wait_for(lambda: not hub.runners() and not harrier.runners(), "the runners to go")


@needs_root
def test_an_unused_runner_gives_back_its_devices_and_its_registration(harrier, hub):
    # The limit is over before the runner has asked for its job.
    config = FakeHost(harrier).add_nvidia().config(gpu_pools(8) + 'idle_limit = "1ms"\n', hub)
    daemon = harrier.start("serve", "--config", config)
    harrier.wait_for_pools("idle")
    run = start_jobs(harrier, hub, ["g8"], "true")
    daemon.wait_for_output("(idle_limit), and was removed")
    wait_for(lambda: not hub.runners() and not harrier.runners(), "the runner to go")
    config.write_text(config.read_text().replace("1ms", "5m"))
    harrier.call("reload")
    assert run.wait() == 0


def test_two_hosts_share_a_label_and_a_drained_one_gets_nothing(harrier, hub, meeting, scratch):
    config = harrier.config(POOL, hub)
    harrier.start("serve", "--config", config, env={"HARRIER_HOST_NAME": "one"})
    other = harrier.start("serve", "--config", config, "--state-dir", scratch / "two", env={"HARRIER_HOST_NAME": "two"})
    other.wait_for_output("as the scale set two-cpu")
    harrier.wait_for_pools("idle")
    run = start_jobs(harrier, hub, ["cpu"] * 4, f"touch {meeting}/$RUNNER_NAME; {until(meeting / 'go')}")
    wait_for(lambda: sorted(file.name[:3] for file in meeting.iterdir()) == ["one", "one", "two", "two"], "four jobs")
    harrier.call("drain")
    assert harrier.wait_for_pools("drained")[0]["capacity"] == 0
    (meeting / "go").touch()
    assert run.wait() == 0
    run = start_jobs(harrier, hub, ["cpu"] * 4, 'echo "on $RUNNER_NAME"')
    assert run.wait() == 0 and run.output().count("\non two-") == 4


def test_a_scale_set_serves_one_daemon_and_goes_with_its_pool(harrier, hub, scratch):
    config = harrier.config(POOL + 'scale_set = "shared"\n', hub)
    harrier.start("serve", "--config", config)
    harrier.wait_for_pools("idle")
    other = harrier.start("serve", "--config", config, "--state-dir", scratch / "two")
    other.wait_for_output("give each host its own scale_set")
    assert other.stop() == 0
    config.write_text(config.read_text().partition("[[pool]]")[0])
    harrier.call("reload")
    harrier.wait_for_pools()
    assert (
        "No runner can match"
        in harrier.call("run", harrier.job_workflow("true", "cpu"), *hub.run_flags, expect=1).stdout
    )


@pytest.mark.parametrize(
    "text, message",
    [
        (POOL, "set github.url, and github.token_file"),
        ('[[pool]]\nname = "a"\nidle_limit = "1m"', "'idle_limit' needs on_demand = true"),
        ('[[pool]]\nname = "a"\ndevices = 1\n[pool.slurm]', "move 'devices' to the file that slurm.config names"),
        ('[[pool]]\nname = "a"\n[pool.slurm]\noptions = ["-A", "ci"]', "in its long form"),
    ],
)
def test_a_bad_pool_is_refused(harrier, text, message):
    assert message in harrier.call("serve", "--config", harrier.config(text), expect=2).stderr
