"""Runners that take no job for a long time, and what the server may ask of one meanwhile."""

import base64
import json

import pytest

from fake_github import b64
from fake_hardware import FakeHost
from support import needs_root, wait_for

INVALID_CLIENT = 400, {"error": "invalid_client", "error_description": "Unknown client."}
RESOURCES = {
    "13b5d709-74aa-470b-a8e9-bf9f3ded3f18": "_apis/refresh/{agentId}/{configType}",
    "8cc1b02b-ae49-4516-b5ad-4f9b29967c30": "_apis/{poolId}/{agentId}/updates",
}


def register(harrier, github):
    harrier.call("register", "--url", github.url, "--token", "t", "--name", "one")
    github.requests.clear()


@needs_root
def test_idle_runners_of_one_label_leave_the_devices_to_another_too(harrier, hub):
    harrier.start("serve", "--config", FakeHost(harrier).add_nvidia(2).config('[[pool]]\nname = "none"', hub))
    harrier.wait_for_states("idle")
    for name, count in ("many", 3), ("few", 1):
        harrier.register(hub, "--name", name, "--labels", name, "--count", count)
        for file in harrier.state.glob(f"runners/{name}*/registration.json"):
            # As --devices does, which looks for them in the host's own configuration.
            file.write_text(json.dumps({**json.loads(file.read_text()), "devices": 1}))
    harrier.started[-1].stop()
    harrier.start("serve", "--config", harrier.scratch / "harrier-1.toml")
    runners = harrier.wait_for_states("idle", "idle", "idle", "idle", "waiting")
    assert [runner["name"][:4] for runner in runners if runner["state"] == "waiting"] == ["many"]
    assert harrier.submit(hub, 'test -n "$HARRIER_DEVICES"', "few").wait() == 0


@pytest.mark.parametrize("jit", [False, True])
def test_an_early_invalid_client_is_doubted(harrier, github, jit):
    flags = ["--jitconfig", github.jit_config()] if jit else register(harrier, github) or []
    github.fault = lambda request: request.name == "token" and len(github.calls("token")) <= 2 and INVALID_CLIENT
    daemon = harrier.start("serve", *flags)
    assert github.wait_for_result(github.add_job("true"))["conclusion"] == "succeeded"
    assert "no longer knows" not in daemon.output()


def test_a_429_from_the_resolver_is_not_asked_again(harrier, github):
    register(harrier, github)
    harrier.start("serve")
    github.fault = lambda request: request.name == "actions" and (429, {"message": "slow down"})
    step = {
        "type": "action",
        "id": "1",
        "reference": {"type": "repository", "repositoryType": "GitHub", "name": "a/b", "ref": "v1"},
    }
    variables = {
        "system.github.launch_endpoint": "https://launch.github.localhost/",
        "actions_display_helpful_actions_download_errors": "true",
    }
    job = github.add_job(variables=variables, steps=[step])
    assert github.wait_for_result(job)["conclusion"] == "failed" and len(github.calls("actions")) == 1
    assert any("slow down" in line and "again later" in line for line in github.log_of(job))


class Refresher:
    """The pipelines service's side of a refresh: it sends back the runner's file with `changes`."""

    def __init__(self, github):
        self.github, self.changes, self.new_broker_is_down = github, {}, False
        github.fault = self.answer

    def answer(self, request):
        if request.name == "connectionData":
            definitions = [
                {"identifier": id, "relativePath": path, "resourceVersion": 1} for id, path in RESOURCES.items()
            ]
            return 200, {"locationServiceData": {"serviceDefinitions": definitions}}
        if "/refresh/7/" in request.path:
            file = json.loads(base64.b64decode(request.json))
            file.get("data", file).update(json.loads(self.github.with_port(json.dumps(self.changes))))
            return 200, {"count": 1, "value": b64(b"\xef\xbb\xbf" + json.dumps(file).encode())}
        return self.new_broker_is_down and request.url.startswith("https://new.") and (404, "")

    def ask(self, kind, **changes):
        self.changes = changes
        before = len(self.github.calls("updates"))
        fields = {
            "runnerQualifiedId": "a/b/c/7",
            "configType": kind,
            "serviceType": "pipelines",
            "configRefreshURL": "x",
        }
        self.github.send("RunnerRefreshConfig", fields)
        return self.github.wait_for_calls("updates", before + 1)[-1].query["updateTrace"]

    def wait_for_poll_at(self, host):
        self.github.requests.clear()
        wait_for(lambda: any(poll.url.startswith(f"https://{host}.") for poll in self.github.calls("message")), host)


def test_refreshed_settings_are_followed_kept_and_left_if_they_fail(harrier, github):
    register(harrier, github)
    server = Refresher(github)
    daemon = harrier.start("serve")
    assert "another runner's" in server.ask("runner", agentId=8, serverUrlV2="https://evil.github.localhost/")
    assert "another runner's" in server.ask("credentials", clientId="other")
    server.ask("credentials", authorizationUrlV2="https://tokens2.github.localhost/token")
    wait_for(lambda: any(call.url.startswith("https://tokens2.") for call in github.calls("token")), "the new URL")
    harrier.wait_for_states("idle")
    assert "updated" in server.ask("runner", serverUrlV2="https://new.github.localhost/")
    server.wait_for_poll_at("new")
    assert github.wait_for_result(github.add_job("true"))["conclusion"] == "succeeded"
    for host in "new", "broker":
        daemon.stop()
        server.new_broker_is_down = host == "broker"
        daemon = harrier.start("serve")
        server.wait_for_poll_at(host)
