"""What the client does when the server misbehaves."""

import io
import json
import os
import tarfile
import uuid
import zipfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from fake_github import HANG_UP, JOB_TOKEN, RUNNER_TOKEN, b64, unb64url
from support import IMPLEMENTED, is_running, wait_for


def serve(harrier, github, **options):
    harrier.call("register", "--url", github.url, "--token", "registration-token-1", "--name", "one")
    github.requests.clear()
    return harrier.start("serve", **options)


def broker_error(kind, status):
    return status, {"source": "actions-broker-listener", "errorKind": kind, "errorMessage": f"It is {kind}."}


def start_long_job(harrier, github):
    marker = harrier.scratch / "shared/pid"
    marker.parent.mkdir(mode=0o777)
    marker.parent.chmod(0o777)
    job = github.add_job(f"echo $$ > {marker}; while [ -e {marker} ]; do sleep 0.1; done")
    return job, marker, int(wait_for(lambda: marker.exists() and marker.read_text()))


@pytest.mark.parametrize("kind", ["unavailable", "html", "lost reply"])
def test_a_fault_at_every_call_loses_and_doubles_nothing(harrier, github, kind):
    seen = set()

    def fail_each_call_once(request):
        call = (request.method, request.name, request.query.get("comp"))
        if call in seen or request.url.startswith("https://api."):
            return None
        seen.add(call)
        if kind == "lost reply" and request.name != "message":
            github.answer(request)
        return {"unavailable": (503, ""), "html": (200, "<html>Sign in</html>"), "lost reply": HANG_UP}[kind]

    github.fault = fail_each_call_once
    daemon = serve(harrier, github, env={"HARRIER_LOG": "debug"})
    job = github.add_job("seq -f 'line %090g' 50000; echo '# Done' >> $GITHUB_STEP_SUMMARY")

    assert github.wait_for_result(job)["conclusion"] == "succeeded"
    log = github.log_of(job)
    assert [line for line in log if line.startswith("line ")] == [f"line {n:090}" for n in range(1, 50001)]
    assert github.calls("CreateJobLogsMetadata")[-1].json["line_count"] == len(log)
    assert [blob for path, blob in github.blobs.items() if path.endswith("summary")] == [b"# Done\n"]
    assert ("PUT", "log", "seal") in seen
    harrier.wait_for_states("idle")
    for secret in (JOB_TOKEN, RUNNER_TOKEN, "signature-77", "registration-token-1", "PRIVATE KEY"):
        assert secret not in daemon.output()


def test_a_wrong_clock_is_named_and_outlived(harrier, github):
    refusal = 400, {"error": "invalid_client", "error_description": "Not valid yet. Current server time is 1/1/2031."}
    github.fault = lambda request: refusal if request.name == "token" else None
    daemon = serve(harrier, github)
    [runner] = harrier.wait_for_states("wrong_clock")
    assert "1/1/2031" in runner["reason"] and "this host's clock reads" in runner["reason"]
    github.wait_for_calls("token", 2)
    github.fault = lambda request: None
    assert github.wait_for_result(github.add_job("true"))["conclusion"] == "succeeded"
    assert daemon.output().count("clock reads") == 1


def test_a_stray_refusal_at_any_call_costs_no_job(harrier, github):
    invalid = 422, {"source": "actions-run-service", "statusCode": 422, "errorMessage": "Not now."}
    tarball = io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        text = b"runs: {using: composite, steps: [{run: echo ran-$((6 * 7)), shell: sh}]}"
        entry = tarfile.TarInfo("top/action.yml")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    resolved = {"acme/tool@v1": {"resolved_sha": "a" * 40, "tar_url": "https://codeload.github.localhost/tarball"}}
    replies = {
        "registration-token": [(201, {"token": "minted"})],
        "runner-registration": [(401, "")],
        "acquirejob": [(404, ""), (403, "")],
        "actions": [(401, ""), (200, {"actions": resolved})],
        "tarball": [(401, ""), (200, tarball.getvalue())],
        "completejob": [invalid],
    }
    github.fault = lambda request: replies[request.name].pop(0) if replies.get(request.name) else None
    harrier.call("register", "--url", github.url, "--pat", "ghp_1", "--name", "one")
    harrier.start("serve")
    reference = {"type": "repository", "repositoryType": "GitHub", "name": "acme/tool", "ref": "v1"}
    step = {"type": "action", "id": str(uuid.uuid4()), "name": "tool", "condition": "success()", "reference": reference}
    job = github.add_job(steps=[step], variables={"system.github.launch_endpoint": "https://launch.github.localhost/"})
    assert github.wait_for_result(job)["conclusion"] == "succeeded"
    assert "ran-42" in github.log_of(job) and not any(replies.values())


def test_a_jit_runner_whose_job_is_gone_exits(harrier, github):
    github.fault = lambda request: (
        broker_error("AcknowledgeJobNotFound", 404) if request.name == "acknowledge" else None
    )
    daemon = harrier.start("serve", "--jitconfig", github.jit_config({"Ephemeral": "True"}))
    github.offer("a job that was cancelled")
    assert daemon.wait() == 0 and not github.calls("acquirejob")


def test_a_forgotten_runner_keeps_its_key(harrier, github):
    github.fault = lambda request: broker_error("RunnerNotFound", 404) if request.name == "message" else None
    serve(harrier, github)
    [runner] = harrier.wait_for_states("removed")
    assert "harrier register --replace" in runner["reason"]
    assert (harrier.state / "runners/one/registration.json").exists()


def test_a_migrated_token_url_that_fails_gives_way_to_the_old_one(harrier, github):
    github.authorization["legacy_authorization_url"] = "https://old.github.localhost/token"
    github.fault = lambda request: (400, {"error": "invalid_client"}) if "//tokens." in request.url else None
    serve(harrier, github)
    github.wait_for_result(github.add_job("true"))
    audiences = [json.loads(unb64url(call.assertion.split(".")[1]))["aud"] for call in github.calls("token")]
    assert [audience.split(".")[0] for audience in audiences] == ["https://tokens", "https://old"]


def test_a_job_that_the_server_has_given_up_is_stopped_for_the_next(harrier, github):
    serve(harrier, github)
    first, _, pid = start_long_job(harrier, github)
    gone = 404, {"source": "actions-run-service", "statusCode": 404, "errorMessage": "No such job."}
    github.fault = lambda request: gone if request.name == "renewjob" and request.json["jobId"] == first else None
    assert github.wait_for_result(github.add_job("true"))["conclusion"] == "succeeded"
    assert not is_running(pid)


def test_a_job_message_that_cannot_be_read_fails_the_job_with_the_reason(harrier, github):
    serve(harrier, github)
    result = github.wait_for_result(github.add_job("true", jobOutputs={"type": 99}))
    assert result["conclusion"] == "failed"
    assert "unknown type 99" in result["annotations"][0]["message"]


def test_the_servers_mask_patterns_and_the_debug_switches_are_obeyed(harrier, github):
    serve(harrier, github)
    job = github.add_job(
        "echo \"url?sig=$((6 * 7))x&more $RUNNER_DEBUG\"; echo '::debug::shown'",
        variables={"ACTIONS_RUNNER_DEBUG": "true", "ACTIONS_STEP_DEBUG": "true"},
        mask=[{"type": "regex", "value": r"(?<=[?&]sig=)[^&\s]+"}, {"type": 2, "value": "(broken"}],
    )
    github.wait_for_result(job)
    assert {"url?sig=***&more 1", "##[debug]shown"} <= set(github.log_of(job))
    diagnostics = zipfile.ZipFile(io.BytesIO(github.blobs[f"/{job}/diag_logs"])).read("Worker.log").decode()
    assert "mask patterns" in diagnostics and JOB_TOKEN not in diagnostics


def test_a_disk_below_the_servers_threshold_is_one_warning(harrier, github):
    serve(harrier, github)
    job = github.add_job("true", "true", variables={"system.runner.lowDiskSpaceThreshold": str(2**40)})
    assert json.dumps(github.wait_for_result(job)).count("running out of disk space") == 1


def test_a_jit_runner_runs_one_job_hides_its_secret_and_leaves_nothing(harrier, github):
    config = github.jit_config()
    daemon = harrier.start("serve", "--jitconfig", config, env={"ACTIONS_RUNNER_INPUT_TOKEN": "from-the-controller"})
    github.wait_for_calls("message")
    assert config[:40] not in Path(f"/proc/{daemon.pid}/cmdline").read_text()
    job = github.add_job("env")
    assert daemon.wait() == 0
    assert github.results[job]["conclusion"] == "succeeded"
    assert not [line for line in github.log_of(job) if "ACTIONS_RUNNER_INPUT" in line]
    assert not [path for path in harrier.state.rglob("*") if path.is_file()]


def test_a_jit_runner_cancels_its_job_on_a_signal(harrier, github):
    daemon = harrier.start("serve", env={"ACTIONS_RUNNER_INPUT_JITCONFIG": github.jit_config()})
    job, _, pid = start_long_job(harrier, github)
    assert daemon.stop() == 0
    assert github.results[job]["conclusion"] == "canceled" and not is_running(pid)


@pytest.mark.parametrize("switch, code", [("", 1), ("1", 7)])
def test_a_refused_jit_runner_exits_as_its_controller_expects(harrier, github, switch, code):
    github.fault = lambda request: broker_error("RunnerVersionTooOld", 403) if request.name == "message" else None
    done = harrier.call(
        "serve",
        "--jitconfig",
        github.jit_config(),
        expect=code,
        env={"ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE": switch},
    )
    assert f"REFUSES RUNNER VERSION {IMPLEMENTED}" in done.stderr


def connection_data():
    locations = [
        {
            "identifier": guid,
            "serviceType": "task",
            "displayName": name,
            "resourceVersion": 1,
            "relativePath": "_apis/{area}/{poolId}/{resource}/{%sId}" % name[:-1],
            "maxVersion": "5.1",
        }
        for guid, name in [
            ("134e239e-2df3-4794-a6f6-24f1f19ec8dc", "sessions"),
            ("c3a054f6-7a8a-49c0-944e-3a8e5d7adfd7", "messages"),
        ]
    ]
    return {"locationServiceData": {"serviceDefinitions": locations}}


@pytest.mark.parametrize("use_broker", [False, True])
def test_a_forced_refresh_renews_the_token_that_polls(harrier, github, use_broker):
    def answer(request):
        if request.name == "token":
            return 200, {"access_token": f"token-{len(github.calls('token'))}", "expires_in": 3000}
        if request.name == "messages":
            return github.hold_poll(request)
        reply = {"connectionData": connection_data(), "sessions": {"sessionId": "legacy-1"}}.get(request.name)
        return reply and (200, reply)

    github.fault = answer
    harrier.start("serve", "--jitconfig", github.jit_config({"UseV2Flow": str(use_broker)}))
    github.send("ForceTokenRefresh", {})
    first, second = github.wait_for_calls("message" if use_broker else "messages", 2)[:2]
    assert first.headers["authorization"] != second.headers["authorization"]


@pytest.mark.parametrize("fips", [False, True])
def test_an_encrypted_legacy_session_follows_broker_migration(harrier, github, fips):
    config = github.jit_config({"UseV2Flow": "False"}, {"RequireFipsCryptography": str(fips)})
    key, iv, digest = os.urandom(32), os.urandom(16), hashes.SHA256() if fips else hashes.SHA1()
    plain = f'\ufeff{{"brokerBaseUrl": "https://broker.github.localhost:{github.http.server_port}"}}'.encode()
    fill = 16 - len(plain) % 16
    body = Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(plain + bytes([fill]) * fill)
    wrapped = github.public_key.encrypt(key, padding.OAEP(padding.MGF1(digest), digest, None))
    replies = {
        "connectionData": connection_data(),
        "sessions": {
            "sessionId": "legacy-1",
            "useFipsEncryption": fips,
            "encryptionKey": {"encrypted": True, "value": b64(wrapped)},
        },
        "messages": {"messageId": 1, "messageType": "BrokerMigration", "iv": b64(iv), "body": b64(body)},
    }
    github.fault = lambda request: (200, replies[request.name]) if request.name in replies else None
    job = github.add_job("true")
    harrier.call("serve", "--jitconfig", config)

    assert github.results[job]["conclusion"] == "succeeded"
    assert github.calls("message")[0].query["sessionId"] == "legacy-1"
    assert github.calls("messages")[0].headers["accept"] == "application/json; api-version=5.1-preview"
    assert json.loads(unb64url(github.calls("token")[0].assertion.split(".")[0]))["alg"] == (
        "PS256" if fips else "RS256"
    )
    assert github.calls("legacy-1")[0].method == "DELETE"
