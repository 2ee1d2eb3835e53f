"""A job sees what it would see alone on a fresh machine: its paths, its home, its /tmp and its servers."""

import json
import shutil
import subprocess

import pytest

from host_rig import OwnHost, said
from support import needs_root, once

pytestmark = needs_root
OWN_USERS = "[jobs]\nuser_per_runner = true\n"
SUDO = "echo 'ALL ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/test"
NO_MOUNTS = ["setpriv", "--bounding-set=-sys_admin"]
PATHS = 'echo "paths=$HOME $GITHUB_WORKSPACE $RUNNER_TEMP $RUNNER_TOOL_CACHE $(pwd -P)"\n'
HOME_IS_IN_PASSWD = 'test "$(getent passwd "$(id -u)" | cut -d: -f6)" = "$HOME"; touch ~/writable\n'


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {missing}, which ./dev test installs")


def become(harrier, repository):
    subprocess.run(["git", "init", "-qb", "main"], cwd=harrier.repository, check=True, capture_output=True)
    url = f"https://github.invalid/{repository}"
    subprocess.run(["git", "config", "remote.origin.url", url], cwd=harrier.repository, check=True)


@pytest.mark.parametrize("users", ["", OWN_USERS], ids=["one user", "own users"])
def test_two_runners_give_the_same_paths_and_other_files(harrier, hub, meeting, users):
    script = "echo $JOB > mine; meet written; test $(cat mine) = $JOB; ln mine ~/linked\n"
    outputs = OwnHost(harrier, hub, users).run_two_at_once(PATHS + HOME_IS_IN_PASSWD + script, meeting)
    assert said(outputs[0], "paths") == said(outputs[1], "paths")
    assert said(outputs[0], "paths").split()[1].endswith("/work/repository/repository")
    assert sorted(file.read_text() for file in harrier.state.glob("work/*/repository/repository/mine")) == [
        "1\n",
        "2\n",
    ]


def test_the_hosts_paths_can_be_kept_and_a_tool_from_there_still_runs(harrier, hub):
    host = OwnHost(harrier, hub, OWN_USERS + "[isolation]\nsame_paths = false", runners=1)
    install = (
        """cd $RUNNER_TOOL_CACHE; cp /bin/sh shell; printf '#!%s\\necho tool=ran' $PWD/shell > tool; chmod +x tool"""
    )
    paths = said(host.run(PATHS + HOME_IS_IN_PASSWD + install), "paths")
    assert all(path.startswith(f"{harrier.state}/work/") for path in paths.split())
    host.daemon.stop()
    output = OwnHost(harrier, hub, OWN_USERS, runners=1).run(PATHS + HOME_IS_IN_PASSWD + "$RUNNER_TOOL_CACHE/tool")
    assert str(harrier.state) not in said(output, "paths") and said(output, "tool") == "ran"


def test_a_steps_own_container_gets_the_workspace(harrier, docker):
    script = f'echo in=42 > file; docker run --rm -v "$PWD":/src {docker.busybox} sh -c "cat /src/file; touch /src/new"'
    assert said(OwnHost(harrier, harrier.start_hub(), runners=1).run(script + "; rm new"), "in") == "42"


def test_a_home_lasts_for_its_owner_alone(harrier, hub):
    host = OwnHost(harrier, hub, runners=1)
    look = 'echo "found=$(ls -A ~)"; mkdir -p ~/go/mod; touch ~/go/mod/file; chmod -R a-w ~/go'
    for repository, found in ("acme/one", ""), ("ACME/two", "go"), ("stranger/one", ""), ("acme/one", ""):
        become(harrier, repository)
        assert said(host.run(look), "found") == found


@needs("sudo")
def test_what_sudo_leaves_wedges_neither_the_workspace_nor_a_cache(harrier, hub, scratch):
    (scratch / "data").mkdir()
    (scratch / "data/set").touch()
    (scratch / "roots").touch(0o600)
    host = OwnHost(
        harrier, hub, f'[[pool.cache]]\nname = "c"\nvariable = "CACHE"\n{OWN_USERS}', runners=1, prepare=SUDO
    )
    host.run(
        """for folder in . $CACHE $RUNNER_TEMP; do
          sudo sh -c "cd $folder; mkdir -p a/b; touch a/b/one; ln a/b/one two; chmod 600 two; chmod 500 a/b a"
        done
        sudo useradd --system added-by-a-package"""
    )
    (workspace,) = harrier.state.glob("work/*/repository/repository")
    host.as_root(f"cd {workspace}; ln {scratch}/roots outside; mkdir data; mount --bind {scratch}/data data")
    for _ in range(2):
        host.run("for folder in . $CACHE; do echo more >> $folder/two; rm -rf $folder/a; done; test -e data/set")
    assert [(scratch / name).stat().st_uid for name in ("roots", "data", "data/set")] == [0, 0, 0]


def test_a_lock_file_and_a_folder_are_shared_before_they_exist(harrier, hub, scratch, meeting):
    lock, folder = f"{scratch}-turns.lock", f"{scratch}-sockets"
    host = OwnHost(harrier, hub, f'{OWN_USERS}[isolation]\nshared_paths = ["{lock}", "{folder}"]')
    script = f"""exec 9> {lock}; flock -n 9 && echo lock=won || echo lock=lost
        touch {folder}/$JOB; meet tried; test -e {folder}/$((3 - JOB))"""
    try:
        assert sorted(said(output, "lock") for output in host.run_two_at_once(script, meeting)) == ["lost", "won"]
    finally:
        subprocess.run(["rm", "-rf", lock, folder], check=True)


def test_a_later_mount_reaches_new_jobs(harrier, hub):
    host = OwnHost(harrier, hub, runners=1)
    host.run("true")
    (work,) = harrier.state.glob("work/*")
    host.as_root(f"mount -t tmpfs none /mnt; touch /mnt/new; mount -t tmpfs none {work}/_tool; touch {work}/_tool/new")
    host.run("test -e /mnt/new -a -e $RUNNER_TOOL_CACHE/new")


def test_a_tmp_in_memory_does_not_eat_the_limit(harrier, hub, scratch):
    # The test's own folder stays on the disk.
    in_memory = f"""mount --rbind {scratch} /mnt; mount -t tmpfs none /tmp
        mkdir {scratch}; mount --rbind /mnt {scratch}"""
    host = OwnHost(harrier, hub, '[isolation]\nmemory = "48M"', runners=1, prepare=in_memory)
    host.run("for n in $(seq 12); do dd if=/dev/zero of=/tmp/$n bs=1M count=8 conv=fsync status=none; done")
    assert not list(harrier.state.glob("runners/*/harrier-job-*"))


@once
@needs("Xvfb", "xvfb-run", "xdpyinfo", "sccache", "gcc")
def test_two_jobs_each_have_their_own_xvfb_and_sccache(harrier, private_network, hub, meeting):
    script = """
        Xvfb :99 -screen 0 ${JOB}00x100x8 > /dev/null 2>&1 &
        until xdpyinfo -display :99 > /dev/null 2>&1; do sleep 0.1; done; meet started
        xdpyinfo -display :99 | grep "dimensions: *${JOB}00x"
        xvfb-run -a -s "-screen 0 ${JOB}50x100x8" xdpyinfo | grep "dimensions: *${JOB}50x"
        sccache --start-server; meet serving
        echo "int main() { return $JOB; }" > main.c; sccache gcc -c main.c -o /tmp/main.o; gcc /tmp/main.o
        ./a.out || echo "built=$?"; meet built"""
    outputs = OwnHost(harrier, hub, OWN_USERS).run_two_at_once(script, meeting)
    assert [said(output, "built") for output in outputs] == ["1", "2"]


def test_without_the_capability_jobs_run_and_are_told(harrier, hub):
    output = OwnHost(harrier, hub, runners=1, limits=NO_MOUNTS).run(PATHS)
    assert said(output, "paths").startswith(str(harrier.state))
    for part in (
        "This job's paths differ from those on other runners",
        "This job shares /tmp and /dev/shm with the host",
    ):
        assert f"{part}: cannot create a mount namespace" in output
    doctor = NO_MOUNTS + harrier.command(["doctor", "--json", "--no-self-test"])
    checks = json.loads(subprocess.run(doctor, env=harrier.environment, capture_output=True).stdout)["checks"]
    warned = {check["name"] for check in checks if "mount namespace" in check["detail"]}
    assert warned == {"same paths", "private /tmp"}


@pytest.mark.parametrize("key", ["same_paths", "private_network"])
def test_a_part_that_is_asked_for_by_name_and_cannot_be_had_withdraws_the_pool(harrier, hub, key):
    OwnHost(harrier, hub, f"[isolation]\n{key} = true", runners=1, limits=NO_MOUNTS)
    (runner,) = harrier.wait_for_states("withdrawn")
    assert f"cannot give isolation.{key}: cannot create a" in runner["reason"]
