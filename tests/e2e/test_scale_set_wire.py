"""What an on-demand pool sends, against a scripted server whose replies have the shapes that actions/scaleset reads."""

import json
import time

from support import wait_for

SETS = "/tenant/_apis/runtime/runnerscalesets"
QUEUE = "https://queue.github.localhost/sets/5/messages?route=a"


def script_for(github):
    def session(token):
        return {"sessionId": "s-1", "messageQueueUrl": QUEUE, "messageQueueAccessToken": token, "statistics": {}}

    answers = {
        ("POST", "/repos/acme/kernels/actions/runners/registration-token"): {"token": "registration-1"},
        ("POST", "/actions/runner-registration"): {"url": "https://pipelines.github.localhost/tenant/", "token": "t-1"},
        ("GET", SETS): {"count": 0, "value": []},
        ("POST", SETS): {"id": 5},
        ("POST", f"{SETS}/5/sessions"): session("stale"),
        ("PATCH", f"{SETS}/5/sessions/s-1"): session("fresh"),
        ("POST", f"{SETS}/5/acquirejobs"): {"count": 1, "value": [2**53 + 1]},
    }

    def answer(request):
        request.time = time.monotonic()
        if request.name == "generatejitconfig" and len(github.calls(request.name)) == 1:
            return 429, {"message": "Too many runners"}, {"Retry-After": "4"}
        if request.name == "runner-registration" and len(github.calls(request.name)) == 1:
            return 403, {"message": "API rate limit exceeded"}, {"Retry-After": "3"}
        if request.name == "messages":
            return github.hold_poll(request) if request.headers["authorization"] == "Bearer fresh" else (401, {})
        if request.method == "DELETE":
            return 204, None
        found = answers.get((request.method, request.path), {"count": 0, "value": []})
        return 200, "\ufeff" + json.dumps(found)

    return answer


def test_its_requests_and_its_patience_with_rate_limits(harrier, github):
    github.fault = script_for(github)
    harrier.write("pat", "ghp_1", harrier.scratch)
    pool = '[[pool]]\nname = "a"\nlabels = ["gpu"]\non_demand = true\nrunners = 3\ndefault_labels = false\n'
    config = harrier.config(f'[github]\nurl = "{github.url}"\ntoken_file = "pat"\n{pool}')
    daemon = harrier.start("serve", "--config", config, env={"HARRIER_HOST_NAME": "host"})
    events = [{"messageType": "Novelty"}, {"messageType": "JobAvailable", "runnerRequestId": 2**53 + 1}]
    message = {"messageId": 7, "messageType": "RunnerScaleSetJobMessages", "body": json.dumps(events)}
    github.messages.put({**message, "statistics": {"totalAssignedJobs": 1}})

    for name, seconds in ("runner-registration", 3), ("generatejitconfig", 4):
        first, second = github.wait_for_calls(name, 2)[:2]
        assert wait_for(lambda: getattr(second, "time", None)) - first.time >= seconds
    finding, creating = github.calls("runnerscalesets")
    assert finding.query == {"runnerGroupId": "1", "name": "host-a", "api-version": "6.0-preview"}
    assert creating.headers["authorization"] == "Bearer t-1"
    assert creating.json == {
        "name": "host-a",
        "runnerGroupId": 1,
        "labels": [{"type": "System", "name": "host-a"}, {"type": "System", "name": "gpu"}],
        "RunnerSetting": {"disableUpdate": True},
    }
    # Some servers refuse a PATCH that states no length.
    [refreshing] = [each for each in github.calls("s-1") if each.method == "PATCH"]
    assert refreshing.headers["content-length"] == "0"
    assert refreshing.headers["content-type"].startswith("application/json")
    [acquiring] = github.calls("acquirejobs")
    assert (acquiring.json, acquiring.headers["authorization"]) == ([2**53 + 1], "Bearer fresh")
    assert [(each.method, each.query) for each in github.calls("7")] == [("DELETE", {"route": "a"})]
    poll = github.calls("messages")[-1]
    assert (poll.query, poll.headers["x-scalesetmaxcapacity"]) == ({"route": "a", "lastMessageId": "7"}, "3")
    assert daemon.stop() == 0 and github.calls("s-1")[-1].method == "DELETE"
