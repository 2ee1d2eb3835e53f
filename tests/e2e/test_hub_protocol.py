"""The hub is strict where GitHub is."""

import base64
import json
import signal
import stat

import pytest

from fake_clock import FakeClock
from hub_wire import AGENTS, API_VERSION, ONE_JOB, RUNS, Wire, key
from support import wait_for


def start(harrier, *flags, env=None):
    return Wire(harrier.start_hub("--poll-seconds", 1, *flags, env=env))


@pytest.fixture
def clock(scratch):
    return FakeClock(scratch)


@pytest.fixture
def wire(harrier):
    return start(harrier)


def test_registration_tokens_are_for_one_scope_and_one_purpose(wire):
    def tenant(token, path, event):
        return wire.call(
            "POST",
            "/api/v3/actions/runner-registration",
            {"url": f"{wire.hub.url}/{path}", "runner_event": event},
            token,
            "RemoteAuth",
        ).status

    for scope, path in (("repos/acme/app", "Acme/App"), ("orgs/acme", "acme"), ("enterprises/big", "enterprises/big")):
        base = f"/api/v3/{scope}/actions/runners/"
        wire.call("POST", base + "registration-token", token="wrong", expect=401)
        register, remove = (
            wire.call("POST", base + kind, token=wire.hub.token, expect=201).json["token"]
            for kind in ("registration-token", "remove-token")
        )
        assert (tenant(register, path, "register"), tenant(remove, path, "remove")) == (200, 200)
        assert (tenant(register, "other", "register"), tenant(remove, path, "register")) == (404, 404)
        assert wire.add_agent(token=register).status == 401
        wire.call("POST", RUNS, {}, register, expect=401)
    assert wire.add_agent(token=wire.tenant_token(event="remove")).status == 403


def test_a_faulty_registration_is_refused(wire):
    assert wire.add_agent("node").status == 200
    assert wire.add_agent("NODE").json["typeKey"] == "TaskAgentExistsException"
    assert wire.add_agent("node", token=wire.tenant_token("elsewhere")).status == 200
    assert wire.add_agent("other", pool=7).json["typeKey"] == "TaskAgentPoolNotFoundException"
    for faulty in ({"name": "a/b"}, {"name": "x" * 65}, {"labels": ()}, {"authorization": {}}):
        assert wire.add_agent(**{"name": "other", **faulty}).status == 400, faulty
    wire.call("GET", AGENTS, token=wire.tenant_token(), expect=400)
    assert wire.call("GET", AGENTS, headers=API_VERSION, expect=401).headers["WWW-Authenticate"] == "Bearer"


def test_assertions_are_checked(wire):
    runner = wire.runner()
    used = runner.assertion("RS256")
    assert runner.exchange(used).status == 200
    assert runner.exchange(runner.assertion(clock=200)).status == 200
    for assertion, error, text in (
        (used, "invalid_grant", "jti"),
        (runner.assertion(signer=key(1)), "invalid_client", "signature"),
        (runner.assertion(salt="max"), "invalid_client", "signature"),
        (runner.assertion("none"), "invalid_client", "signature"),
        (runner.assertion(sub="nobody", iss="nobody"), "invalid_client", "not found"),
        (runner.assertion(aud=runner.token_url + "/"), "invalid_grant", "audience"),
        (runner.assertion(clock=900), "invalid_grant", "Current server time is"),
        (runner.assertion(clock=-900), "invalid_grant", "Current server time is"),
        (runner.assertion(exp=2**62), "invalid_grant", "ten minutes"),
        ("not a token", "invalid_request", "JWT"),
    ):
        answer = runner.exchange(assertion)
        assert (answer.status, answer.json["error"]) == (400, error)
        assert text in answer.json["error_description"]


def test_a_runner_token_expires(harrier, clock):
    runner = start(harrier, "--token-seconds", 200, env=clock.environment("hub")).runner()
    assert runner.poll().status != 401
    clock.advance(201)
    assert runner.poll().status == 401


def test_a_session_conflicts_until_it_is_deleted_or_expires(harrier, clock):
    wire = start(harrier, "--session-seconds", 200, env=clock.environment("hub"))
    runner = wire.runner()
    assert runner.create_session().status == 409
    clock.advance(201)
    wait_for(lambda: runner.create_session().status == 201, "the session to expire")
    assert runner.poll().json["errorKind"] == "RunnerSessionInvalid"
    wire.call("DELETE", "/broker/session", token=runner.token, expect=204)
    assert runner.create_session().status == 201


def test_only_the_poll_refuses_an_old_version(harrier):
    runner = start(harrier, "--minimum-runner-version", "2.400.0").runner(version="2.99.0")
    refusal = runner.poll(version="2.99.0")
    assert (refusal.status, refusal.json["errorKind"]) == (403, "RunnerVersionTooOld")
    assert runner.poll(version="2.400.0").status == 202


def test_a_job_is_offered_until_it_is_acquired_and_then_never_again(wire):
    first, second, unfit = wire.runner("first"), wire.runner("second", ["GPU", "more"]), wire.runner("cpu", ["cpu"])
    run = wire.submit()
    assert (unfit.poll().status, first.poll("Busy").status) == (202, 202)
    offer = first.message("RunnerJobRequest")
    assert first.message("RunnerJobRequest") == offer
    assert second.poll().status == 202
    wire.call("DELETE", "/broker/session", token=first.token)
    assert unfit.acquire(offer["runner_request_id"]).json["statusCode"] == 422
    job = second.take_job()
    assert first.acquire(offer["runner_request_id"]).json["statusCode"] == 409
    assert job.renew(second.token).status == 401
    wire.call("GET", "/broker/message", token=job.token, expect=401)
    wire.call("DELETE", f"{AGENTS}/{second.id}", token=wire.tenant_token(), headers=API_VERSION, expect=400)
    assert job.complete("cancelled").status == 400
    assert job.complete().status == 204
    assert job.complete().json == {
        "source": "actions-run-service",
        "statusCode": 404,
        "errorMessage": "The job has ended, or its lock has expired.",
    }
    assert wire.job_results(run) == [("success", "")]


def test_a_poll_whose_client_has_gone_gets_no_job(harrier):
    wire = Wire(harrier.start_hub("--session-seconds", 3))
    runner = wire.runner()
    connection = wire.connect()
    connection.request(
        "GET",
        f"/broker/message?sessionId={runner.session}&status=Online",
        headers={"Authorization": f"Bearer {runner.token}"},
    )
    connection.close()
    # An open poll would keep the session for 50 seconds.
    wait_for(lambda: runner.create_session().status == 201, "the session to expire", patience=30)


def test_jobs_go_by_group_and_fail_at_once_when_no_runner_can_match(harrier):
    wire = start(harrier, "--runner-group", "Lab")
    outside, inside = wire.runner("outside"), wire.runner("inside", pool=2)
    wire.submit(ONE_JOB.replace("gpu", "{group: lab, labels: gpu}"))
    assert outside.poll().status == 202
    assert inside.take_job().message["variables"]["system.runnerGroupName"]["value"] == "Lab"
    [(conclusion, message)] = wire.job_results(wire.submit(ONE_JOB.replace("gpu", "[gpu, tpu]")))
    assert conclusion == "failure"
    assert "needs the labels [gpu, tpu], but there are only [gpu], [gpu] in group Lab" in message


def test_a_queued_job_fails_when_its_last_runner_is_removed(wire):
    runner = wire.runner()
    run = wire.submit()
    wire.call("DELETE", f"/api/v3/orgs/acme/actions/runners/{runner.id}", token=wire.hub.token, expect=204)
    assert "there are no runners" in wire.job_results(run)[0][1]
    assert runner.poll().json["errorKind"] == "RunnerNotFound"
    assert runner.exchange(runner.assertion()).json["error"] == "invalid_client"


def test_a_job_can_wait_for_a_runner_to_register(harrier):
    wire = start(harrier, "--wait-for-runners")
    run = wire.submit()
    wire.runner().take_job().complete()
    assert "waiting for one to register" in wire.events(run)[2]["message"]


def test_an_ephemeral_runner_is_gone_after_one_job_and_its_successor_is_awaited(wire):
    runner = wire.runner(ephemeral=True)
    wire.submit()
    runner.take_job().complete()
    assert runner.poll().json["errorKind"] == "RunnerNotFound"
    run = wire.submit()
    wire.runner(ephemeral=True).take_job().complete()
    assert wire.job_results(run) == [("success", "")]


def test_a_job_whose_lock_expires_is_queued_again_if_never_begun_and_else_fails(harrier, clock):
    wire = start(harrier, "--lock-seconds", 100, "--session-seconds", 3000, env=clock.environment("hub"))
    runner = wire.runner()
    run = wire.submit()
    never_begun = runner.take_job()
    clock.advance(101)
    job = runner.take_job()
    assert (job.renew().status, never_begun.renew().status) == (200, 404)
    clock.advance(101)
    [(conclusion, message)] = wire.job_results(run)
    assert (conclusion, job.renew().json["statusCode"]) == ("failure", 404)
    assert "lost communication" in message


def test_a_cancellation_is_repeated_until_the_job_ends(wire):
    runner = wire.runner()
    run = wire.submit()
    job = runner.take_job()
    wire.call("POST", f"{RUNS}/{run['id']}/cancel", token=wire.hub.token, expect=202)
    for _ in range(2):
        assert runner.message("JobCancellation", "Busy") == {"jobId": job.ids["jobId"], "timeout": "0.00:05:00.0000"}
    job.complete("canceled")
    assert wire.events(run)[-1]["conclusion"] == "cancelled"


def test_a_jobs_feed_is_closed_when_the_job_ends(wire):
    runner = wire.runner()
    wire.submit()
    job = runner.take_job()
    feed = wire.connect()
    upgrade = {"Upgrade": "websocket", "Connection": "upgrade", "Sec-WebSocket-Version": "13"}
    upgrade |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Authorization": f"Bearer {job.token}"}
    feed.request("GET", "/_ws/ingest.sock", headers=upgrade)
    assert feed.sock.recv(4096).startswith(b"HTTP/1.1 101")
    job.complete()
    assert feed.sock.recv(4096) == b""
    feed.close()


def test_broker_migration_sends_a_legacy_poll_on(harrier):
    wire = start(harrier, "--broker-migration")
    assert "UseV2Flow" not in wire.add_agent("other").json["properties"]
    runner = wire.runner()
    pool = AGENTS.removesuffix("agents")
    assert runner.create_session(pool + "sessions").json["typeKey"] == "TaskAgentSessionConflictException"
    message = wire.call("GET", f"{pool}messages?sessionId={runner.session}", token=runner.token).json
    assert (message["messageType"], json.loads(message["body"])) == (
        "BrokerMigration",
        {"brokerBaseUrl": f"{wire.hub.url}/broker/"},
    )
    stale = wire.call("GET", f"{pool}messages?sessionId=stale", token=runner.token)
    assert stale.json["typeKey"] == "TaskAgentSessionExpiredException"


def test_a_jit_configuration_has_the_runners_three_files(wire):
    path = "/api/v3/repos/acme/app/actions/runners/generate-jitconfig"
    request = {"name": "once", "labels": ["gpu"]}
    wire.call("POST", path, request, wire.hub.token, expect=422)
    request["runner_group_id"] = 1
    encoded = wire.call("POST", path, request, wire.hub.token, expect=201).json["encoded_jit_config"]
    files = {name: json.loads(base64.b64decode(text)) for name, text in json.loads(base64.b64decode(encoded)).items()}
    assert (files[".runner"]["Ephemeral"], files[".runner"]["GitHubUrl"]) == ("True", f"{wire.hub.url}/acme/app")
    assert files[".credentials"]["Scheme"] == "OAuth"
    assert len(base64.b64decode(files[".credentials_rsaparams"]["d"])) == 256
    wire.call("POST", path, request, wire.hub.token, expect=409)


def test_a_restart_keeps_the_authority_the_token_and_the_runners(harrier):
    wire = start(harrier)
    runner = wire.runner()
    interrupted = wire.submit()
    authority = wire.hub.ca_file.read_text()
    refusal = harrier.call("hub", "--listen", "127.0.0.1:0", "--state-dir", wire.hub.state, expect=1)
    assert "another hub is using" in refusal.stderr
    wire.hub.process.stop(signal.SIGKILL)

    hub = harrier.start_hub(listen=wire.hub.url.removeprefix("https://"))
    assert (hub.ca_file.read_text(), hub.token) == (authority, wire.hub.token)
    assert runner.exchange(runner.assertion()).status == 200
    assert runner.create_session().status == 201
    wire.call("GET", f"{RUNS}/{interrupted['id']}/events?offset=9999", token=hub.token, expect=410)
    assert wire.submit()["id"] == interrupted["id"] + 1
    for name in ("token", "identity.json", f"runners/{runner.id}.json"):
        assert stat.S_IMODE((hub.folder / name).stat().st_mode) == 0o600
    assert hub.process.stop() == 0
    assert hub.token not in hub.process.output()


@pytest.mark.parametrize(
    "request_bytes, status",
    [
        (b"nonsense\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * 100_000 + b"\r\n\r\n", 431),
        (b"POST /run/acquirejob HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n", 413),
        (b"POST /run/acquirejob HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (b"POST /run/acquirejob HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n", 100),
        (b"GET /nothing HTTP/1.1\r\n\r\n", 404),
    ],
    ids=["not-http", "long-head", "long-body", "bad-chunk", "continue", "no-route"],
)
def test_odd_requests_are_answered_before_they_are_read_whole(wire, request_bytes, status):
    connection = wire.connect()
    connection.connect()
    connection.sock.sendall(request_bytes)
    assert connection.sock.recv(12) == f"HTTP/1.1 {status}".encode()
    connection.close()


@pytest.mark.parametrize(
    "flags, text",
    [
        (["--listen", "nowhere"], "as in 127.0.0.1:8470"),
        (["--registration-flow", "v3"], "pipelines or runner-admin"),
        (["--actions", "missing"], "missing is not a folder"),
    ],
)
def test_bad_flags_name_their_fix(harrier, flags, text):
    assert text in harrier.call("hub", *flags, expect=2).stderr
