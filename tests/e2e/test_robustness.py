"""No job breaks its runner or the host, and nothing holds a runner for ever."""

import json
import os
import signal
import subprocess

import pytest

from host_rig import OwnHost
from support import is_running, needs_root, wait_for

pytestmark = needs_root


def work_folder(harrier):
    (folder,) = (harrier.state / "work").glob("[!.]*")
    return folder


@pytest.mark.parametrize("place", ["repository/repository/data", "_temp/data", "_temp"])
def test_what_is_mounted_in_a_work_folder_is_not_counted_given_away_or_removed(harrier, hub, scratch, place):
    (scratch / "data").mkdir()
    (scratch / "data/shard").write_bytes(bytes(8 << 20))
    host = OwnHost(harrier, hub, '[disk]\nworkspace_limit = "4M"', runners=1)
    host.run("touch kept")
    harrier.wait_for_states("idle")
    mount = work_folder(harrier) / place
    host.as_root(f"chmod 777 {scratch}/data; mkdir -p {mount}; mount --bind {scratch}/data {mount}")
    host.run("true")
    host.run("test -e kept; head -c 5M /dev/zero > big")
    host.run("test ! -e big")
    assert host.as_root(f"stat -c %u:%s {mount}/shard") == f"0:{8 << 20}\n"


def test_a_runner_mends_what_a_job_broke_also_behind_a_link(harrier, hub, scratch):
    (scratch / "disk").mkdir(0o711)
    harrier.state.mkdir()
    (harrier.state / "work").symlink_to(scratch / "disk")
    host = OwnHost(harrier, hub, runners=1)
    for damage in (
        "rm -r _tool; ln -s /tmp/nowhere _tool",
        "rm -r repository; touch repository",
        "rm -r repository/repository; ln -s nowhere repository/repository",
        "rm _owner+*; mkfifo _owner+repository; mkdir _owner+_home",
        "rm -r _home; mkfifo _home",
        "chmod -R 0 .",
    ):
        job = host.start(f'cd "$RUNNER_TEMP/.."; {damage} || true; echo done-$((6 * 7))')
        job.wait()
        assert "done-42" in job.output()
        host.run('touch here ~/here "$RUNNER_TOOL_CACHE/here"')


def test_what_cannot_be_removed_is_moved_aside(harrier, hub):
    host = OwnHost(harrier, hub, runners=1)
    host.run("true")
    harrier.wait_for_states("idle")
    stuck = harrier.write("_temp/stuck", "", work_folder(harrier))
    try:
        subprocess.run(["chattr", "+i", stuck], check=True)
        host.run('test ! -e "$RUNNER_TEMP/stuck"')
    finally:
        subprocess.run(["chattr", "-i", *work_folder(harrier).glob("*/stuck")], check=True)


def test_a_runner_that_cannot_set_a_job_up_fails_one_and_waits_for_the_host(harrier, hub):
    host = OwnHost(harrier, hub, '[[pool.cache]]\nname = "c"', runners=1)
    harrier.wait_for_states("idle")
    (harrier.state / "caches").touch()
    assert host.start("true").wait() == 1
    waiting = host.start("true")
    (runner,) = harrier.wait_for_states("withdrawn")
    assert "caches" in runner["reason"]
    (harrier.state / "caches").unlink()
    harrier.call("resume")
    host.finish(waiting)


def test_a_runner_on_a_read_only_disk_is_withdrawn_and_comes_back(harrier, hub):
    host = OwnHost(harrier, hub, runners=1)
    harrier.wait_for_states("idle")
    host.as_root(f"mount --bind -o ro {harrier.state} {harrier.state}")
    jobs = [host.start("true") for _ in range(3)]
    assert "read-only" in harrier.wait_for_states("withdrawn")[0]["reason"]
    host.as_root(f"umount -l {harrier.state}")
    assert sum(job.wait() for job in jobs) <= 1


def test_a_job_that_uses_up_the_inodes_does_not_fail_the_next(harrier, hub):
    small_disk = f"mkdir -p {harrier.state}/work; mount -t tmpfs -o nr_inodes=2000 none {harrier.state}/work"
    host = OwnHost(harrier, hub, runners=1, prepare=small_disk)
    host.run("seq 3000 | xargs touch 2> /dev/null || true")
    host.run("seq 500 | xargs touch")


def test_a_pool_that_left_the_file_takes_no_job(harrier, hub):
    host = OwnHost(harrier, hub, runners=1)
    harrier.wait_for_states("idle")
    host.daemon.stop()
    harrier.start("serve", "--config", harrier.config(""))
    assert "'p' is not in the configuration" in harrier.wait_for_states("withdrawn")[0]["reason"]


@pytest.mark.parametrize("who", ["worker", "supervisor"])
def test_one_that_hangs_is_ended_and_the_hook_still_runs(harrier, hub, scratch, meeting, who):
    hook = harrier.write("hook.sh", f'echo "$GITHUB_REPOSITORY $(id -u)" >> {meeting}/hook', scratch)
    host = OwnHost(harrier, hub, f'[jobs]\nworker_silence = "3s"\ncompleted_hook = "{hook}"', runners=1)
    job = host.start(f"echo $$ > {meeting}/pid; echo begun-$((6 * 7)); exec sleep 600")
    job.wait_for_output("begun-42")
    worker = host.worker_pid()
    supervisor = int(subprocess.check_output(["pgrep", "-P", str(worker)]))
    os.kill(worker if who == "worker" else supervisor, signal.SIGSTOP)
    assert job.wait() == 1 and "did not answer for 3" in job.output()
    host.run('rm -rf "$RUNNER_WORKSPACE" "$RUNNER_TEMP"')
    assert not any(map(is_running, [worker, supervisor, int((meeting / "pid").read_text())]))
    lost, deleted = (meeting / "hook").read_text().splitlines()
    assert lost == deleted and not lost.endswith(" 0")


def test_no_file_of_a_jobs_holds_up_its_worker(harrier):
    output = harrier.run_steps(
        """
        - run: rm "$GITHUB_ENV" "$GITHUB_EVENT_PATH"; mkfifo "$GITHUB_ENV" "$GITHUB_EVENT_PATH" action.yml
          continue-on-error: true
        - uses: ./
          continue-on-error: true
        - run: seq -f /tools/%.0f 1000000 > "$GITHUB_PATH"
          continue-on-error: true
        - run: yes /one | head -n 1000000 > "$GITHUB_PATH"
        - run: rm -r "$RUNNER_TEMP"/*; test -s "$GIT_SSL_CAINFO" -a -s "$NODE_EXTRA_CA_CERTS"; echo "path=$PATH"
        """
    )
    assert "is not a plain file" in output and "with which no step could start" in output
    assert "\npath=/one:" in output and ":/one" not in output


def test_a_cancellation_arrives_while_files_are_hashed(harrier, hub):
    OwnHost(harrier, hub, runners=1)
    steps = [{"run": "truncate -s 1T big; echo made-$((6 * 7))"}, {"run": "echo ${{ hashFiles('big') }}"}]
    job = harrier.submit(hub, "", "x", steps=steps)
    job.wait_for_output("made-42")
    job.process.send_signal(signal.SIGINT)
    assert job.wait() == 1 and "did not finish within" not in job.output() and "worker process" not in job.output()


def test_a_matcher_that_is_slow_on_each_of_many_lines_is_dropped(harrier):
    pattern = {"regexp": "(?:ERROR|FAILED)? ?(.+) (.+) (.+):([0-9]+): (.*)", "message": 5}
    matcher = harrier.write("m.json", json.dumps({"problemMatcher": [{"owner": "m", "pattern": [pattern]}]}))
    lines = harrier.write("lines", f"{'a ' * 125}:1:\n" * 2000)
    assert "Removing the problem matcher 'm'" in harrier.run_steps(f"- run: echo ::add-matcher::{matcher}; cat {lines}")


def test_a_link_to_a_folder_that_is_not_the_jobs_poisons_no_later_job(harrier, hub):
    host = OwnHost(harrier, hub, runners=1)
    host.run(
        'cd /; for each in "$HOME" "$RUNNER_WORKSPACE" "$RUNNER_TOOL_CACHE"; do rm -r $each; ln -s /usr $each; done'
    )
    host.run('touch file ~/file "$RUNNER_TOOL_CACHE/file"')


def test_a_result_that_is_too_large_is_sent_smaller(harrier, github):
    github.fault = lambda request: (413, {}) if request.name == "completejob" and len(request.body) > 20_000 else None
    job = github.add_job("for n in $(seq 10); do echo ::warning::$(seq 1000); done; echo ::error::kept")
    harrier.call("serve", "--jitconfig", github.jit_config())
    result = json.dumps(github.results[job])
    assert '"kept"' in result and "annotations were left out" in result and len(github.calls("completejob")) == 2


def test_a_one_job_runner_says_that_its_worker_died_and_can_tire_of_waiting(harrier, github):
    runner = harrier.start("serve", "--jitconfig", github.jit_config())
    github.add_job("echo begun-$((6 * 7)); sleep 600")
    wait_for(lambda: "begun-42" in str(github.feed), "the step")
    (record,) = harrier.state.glob("jit/*/job.json")
    os.kill(json.loads(record.read_text())["worker_pid"], signal.SIGKILL)
    assert runner.wait() == 1

    killed = harrier.start("serve", "--jitconfig", github.jit_config())
    wait_for(lambda: list(harrier.state.glob("jit/*/session.json")), "its session")
    killed.stop(signal.SIGKILL)
    done = harrier.call("serve", "--jitconfig", github.jit_config(), "--idle-limit", "1s")
    assert "no job has come in 1" in done.stderr and not list(harrier.state.glob("jit/*"))


def test_doctor_notices_a_work_folder_where_nothing_can_run(harrier):
    work = harrier.state / "work"
    work.mkdir(parents=True)
    script = f'mount -t tmpfs -o noexec none {work}; exec "$@"'
    command = ["unshare", "-m", "sh", "-ec", script, "sh", *harrier.command(["doctor", "--no-self-test"])]
    done = subprocess.run(command, env=harrier.environment, capture_output=True, text=True)
    assert done.returncode == 1 and f"{work} is mounted noexec" in done.stdout


def test_a_secret_is_masked_however_a_service_or_a_build_tears_it(harrier, docker):
    torn = (
        "for to in 1 2; do printf tor >&$to; sleep 0.1; echo other >&$((3 - to)); sleep 0.1; echo n-secret >&$to; done"
    )
    flood = 'yes "$0" | head -n 200000 | tr "\\n" "\\r"'
    harrier.write("torn.sh", torn)
    harrier.write("Dockerfile", f'FROM {docker.busybox}\nCOPY torn.sh /\nRUN sh /torn.sh\nCMD ["true"]')
    script = harrier.write(
        "service.sh", f"{torn}; sh -c '{flood}' torn-secret; echo END; exec sleep 600", harrier.scratch
    )
    script.write_text("#!/bin/sh\n" + script.read_text())
    script.chmod(0o755)
    service = {"image": docker.busybox, "volumes": [f"{script}:/run.sh"], "options": "--entrypoint /run.sh"}
    wait = "until docker logs --tail 1 ${{ job.services.s.id }} | grep -q END; do sleep 0.1; done"
    steps = [{"run": f"cp {harrier.repository}/{{torn.sh,Dockerfile}} ."}, {"uses": "./"}, {"run": wait}]
    workflow = harrier.job_workflow("", steps=steps, services={"s": service})
    output = harrier.call("run", workflow, "--secret", "KEY=torn-secret").stdout
    assert output.count("other\n") == 4 and output.count("***\n") >= 200_000
    assert "n-secret" not in output and "torother" not in output


def test_only_the_harrier_that_made_a_container_removes_it(harrier, docker, hub, meeting):
    labels = {"harrier.state": str(harrier.state), "harrier.runner": str(harrier.state / "runners/one")}
    docker.api("POST", f"/images/create?fromImage={docker.busybox}")
    for name, more in ("old", {}), ("new", {"harrier.state-id": "anothers"}):
        request = {"Image": docker.busybox, "Cmd": ["true"], "Labels": {**labels, **more}}
        docker.api("POST", f"/containers/create?name={name}", request)
    harrier.register(hub, "--name", "one")
    harrier.start("serve")
    assert harrier.submit(hub, "true").wait() == 0
    assert len(docker.containers()) == 2
    assert harrier.submit(hub, f"docker run -d {docker.busybox} sleep 600").wait() == 0
    assert [each["Names"] for each in docker.containers()] == [["/new"]]


def test_dockers_disk_counts_toward_the_floor(harrier, docker, hub):
    small = f"mount -t tmpfs -o size=1m none {docker.folder}/data"
    OwnHost(harrier, hub, '[disk]\nmin_free = "2M"', runners=1, prepare=small)
    assert f"{docker.folder}/data has less than 2 MiB" in harrier.wait_for_states("withdrawn")[0]["reason"]
