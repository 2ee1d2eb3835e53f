"""The version that runners report: the default, a number, and `latest`."""

import json

import pytest

from fake_clock import FakeClock
from support import IMPLEMENTED, wait_for

POOL = '[[pool]]\nname = "a"\nlabels = ["a"]\n'


def restart(harrier, hub, cut_off):
    hub.process.stop()
    return harrier.start_hub("--minimum-runner-version", cut_off, listen=hub.url.removeprefix("https://"))


def reported(harrier):
    return [runner["runner_version"] for runner in harrier.runners()]


def release(github, reply):
    github.fault = lambda request: request.name == "latest" and reply


def register(harrier, github, *flags):
    return harrier.call("register", "--url", github.url, "--token", "t", "--name", "one", *flags)


def test_with_latest_jobs_run_before_and_after_the_cut_off_is_raised(harrier):
    hub = harrier.start_hub("--minimum-runner-version", "2.400.0")
    assert "refuses" not in harrier.register(hub, "--count", "2", "--runner-version", "latest").stderr
    daemon = harrier.start("serve")
    for version in "2.400.0", "2.410.3":
        job = harrier.submit(hub, "true")
        assert job.wait() == 0 and f"Current runner version: '{version}' (Harrier " in job.output()
        assert f"It implements actions/runner {IMPLEMENTED}, and reports {version}." in harrier.call("status").stdout
        hub = restart(harrier, hub, "2.410.3")
    assert "now report its newest release, 2.410.3" in daemon.output()


def test_a_pool_asks_for_the_downloads_with_its_token_and_else_for_the_release(harrier, github):
    harrier.write("token", "pat-1", harrier.scratch)
    files = ["actions-runner-win-x64-2.401.0.zip", "actions-runner-linux-arm64-2.401.0.tar.gz", None]
    answers = {"downloads": (200, [{"filename": name} for name in files]), "latest": (200, {"tag_name": "v2.402.0"})}
    answers["registration-token"] = 201, {"token": "t"}
    github.fault = lambda request: answers.get(request.name)
    config = harrier.config(f'[github]\nurl = "{github.url}"\ntoken_file = "token"\nrunner_version = "Latest"\n{POOL}')
    daemon = harrier.start("serve", "--config", config)
    poll = github.wait_for_calls("message")[0]
    assert poll.query["runnerVersion"] == "2.401.0" and not github.calls("latest")
    assert "/2.401.0 Harrier/" in poll.headers["user-agent"]
    [asked] = github.calls("downloads")
    assert asked.path == "/repos/acme/kernels/actions/runners/downloads"
    assert asked.headers["authorization"] == "Bearer pat-1"

    daemon.stop()
    answers["downloads"] = 403, {"message": "Resource not accessible"}
    harrier.start("serve", "--config", config)
    wait_for(lambda: github.calls("message")[-1].query["runnerVersion"] == "2.402.0", "the published release")
    [asked] = github.calls("latest")
    assert asked.url == "https://api.github.localhost/repos/actions/runner/releases/latest"
    assert "authorization" not in asked.headers


@pytest.mark.parametrize(
    "reply, why",
    [
        ((500, ""), "HTTP 500"),
        ((403, {"message": "API rate limit exceeded"}, {"Retry-After": "600"}), "rate limit"),
        ((200, "<html>"), "not what GitHub sends"),
        ((200, {"tag_name": "v9.9.9\r\nX-Evil: 1"}), "not what GitHub sends"),
        ((200, [1, 2]), "not what GitHub sends"),
    ],
)
def test_the_last_answer_outlasts_a_restart_and_a_failed_look_up(harrier, github, reply, why):
    release(github, (200, {"tag_name": "v2.400.0"}))
    register(harrier, github, "--runner-version", "latest")
    release(github, reply)
    daemon = harrier.start("serve")
    harrier.wait_for_states("idle")
    assert reported(harrier) == ["2.400.0"]
    assert why in daemon.output() and "go on reporting 2.400.0" in daemon.output()


def test_a_reload_reaches_a_runner_that_was_refused(harrier):
    clock = FakeClock(harrier.scratch)
    hub = harrier.start_hub("--minimum-runner-version", "2.400.0")
    done = harrier.register(hub)
    assert "Registered" in done.stdout and f"the server refuses the runner version {IMPLEMENTED}" in done.stderr
    assert "--runner-version latest" in done.stderr

    def version_finding(expect):
        checks = json.loads(harrier.call("doctor", "--json", "--no-self-test", expect=expect).stdout)["checks"]
        return next(check for check in checks if check["name"] == "runner version")

    assert version_finding(1)["status"] == "error"
    config = harrier.config("")
    harrier.start("serve", "--config", config, env={**clock.environment("host"), "HARRIER_LOG": "debug"})
    harrier.wait_for_states("version_refused")
    assert "which has 2.400.0" in version_finding(1)["detail"]
    # Until the next attempt is minutes away.
    for _ in range(7):
        before = harrier.started[-1].output().count(": 403")
        wait_for(
            lambda: clock.advance(20) or harrier.started[-1].output().count(": 403") > before,
            "another poll",
            longest_pause=0.03,
        )
    for version in "2.400.1", "latest":
        config.write_text(f'[github]\nrunner_version = "{version}"')
        harrier.call("reload")
        wait_for(lambda: reported(harrier) == [version.replace("latest", "2.400.0")], version)
        harrier.wait_for_states("idle")
        assert harrier.submit(hub, "true").wait() == 0


def test_a_stored_number_does_not_hold_a_runner_back(harrier):
    hub = harrier.start_hub("--minimum-runner-version", IMPLEMENTED)
    done = harrier.register(hub, "--runner-version", "2.300.0")
    assert f"reported is {IMPLEMENTED}" in done.stdout and done.stderr == ""
    harrier.start("serve")
    assert harrier.submit(hub, "true").wait() == 0
    assert "give 'latest', or three numbers" in harrier.register(hub, "--runner-version", "newest", expect=2).stderr


def test_a_pool_on_demand_offers_nothing_while_its_runners_are_refused(harrier):
    hub = harrier.start_hub("--minimum-runner-version", "2.400.0")
    config = harrier.config(POOL + "on_demand = true\nrunners = 2", hub)
    harrier.start("serve", "--config", config)
    harrier.wait_for_pools("idle")
    job = harrier.start("run", harrier.job_workflow("true", "a"), *hub.run_flags)
    [pool] = harrier.wait_for_pools("version_refused")
    assert pool["capacity"] == 0 and "REFUSES RUNNER VERSION" in pool["reason"]
    config.write_text(config.read_text().replace("[github]", '[github]\nrunner_version = "latest"'))
    harrier.call("reload")
    assert job.wait() == 0
    [pool] = harrier.wait_for_pools("idle")
    assert (pool["capacity"], pool["runner_version"]) == (2, "2.400.0")
    wait_for(lambda: not hub.runners() and not list(harrier.state.glob("on-demand/*")), "the runners to go")
