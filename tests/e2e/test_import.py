"""`harrier import`, on folders in the form that the official runner's config.sh writes."""

import json
import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from fake_github import b64

JOB = """
    on: push
    jobs:
      build:
        runs-on: gpu
        steps:
          - run: echo "$RUNNER_NAME|$JAVA_HOME|$LANG|$CUDA_VISIBLE_DEVICES|${PATH%%:*}"
"""


def save(file, content):
    file.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8-sig")


def load(file):
    return json.loads(file.read_text(encoding="utf-8-sig"))


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def official(harrier, hub):
    """The folder of a runner named `old` that is registered with the hub."""
    folder, elsewhere = harrier.scratch / "actions-runner", harrier.scratch / "elsewhere"
    (folder / "bin").mkdir(parents=True)
    harrier.register(hub, "--name", "old", "--labels", "gpu", "--state-dir", elsewhere)
    stored = load(elsewhere / "runners/old/registration.json")
    save(
        folder / ".runner",
        {
            "agentId": stored["id"],
            "agentName": "old",
            "poolId": stored["group_id"],
            "serverUrl": stored["pipelines_url"],
            "gitHubUrl": stored["github_url"],
            "workFolder": "_work",
            "useV2Flow": True,
            "serverUrlV2": stored["broker_url"],
        },
    )
    save(
        folder / ".credentials",
        {
            "scheme": "OAuth",
            "data": {
                "clientId": stored["client_id"],
                "authorizationUrl": stored["authorization_url"],
                "requireFipsCryptography": "True",
            },
        },
    )
    key = load_pem_private_key(stored["private_key"].encode(), None).private_numbers()
    # .NET pads each number to a fixed length.
    numbers = dict(
        d=(key.d, 256),
        dp=(key.dmp1, 128),
        dq=(key.dmq1, 128),
        exponent=(65537, 3),
        inverseQ=(key.iqmp, 128),
        modulus=(key.public_numbers.n, 256),
        p=(key.p, 128),
        q=(key.q, 128),
    )
    save(
        folder / ".credentials_rsaparams",
        {name: b64(number.to_bytes(length, "big")) for name, (number, length) in numbers.items()},
    )
    harrier.environment["SSL_CERT_FILE"] = str(hub.ca_file)
    return folder


def test_an_imported_runner_takes_jobs_in_its_old_environment(harrier, hub, official):
    (official / ".env").write_bytes(b"LANG=de_DE\r\nJAVA_HOME=/opt/java $x\r\nCUDA_VISIBLE_DEVICES=3\r\n")
    (official / ".path").write_text("/opt/first:/usr/bin:/bin\n")
    (official / ".service").write_text("actions.runner.acme.old.service\n")
    save(official / "bin/Runner.Listener.deps.json", {"libraries": {"Runner.Listener/2.1000.0": {}, "Sdk/9.0.0": {}}})
    harrier.write(".env", "LANG=C.UTF-8", harrier.state)
    before = contents(official)

    said = harrier.call("import", official).stdout
    assert "Left out LANG" in said and "Left out CUDA_VISIBLE_DEVICES" in said and "/opt/java" not in said
    assert "svc.sh uninstall" in said and "version 2.1000.0" in said
    assert "--replace" in harrier.call("import", official, expect=1).stderr
    harrier.call("import", official, "--replace")
    assert contents(official) == before

    daemon = harrier.start("serve")
    assert (
        "\nold|/opt/java $x|C.UTF-8||/opt/first\n" in harrier.call("run", harrier.workflow(JOB), *hub.run_flags).stdout
    )
    assert daemon.stop() == 0
    harrier.call("unregister", "--pat", hub.token)
    assert "does not accept old any more" in harrier.call("import", official, expect=1).stderr
    assert harrier.runners() == []


def test_migrated_files_come_first_unless_they_are_damaged(harrier, official):
    (official / ".runner_migrated").write_text('{"agentId": ')
    (official / ".credentials_migrated").write_text("")
    harrier.call("import", official)
    for name, stale in (
        (".runner", {"agentName": "old", "serverUrl": "https://127.0.0.1:1/"}),
        (".credentials", {"scheme": "OAuth", "data": {"clientId": "stale"}}),
    ):
        shutil.copy(official / name, official / f"{name}_migrated")
        save(official / name, stale)
    config = harrier.write("harrier.toml", '[[pool]]\nname = "gpu"\nrunners = 0\n')
    harrier.call("import", official, "--replace", "--config", config, "--pool", "GPU")
    harrier.start("serve", "--config", config)
    assert harrier.wait_for_states("idle")[0]["pool"] == "gpu"


def test_a_folder_that_cannot_be_imported_is_refused_with_the_cause(harrier, hub, official):
    def refusal(folder=official, *flags, expect=2, **options):
        [line] = harrier.call("import", folder, *flags, expect=expect, **options).stderr.splitlines()
        return line

    assert "has no .runner" in refusal(official / "bin")
    assert "is not a folder" in refusal(official / "none")
    assert "no pool named 'tpu'" in refusal(official, "--pool", "tpu")
    assert "certificate" in refusal(expect=1, env={"SSL_CERT_FILE": ""})

    listener = subprocess.Popen([shutil.copy("/bin/sleep", official / "bin/Runner.Listener"), "300"])
    try:
        assert f"is running (pid {listener.pid})" in refusal(expect=1)
    finally:
        listener.kill()
        listener.wait()
    key = (official / ".credentials_rsaparams").read_bytes()
    (official / ".credentials_rsaparams").write_bytes(key[:500])
    assert "its .credentials_rsaparams is damaged" in refusal()
    assert harrier.runners() == []

    (official / ".credentials_rsaparams").write_bytes(key)
    hub.process.stop()
    assert "could not be checked" in refusal(expect=0)
    assert [runner["name"] for runner in harrier.runners()] == ["old"]
