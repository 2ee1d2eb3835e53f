"""`harrier import`, on folders in the form that the official runner's config.sh writes."""

import shutil
import subprocess

import pytest

from official_folder import make_official_folder, save

JOB = """
    on: push
    jobs:
      build:
        runs-on: gpu
        steps:
          - run: echo "$RUNNER_NAME|$JAVA_HOME|$LANG|$CUDA_VISIBLE_DEVICES|${PATH%%:*}"
"""


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def official(harrier, hub):
    return make_official_folder(harrier, hub, harrier.scratch / "actions-runner", "old")


def test_an_imported_runner_takes_jobs_in_its_old_environment(harrier, hub, official):
    (official / ".env").write_bytes(
        b"LANG=de_DE\r\nJAVA_HOME=/opt/java $x\r\nCUDA_VISIBLE_DEVICES=3\r\nno_proxy=lab\r\n"
    )
    (official / ".path").write_text("/opt/first:/usr/bin:/bin\n")
    (official / ".service").write_text("actions.runner.acme.old.service\n")
    save(official / "bin/Runner.Listener.deps.json", {"libraries": {"Runner.Listener/2.1000.0": {}, "Sdk/9.0.0": {}}})
    harrier.write(".env", "LANG=C.UTF-8", harrier.state)
    before = contents(official)

    said = harrier.call("import", official).stdout
    assert "Kept its .env, .path" in said and "CUDA_VISIBLE_DEVICES counts only" in said and "/opt/java" not in said
    assert "svc.sh uninstall" in said and "version 2.1000.0" in said
    assert "--replace" in harrier.call("import", official, expect=1).stderr
    harrier.call("import", official, "--replace")
    assert contents(official) == before
    assert (harrier.state / ".env").read_text() == "LANG=C.UTF-8\nno_proxy=lab\n"

    daemon = harrier.start("serve")
    assert (
        "\nold|/opt/java $x|de_DE|3|/opt/first\n" in harrier.call("run", harrier.workflow(JOB), *hub.run_flags).stdout
    )
    assert daemon.stop() == 0
    harrier.call("unregister", "--pat", hub.token)
    assert "does not accept old any more" in harrier.call("import", official, expect=1).stderr
    assert harrier.runners() == [] and (official / "_work/repository").is_dir()


def test_a_lease_takes_the_place_of_the_old_choice_of_devices(harrier, hub, official):
    (official / ".env").write_text("CUDA_VISIBLE_DEVICES=3\n")
    card = harrier.write("card", "", harrier.scratch)
    config = harrier.config(
        f'[[pool]]\nname = "p"\nrunners = 0\ndevices = 1\n[[device]]\nname = "card"\nnodes = ["{card}"]'
    )
    harrier.call("import", official, "--config", config, "--pool", "p")
    harrier.start("serve", "--config", config)
    job = harrier.submit(hub, 'echo "$HARRIER_DEVICES|$CUDA_VISIBLE_DEVICES|"', "gpu")
    assert job.wait() == 0 and "\ncard||\n" in job.output()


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
    assert "'no-such-user' (from --user) does not exist" in refusal(official, "--user", "no-such-user")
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
