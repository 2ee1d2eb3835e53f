"""The commands and the configuration, on Windows."""

import concurrent.futures
import json
import urllib.parse

import pytest

from hub_wire import Wire
from official_folder import make_official_folder
from support import ROOT, assert_in_order, wait_for
from test_web import request
from windows_rig import python_step
from wine_rig import HUB_NAME, made_by

GREETING = python_step("print('hello ' + str(6 * 7))")


def test_an_operator_follows_cancels_drains_and_reloads(windows):
    windows.configure("[[pool]]\nname = 'win'\n")
    windows.start("serve")
    run = windows.submit(windows.waiting_step("long"), GREETING | {"if": "always()"})
    run.wait_for_output("\nlong waits")
    [runner] = windows.wait_for_states("busy")
    wait_for(lambda: "long waits" in windows.call("logs", runner["name"]).stdout)
    windows.call("cancel", runner["name"])
    assert run.wait() == 1
    assert_in_order(run.output(), "KeyboardInterrupt", "\nhello 42", "operator has cancelled")

    windows.call("drain")
    windows.wait_for_states("drained")
    windows.call("resume")
    windows.wait_for_states("idle")
    windows.configure("[[pool]]\nname = 'win'\nrunners = 2\n")
    windows.call("reload")
    windows.wait_for_states("idle", "idle")
    windows.configure("[[pool]\n")
    assert "not valid TOML" in windows.call("reload", expect=2).stderr
    [job] = json.loads(windows.call("jobs", "--json").stdout)["jobs"]
    assert "hello 42" in windows.call("logs", job["id"]).stdout


def test_unregister_removes_the_runner_from_the_server(windows):
    windows.register("builder")
    windows.call("unregister", "--name", "builder", "--pat", windows.hub.token)
    assert windows.hub.runners() == [] and windows.status()["runners"] == []


def test_import_takes_a_key_that_is_encrypted_for_the_machine(windows):
    folder = windows.wine.drive_c / "actions-runner"
    make_official_folder(windows.harrier, windows.hub, folder, "old")
    # Wine's TLS matches no address, so the hub is called by its name.
    (folder / ".runner").write_text((folder / ".runner").read_text().replace("127.0.0.1", HUB_NAME))
    credentials = json.loads((folder / ".credentials").read_text(encoding="utf-8-sig"))
    credentials["data"]["oauthEndpointUrl"] = credentials["data"]["authorizationUrl"].replace("127.0.0.1", HUB_NAME)
    (folder / ".credentials").write_text(json.dumps(credentials))
    (folder / ".env").write_text("Greeting=from the old runner\r\n")
    command = ["import", folder, "--ca-file", windows.hub.ca_file]
    assert "Only the machine that registered it can" in windows.call(*command, expect=2).stderr

    windows.wine.pwsh(
        r"$key = 'C:\actions-runner\.credentials_rsaparams'; $bytes = [IO.File]::ReadAllBytes($key);"
        "[IO.File]::WriteAllBytes($key, [Security.Cryptography.ProtectedData]::Protect($bytes, $null, 'LocalMachine'))"
    )
    assert_in_order(windows.call(*command).stdout, "Imported old", "an account of their own", "`config.cmd remove`")
    windows.start("serve")
    step = python_step("import os; print('it says', os.environ['GREETING'])")
    assert "\nit says from the old runner" in windows.run(step, label="old")


def test_the_daemons_page_answers_many_requests_at_once(windows):
    windows.configure("[web]\nlisten = '127.0.0.1:0'\n[[pool]]\nname = 'win'\n")
    windows.start("serve")
    windows.run(GREETING)
    address = windows.call("web").stdout.strip()
    token = {"Authorization": "Bearer " + urllib.parse.urlsplit(address).query.partition("token=")[2]}
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: request(address, "GET", "/api/now", **token), range(24)))
    assert all(status == 200 and '"win' in text for status, text in answers), answers
    assert request(address, "GET", "/api/now")[0] == 401

    alone = windows.start("web", "--listen", "127.0.0.1:0")
    alone.wait_for_output("token=")
    assert "local/repository" in request(alone.output().strip(), "GET", "/api/jobs", **token)[1]


def test_an_on_demand_pool_makes_a_runner_for_each_job(windows):
    windows.configure("[[pool]]\nname = 'win'\nlabels = ['win']\non_demand = true\nrunners = 2\n")
    windows.start("serve")
    wait_for(lambda: windows.status()["on_demand_pools"])
    workflows = [windows.harrier.job_workflow("", "win", steps=[windows.waiting_step(name)]) for name in "ab"]
    runs = [windows.harrier.start("run", workflow, *windows.hub.run_flags) for workflow in workflows]
    for name, run in zip("ab", runs):
        run.wait_for_output(f"\n{name} waits")
    for name, run in zip("ab", runs):
        windows.release(name)
        assert run.wait() == 0, run.output()
    wait_for(lambda: not windows.hub.runners())


def test_a_just_in_time_runner_does_one_job_and_ends(windows):
    wish = {"name": "once", "runner_group_id": 1, "labels": ["Windows"]}
    path = "/api/v3/orgs/acme/actions/runners/generate-jitconfig"
    secret = Wire(windows.hub).call("POST", path, wish, windows.hub.token).json["encoded_jit_config"]
    daemon = windows.start("serve", "--jitconfig", secret, "--ca-file", windows.hub.ca_file)
    assert "\nhello 42" in windows.run(GREETING)
    assert daemon.wait() == 0 and windows.hub.runners() == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"], ids=["Notepad", "old Notepad", "PowerShell"])
def test_a_configuration_works_however_it_was_saved(windows, encoding):
    windows.configure("# Größe\n[[pool]]\nname = 'größe'\nlabels = ['big']\n", encoding)
    workflow = windows.harrier.repository / windows.harrier.job_workflow("true", "big")
    assert "größe" in windows.call("plan", workflow).stdout
    assert "größe" in windows.call("plan", str(workflow), cwd="/").stdout, "a path may start with a slash"


def test_a_key_for_linux_is_refused_by_name(windows):
    refused = {
        "enabled": "[docker]\nenabled = true",
        "default_image": "[docker]\ndefault_image = 'debian'",
        "private_network": "[isolation]\nprivate_network = true",
        "PIN_CPUS": "[[pool]]\nname = 'a'\nisolation.PIN_CPUS = true",
        "slurm": "[[pool]]\nname = 'a'\n[pool.slurm]",
        "mount": "[[jobs.mount]]\npath = '/a'",
        "nodes": "[[device]]\nname = 'a'\nnodes = ['/dev/a']",
    }
    for key, text in refused.items():
        windows.configure(text)
        assert f"'{key}' works only on Linux" in windows.call("serve", expect=2).stderr
    for text in r'jobs.tool_cache = "C:\tools\new"', r'jobs.tool_cache = "C:\Users\ci"':
        (windows.state / "harrier.toml").write_text(text)
        assert "in single quotes" in windows.call("serve", expect=2).stderr
    windows.configure("[docker]\nenabled = false\n[isolation]\nprivate_tmp = false\n")
    windows.call("devices")


def test_a_server_that_is_out_of_reach_or_not_trusted_is_named(windows):
    flags = ["--pat", "x", "--name", "a"]
    assert "cannot reach" in windows.call("register", "--url", "https://127.0.0.1:1/acme", *flags, expect=1).stderr
    other = windows.harrier.start("hub", "--listen", "127.0.0.1:0", "--state-dir", windows.harrier.scratch / "other")
    other.wait_for_output("ca.pem")
    wrong = ["--ca-file", windows.harrier.scratch / "other/hub/ca.pem"]
    assert "is not trusted" in windows.call("register", "--url", windows.url, *flags, *wrong, expect=1).stderr
    # The system's store counts beside a private CA.
    windows.wine.trust(windows.hub.ca_file)
    windows.call("register", "--url", windows.url, "--pat", windows.hub.token, "--name", "a", *wrong)
    assert len(windows.hub.runners()) == 1


def test_run_takes_a_repository_and_its_changes_through_its_own_hub(windows):
    repository = windows.wine.drive_c / "my repository"
    steps = [{"uses": "acme/checkout@v1"}, {"run": "'it says ' + (Get-Content note.txt)"}]
    workflow = {"on": "push", "jobs": {"build": {"runs-on": "windows-latest", "steps": steps}}}
    windows.harrier.write(".github/workflows/ci.yml", json.dumps(workflow), repository)
    windows.harrier.write("note.txt", "unsaved", repository)
    (windows.wine.drive_c / "actions").mkdir()
    (windows.wine.drive_c / "actions/acme").symlink_to(ROOT / "tests/e2e/actions")
    git = {"WINEPATH": windows.wine.path(made_by("windows/git.sh") / "bin")}
    windows.wine.run("git", "init", "-q", cwd=repository, env=git)
    done = windows.call("run", r".github\workflows\ci.yml", "--actions", r"C:\actions", cwd=repository, env=git)
    assert "\nit says unsaved" in done.stdout


def test_doctor_finds_what_wine_lacks_and_runs_a_job(windows):
    windows.install()
    windows.configure("[jobs]\nuser = 'root'\n[isolation]\nmemory = '1G'\n")
    windows.register("builder")
    report = windows.wine.drive_c / "report.json"
    windows.call("doctor", "--report", report, expect=1)
    checks = {check["name"]: check for check in json.loads(report.read_text())["checks"]}
    for name, status in {"self-test (host)": "ok", "node": "ok", "isolation.memory": "error"}.items():
        assert checks[name]["status"] == status, checks
    assert "a process went past it" in checks["isolation.processes"]["detail"]
    assert checks["job user root"]["detail"].startswith("not tried, since only the system can log on")
    assert checks["certificates"]["detail"] == "a server that no authority vouches for was trusted"


def test_doctor_tries_the_keys_and_the_control_pipe_as_the_job_user(windows):
    windows.program = windows.program.with_name("harrier-own-logon.exe")
    windows.configure("[jobs]\nuser = 'root'\n")
    windows.register("builder")
    windows.start("serve")
    windows.wait_for_daemon()
    # That account is the daemon's own, so it gets in everywhere.
    said = windows.call("doctor", "--no-self-test", expect=1).stdout
    assert_in_order(said, "steps can read the key in", r"builder\registration.json", "reach the control pipe")
