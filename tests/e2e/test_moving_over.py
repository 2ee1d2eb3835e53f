"""After `harrier import`, jobs have what they had under the official runner: its user, home, folders and tools."""

import json
import os
import shlex
import shutil
import signal
import subprocess

import pytest

from docker_rig import PASSWORD, PRIVATE_REGISTRY, REGISTRY, USERNAME
from host_rig import OwnHost, said
from official_folder import make_official_folder
from support import BINARY, Background, is_running, needs_root, wait_for

pytestmark = needs_root
UNIT = "/etc/systemd/system/actions.runner.acme.old.service"


class OldHost:
    """A host with the user `ci`, who has official runners in their home."""

    def __init__(self, harrier, hub, *names):
        self.harrier, self.hub, self.home = harrier, hub, harrier.scratch / "home"
        self.folders = [make_official_folder(harrier, hub, self.home / name, name) for name in names]

    def move_over(self, before="", after="", settings=""):
        """`before` runs in the home while that is still root's, and `after` once it is the user's. Returns what
        `harrier import` said."""
        config, transcript = self.harrier.config(settings), self.harrier.scratch / "imported.txt"
        imports = [shlex.join(self.harrier.command(["import", each, "--config", config])) for each in self.folders]
        script = f"""useradd --system --user-group --no-create-home --home-dir {self.home} ci
            cd {self.home}\n{before}\nchown -R ci: .\n{after}\ncd /
            ({"; ".join(imports)}) > {transcript}.new; mv {transcript}.new {transcript}"""
        self.host = OwnHost(self.harrier, self.hub, settings, runners=0, prepare=script)
        wait_for(lambda: transcript.exists() or self.host.daemon.process.poll() is not None, "the import")
        assert transcript.exists(), self.host.daemon.output()
        return transcript.read_text()

    def start(self, script, name="old", **job):
        return self.harrier.submit(self.hub, script, name, **job)

    def run(self, script, name="old", **job):
        return OwnHost.finish(self.start(script, name, **job))


def install_tool(cache):
    """As `pip` does, it names its interpreter by the path that it was installed under."""
    return f"""mkdir -p {cache}/Tool/1.0/x64; touch {cache}/Tool/1.0/x64.complete; cp /bin/sh {cache}/Tool/1.0/x64/shell
        printf '#!%s\\necho tool=ran' {cache}/Tool/1.0/x64/shell | install /dev/stdin {cache}/Tool/1.0/x64/tool"""


@pytest.mark.skipif(not all(map(shutil.which, ["ssh", "sudo", "docker"])), reason="needs ssh, sudo and docker")
def test_a_job_finds_the_old_users_key_programs_login_sudo_and_tools(harrier, docker):
    old = OldHost(harrier, harrier.start_hub(), "old")
    work, image = old.home / "old/_work", docker.busybox.replace(REGISTRY, PRIVATE_REGISTRY)
    del harrier.environment["DOCKER_CONFIG"]
    printed = old.move_over(
        f"""mkdir -p .ssh .cargo/bin {work}/repository/repository; echo built > {work}/repository/repository/output
        ssh-keygen -q -t ed25519 -N '' -C old-key -f .ssh/id_ed25519; echo 'User deployer' > .ssh/config
        cp /bin/echo .cargo/bin/cargo-nextest; echo "$PWD/.cargo/bin:$PATH" > old/.path
        echo {PASSWORD} | HOME=$PWD docker login --username {USERNAME} --password-stdin {PRIVATE_REGISTRY}
        echo 'ci ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ci; groupadd builders; usermod -aG builders ci
        echo XDG_CACHE_HOME=$PWD/cache > old/.env
        {install_tool(work / "_tool")}"""
    )
    for kept in "user ci", f"home {old.home}", f"work folder {work}", f"tool cache {work}/_tool":
        assert f"Kept the {kept}" in printed
    assert "jobs.user_per_runner = true" in printed and "Its key is still in" in printed

    output = old.run(
        f"""echo "user=$(id -un) $(id -Gn) $(sudo -n id -un)"; echo "paths=$HOME $PWD $XDG_CACHE_HOME"; cat output
        echo "key=$(ssh-agent sh -c 'ssh-add -q; ssh-add -L')"; ssh -G host | grep -x 'user deployer'
        cargo-nextest cargo=ran; $RUNNER_TOOL_CACHE/Tool/1.0/x64/tool
        docker run --rm -v "$PWD":/src {image} cat /src/output; docker rmi {image}
        if sudo -u nobody ls $RUNNER_TEMP || sudo -u nobody test -w "${{DOCKER_HOST#unix://}}"; then exit 1; fi"""
    )
    assert said(output, "user") == "ci ci builders root"
    assert said(output, "paths") == f"{old.home} {work}/repository/repository {old.home}/cache"
    assert said(output, "key") == (old.home / ".ssh/id_ed25519.pub").read_text().strip()
    assert said(output, "cargo") == said(output, "tool") == "ran" and output.count("\nbuilt\n") == 2

    inside = old.run('echo "paths=$RUNNER_TEMP $(ls $RUNNER_TOOL_CACHE) $(cat output)"', container=image)
    assert said(inside, "paths") == "/__w/_temp Tool built"
    old.run('echo more >> output; echo A=1 >> "$GITHUB_ENV"', container={"image": image, "options": "--user 1234"})
    assert (work / "repository/repository/output").stat().st_uid == old.home.stat().st_uid


def test_runners_of_one_user_keep_their_own_variables_and_spare_each_other(harrier, hub, scratch, meeting):
    old = OldHost(harrier, hub, "one", "two")
    disk, tools = scratch / "disk", scratch / "tools"
    printed = old.move_over(
        f"""mkdir {disk}; ln -s {disk} one/_work; {install_tool(tools)}; chown -R ci {disk} {tools}
        echo 'echo hook=$SLOT' > hook.sh; echo SLOT=1 > one/.env
        printf '%s\\n' SLOT=2 AGENT_TOOLSDIRECTORY={tools} ACTIONS_RUNNER_HOOK_JOB_STARTED=$PWD/hook.sh > two/.env"""
    )
    assert f"Kept the work folder {disk}\n" in printed and f"Kept the tool cache {tools}\n" in printed
    login = subprocess.Popen(["sleep", "300"], user=old.home.stat().st_uid)
    try:
        second = old.start(
            f"""sleep 300 &> /dev/null & touch {meeting}/begun
            until [ -e {meeting}/ended ]; do sleep 0.05; done; kill -0 $!
            $RUNNER_TOOL_CACHE/Tool/1.0/x64/tool; touch $RUNNER_TOOL_CACHE/new""",
            "two",
        )
        wait_for((meeting / "begun").exists)
        first = old.run('setsid sleep 300 &> /dev/null & echo "orphan=$!"; echo "had=$SLOT $RUNNER_TOOL_CACHE"', "one")
        (meeting / "ended").touch()
        output = OwnHost.finish(second)
        assert not is_running(said(first, "orphan")) and login.poll() is None
    finally:
        login.kill()
        login.wait()
    assert said(first, "had") == f"1 {disk}/_tool" and "hook=" not in first
    assert said(output, "hook") == "2" and said(output, "tool") == "ran" and (tools / "new").exists()


def test_the_service_names_the_user_and_adds_groups_and_variables(harrier, hub):
    old = OldHost(harrier, hub, "old")
    printed = old.move_over(
        f"""mkdir -p old/_work {UNIT}.d; groupadd builders; echo FROM_FILE=2 > /etc/default/runner
        printf '[Service]\\nExecStart=%s/old/runsvc.sh\\nUser=ci\\n' $PWD > {UNIT}
        printf '[Service]\\nSupplementaryGroups=builders\\nEnvironment="FROM_UNIT=1"\\n' > {UNIT}.d/more.conf
        echo EnvironmentFile=/etc/default/runner >> {UNIT}.d/more.conf""",
        "chown nobody old",
    )
    assert f"Kept the user ci (from {UNIT})" in printed and "systemctl disable" in printed
    assert said(old.run('echo "had=$(id -Gn) $FROM_UNIT $FROM_FILE"'), "had") == "ci builders 1 2"


def test_the_common_paths_hide_no_home_of_a_user_named_runner(harrier, hub):
    old = OldHost(harrier, hub, "old")
    old.move_over(
        f"mkdir work; echo mine > work/notes; {install_tool(old.home / 'old/_work/_tool')}",
        # `usermod` would refuse while another test's user, who may have the same number, has a process.
        "mount -t tmpfs -o mode=755 none /home; cp -a . /home/runner\n"
        f"sed -i 's|:{old.home}:|:/home/runner:|' /etc/passwd",
        "[isolation]\nsame_paths = true",
    )
    output = old.run('echo "had=$HOME $(cat ~/work/notes) $RUNNER_TOOL_CACHE"; $RUNNER_TOOL_CACHE/Tool/1.0/x64/tool')
    assert said(output, "had") == "/home/runner mine /home/harrier/work/_tool" and said(output, "tool") == "ran"


def test_a_user_for_each_runner_keeps_only_the_variables(harrier, hub):
    old = OldHost(harrier, hub, "old")
    printed = old.move_over("echo SLOT=1 > old/.env", "chmod 700 .", "[jobs]\nuser_per_runner = true")
    assert "a user and a work folder of their own" in printed and "Kept the user" not in printed
    user, slot, found = said(old.run(f'echo "had=$(id -un):$SLOT:$(ls {old.home} 2> /dev/null)"'), "had").split(":")
    assert user.startswith("harrier-job-") and (slot, found) == ("1", "")


def test_root_follows_no_link_in_the_place_of_the_work_folder(harrier, hub):
    old = OldHost(harrier, hub, "old")
    work = old.home / "old/_work"
    old.move_over(after="mkdir -m 700 roots")
    job = old.start("echo begun-$((6 * 7)); sleep 300")
    job.wait_for_output("begun-42")
    assert list(work.glob("_temp/job/*.sh"))
    os.kill(old.host.worker_pid(), signal.SIGKILL)
    assert job.wait() == 1
    harrier.wait_for_states("idle")
    assert not (work / "_temp").exists()

    shutil.rmtree(work)
    work.symlink_to(old.home)
    job = old.start("true")
    assert job.wait() == 1 and "a link now leads to the work folder" in job.output()
    assert (old.home / "roots").stat().st_uid == 0


def test_root_follows_no_link_in_the_place_of_the_users_own_engine(harrier, docker):
    old = OldHost(harrier, harrier.start_hub(), "old")
    old.move_over(f"echo DOCKER_HOST=unix://$PWD/docker.sock > old/.env; ln -s {docker.socket} docker.sock")
    job = old.start("true", container=docker.busybox)
    assert job.wait() == 1 and "is not an engine of ci's" in job.output()


def test_what_a_job_could_have_arranged_gives_it_nothing(harrier, hub, scratch):
    folder = OldHost(harrier, hub, "old").folders[0]
    shutil.chown(folder.parent, "nobody")
    assert "name the user that its jobs ran as with --user" in harrier.call("import", folder, expect=2).stderr
    shutil.chown(folder, "nobody")
    (scratch / "roots").mkdir()
    (folder / "_work").symlink_to(scratch / "roots")
    printed = harrier.call("import", folder).stdout
    assert "Kept the user nobody" in printed and f"since {scratch}/roots is not nobody's" in printed

    daemon = harrier.start("serve")
    assert said(OwnHost.finish(harrier.submit(hub, 'echo "in=$PWD"', "old")), "in").startswith(f"{harrier.state}/work/")
    assert (scratch / "roots").stat().st_uid == 0
    assert "Its jobs run as root" in harrier.call("import", folder, "--replace", "--user", "root").stdout
    assert said(OwnHost.finish(harrier.submit(hub, 'echo "as=$(id -un)"', "old")), "as") == "root"
    assert daemon.stop() == 0

    def warnings():
        checks = json.loads(harrier.call("doctor", "--json", "--no-self-test", expect=None).stdout)["checks"]
        return " ".join(check["detail"] for check in checks if check["name"] == "import old")

    assert "steps run as root" in warnings() and "may read the runner's key" in warnings()
    (folder / ".credentials_rsaparams").unlink()
    assert "may read the runner's key" not in warnings()


def test_a_daemon_that_is_not_root_keeps_the_folders_of_its_own_user(harrier, hub):
    old = OldHost(harrier, hub, "own", "other")
    shutil.copy(BINARY, old.home)
    shutil.copy(hub.ca_file, old.home / "ca.pem")
    subprocess.run("chown -R nobody .; chown -R daemon other", shell=True, cwd=old.home, check=True)
    as_nobody = dict(user="nobody", group="nogroup", extra_groups=[], cwd=old.home)
    as_nobody["env"] = {**harrier.environment, "HOME": str(old.home), "SSL_CERT_FILE": str(old.home / "ca.pem")}
    own, other = (subprocess.check_output(["./harrier", "import", each], **as_nobody) for each in old.folders)
    assert b"Kept the work folder" in own and b"Left out its user daemon" in other
    harrier.started.append(Background(["./harrier", "serve"], harrier.scratch / "serve.log", **as_nobody))
    assert said(old.run('echo "in=$PWD"', "own"), "in").startswith(f"{old.home}/own/_work/")
    assert said(old.run('echo "in=$PWD"', "other"), "in").startswith(f"{old.home}/.local/state/harrier/work/")
