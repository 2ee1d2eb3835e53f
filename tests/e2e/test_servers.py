"""Several organisations on one host."""

import pytest

from fake_hardware import FakeHost
from host_rig import said
from support import Hub, needs_root, wait_for


@pytest.fixture
def hubs(harrier):
    """Each has a token and a certificate authority of its own."""
    states = {name: harrier.scratch / f"{name}-state" for name in ("acme", "labs")}
    actions = harrier.scratch / "actions"
    actions.mkdir()
    return {
        name: Hub(harrier.start("hub", "--listen", "127.0.0.1:0", "--state-dir", state, "--actions", actions), state)
        for name, state in states.items()
    }


def servers_of(hubs):
    server = '[[server]]\nname = "{0}"\nurl = "{1.url}/{0}"\ntoken_file = "{1.folder}/token"\nca_file = "{1.ca_file}"\n'
    return "".join(server.format(name, hub) for name, hub in hubs.items())


def pool_of(server, more="", name=None):
    return f'[[pool]]\nname = "{name or server}"\nserver = "{server.upper()}"\nlabels = ["x"]\n{more}\n'


def start(harrier, hub, script):
    return harrier.start("run", harrier.job_workflow(script, "x"), *hub.run_flags)


@needs_root
def test_a_standing_and_an_on_demand_pool_of_two_servers_take_turns_on_one_device(harrier, hubs, meeting):
    pools = pool_of("acme", "devices = 1") + pool_of("labs", "devices = 1\non_demand = true")
    harrier.start("serve", "--config", FakeHost(harrier).add_nvidia(1).config(servers_of(hubs) + pools))
    harrier.wait_for_pools("idle")
    wait_for(hubs["acme"].online_runners, "the standing runner")
    script = f"mkdir {meeting}/in-use; sleep 1; rmdir {meeting}/in-use; echo got=$HARRIER_DEVICES"
    script += "; head -5 $GIT_SSL_CAINFO"
    jobs = {name: start(harrier, hub, script) for name, hub in hubs.items()}
    for name, job in jobs.items():
        assert job.wait() == 0 and said(job.output(), "got") == "gpu0"
        trusted = {other for other, hub in hubs.items() if hub.ca_file.read_text().splitlines()[1] in job.output()}
        assert trusted == {name}


@needs_root
def test_a_pool_that_moves_takes_no_cache_home_or_workspace_along(harrier, hubs):
    cache = '[[pool.cache]]\nname = "c"'
    config = harrier.config(servers_of(hubs) + pool_of("acme", cache, "p"))
    harrier.start("serve", "--config", config)
    script = "echo found=$(ls . ~ $HARRIER_CACHE_C | grep -c left); touch left ~/left $HARRIER_CACHE_C/left"

    def found_on(name):
        wait_for(lambda: [each for each in harrier.runners() if each["url"].endswith(name) and each["id"]], name)
        job = start(harrier, hubs[name], script)
        assert job.wait() == 0
        return said(job.output(), "found")

    assert [found_on("acme"), found_on("acme")] == ["0", "3"]
    config.write_text(servers_of(hubs) + pool_of("labs", cache, "p"))
    harrier.call("reload")
    assert found_on("labs") == "0" and hubs["acme"].runners() == []


def test_each_server_of_one_host_has_its_own_stored_actions(harrier, hubs):
    harrier.write(
        "actions/some/thing/action.yml", "runs: {using: composite, steps: [{run: 'true', shell: sh}]}", harrier.scratch
    )
    hub = hubs["acme"]
    text = servers_of({"acme": hub, "labs": hub}) + pool_of("acme") + pool_of("labs").replace('"x"', '"y"')
    harrier.start("serve", "--config", harrier.config(text))
    harrier.wait_for_states("idle", "idle")
    for label in "xyx":
        workflow = harrier.job_workflow("", label, steps=[{"uses": "some/thing@v1"}])
        harrier.call("run", workflow, *hub.run_flags)
    assert len(list(harrier.state.glob("actions/*/*"))) == 2


def test_register_and_unregister_give_each_server_its_own_token(harrier, hubs):
    config = harrier.config(servers_of(hubs) + pool_of("acme") + pool_of("labs"))
    for command in "register", "unregister":
        if command == "unregister":
            assert [runner["url"] for runner in harrier.runners()] == [
                f"{hub.url}/{name}" for name, hub in hubs.items()
            ]
        refusal = harrier.call(command, "--config", config, "--pat", hubs["acme"].token, expect=2)
        assert "several servers" in refusal.stderr
        harrier.call(command, "--config", config)
    assert harrier.runners() == hubs["acme"].runners() == []


@needs_root
def test_a_runner_that_is_registered_anew_elsewhere_has_an_empty_work_folder(harrier, hubs):
    for hub in hubs.values():
        harrier.register(hub, "--name", "one", "--labels", "x", "--replace")
        daemon = harrier.start("serve")
        job = harrier.submit(hub, "test ! -e left -a ! -e ~/left; touch left ~/left", "x")
        assert job.wait() == 0
        harrier.wait_for_states("idle")
        daemon.stop()
