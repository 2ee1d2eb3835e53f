"""An on-demand pool on a real Slurm with two fake GPUs."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fake_hardware import FakeHost, uuid_of
from support import BINARY, Background, wait_for

SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={0}/munge.sock
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
GresTypes=gpu
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:2
PartitionName=ci Nodes=localhost MaxTime=60 Default=YES State=UP
"""
DAEMONS = """
munged -F -f --key-file=key --socket=$PWD/munge.sock --pid-file=munge.pid --log-file=munge.log --seed-file=seed &
until [ -S munge.sock ]; do sleep 0.1; done
slurmctld -D & slurmd -D & wait
"""


class Slurm:
    def __init__(self, harrier):
        self.harrier = harrier
        self.node_config = FakeHost(harrier).add_nvidia(2).config("")
        self.folder = harrier.scratch / "slurm"
        harrier.write("slurm.conf", SLURM_CONF.format(self.folder), self.folder)
        nodes = harrier.scratch / "host/dev/nvidia[3-4]"
        harrier.write("gres.conf", f"AutoDetect=off\nName=gpu File={nodes}\n", self.folder)
        harrier.write("key", os.urandom(32).hex(), self.folder).chmod(0o600)
        harrier.environment.update(SLURM_CONF=str(self.folder / "slurm.conf"), TMPDIR=str(harrier.scratch))
        sandbox = "setpriv --pdeathsig KILL unshare --pid --fork --mount-proc --kill-child sh -c".split()
        self.daemons = Background([*sandbox, DAEMONS], self.folder / "log", cwd=self.folder, env=harrier.environment)

    def ask(self, *command):
        return subprocess.run(command, env=self.harrier.environment, capture_output=True, text=True).stdout.split()

    def queue(self):
        return sorted(self.ask("squeue", "--noheader", "--format=%T"))

    def pool(self, hub, partition="ci"):
        return self.harrier.config(
            f"""[[pool]]\nname = "cluster"\nlabels = ["h100"]\nrunners = 5
            [pool.slurm]\npartition = "{partition}"\ngres = "gpu:1"\ntime = "10"
            config = "{self.node_config}"\nlog_folder = "{self.folder}"\n""",
            hub,
        )


@pytest.fixture
def slurm(private_network, harrier):
    if not shutil.which("slurmctld", path="/usr/sbin"):
        pytest.skip("needs Slurm; ./dev slurm installs it")
    harrier.environment["PATH"] += ":/usr/sbin"
    rig = Slurm(harrier)
    try:
        wait_for(lambda: rig.ask("sinfo", "--noheader", "--format=%T") == ["idle"], "Slurm")
        yield rig
        harrier.stop_all()
    finally:
        rig.daemons.process.kill()
        for log in rig.folder.glob("*log"):
            print(f"--- {log.name}\n{log.read_text()[-2000:]}")


def command_lines_and_environments():
    for file in [*Path("/proc").glob("[0-9]*/cmdline"), *Path("/proc").glob("[0-9]*/environ")]:
        try:
            yield file.read_bytes()
        except OSError:
            continue


def start_three_jobs(harrier, hub, meeting):
    script = (
        f'echo "$CUDA_VISIBLE_DEVICES $HARRIER_DEVICE_IDS" > {meeting}/job-$SLURM_JOB_ID\n'
        f"until [ -e {meeting}/go ]; do sleep 0.1; done"
    )
    job = {"runs-on": "h100", "strategy": {"matrix": {"n": [1, 2, 3]}}, "steps": [{"run": script}]}
    harrier.wait_for_pools("idle")
    run = harrier.start("run", harrier.workflow(json.dumps({"on": "push", "jobs": {"a": job}})), *hub.run_flags)
    wait_for(lambda: len([file for file in meeting.glob("job-*") if file.read_text()]) == 2, "two jobs")
    return run


def test_three_jobs_run_two_at_a_time_each_on_its_own_gpu(slurm, harrier, hub, meeting):
    config = slurm.pool(hub)
    daemon = harrier.start("serve", "--config", config)
    run = start_three_jobs(harrier, hub, meeting)
    wait_for(lambda: slurm.queue() == ["PENDING", "RUNNING", "RUNNING"], "the third Slurm job")
    # Each sees its GPU as the first where the other is hidden from it, and by the host's number elsewhere.
    assert sorted(file.read_text().split()[1] for file in meeting.glob("job-*")) == [uuid_of(0), uuid_of(1)]
    secrets = [
        re.search(r"\n(ey\S{500,})\n", job.read_text())[1] for job in slurm.folder.glob("spool/job*/slurm_script")
    ]
    assert len(secrets) == 2
    assert not [text for text in command_lines_and_environments() for secret in secrets if secret.encode() in text]
    wait_for(
        lambda: any("is PENDING (Resources)" in (each["reason"] or "") for each in harrier.runners()), "the reason"
    )

    # The next daemon takes the three over, and submits no fourth.
    daemon.process.kill()
    daemon.wait()
    harrier.start("serve", "--config", config)
    harrier.wait_for_pools("idle")
    (meeting / "go").touch()
    assert run.wait() == 0, run.output()
    assert sorted(file.name for file in meeting.glob("job-*")) == ["job-1", "job-2", "job-3"]
    wait_for(lambda: not slurm.queue() and not hub.runners() and not harrier.runners(), "all to be gone")
    assert not [each for each in harrier.scratch.glob("harrier-*") if each.is_dir()]


def test_a_slurm_job_is_cancelled_when_its_demand_goes_away(slurm, harrier, hub, meeting):
    slurm.ask("scontrol", "update", "PartitionName=ci", "State=DOWN")
    harrier.start("serve", "--config", slurm.pool(hub))
    harrier.wait_for_pools("idle")
    run = harrier.start("run", harrier.job_workflow("true", "h100"), *hub.run_flags)
    wait_for(lambda: slurm.queue() == ["PENDING"], "the Slurm job")
    assert run.stop(2) == 1
    wait_for(lambda: not slurm.queue() and not hub.runners() and not harrier.runners(), "all to be gone")


def test_a_refusal_shows_in_slurms_own_words(slurm, harrier, hub):
    harrier.start("serve", "--config", slurm.pool(hub, "$(nowhere)"))
    harrier.wait_for_pools("idle")
    harrier.start("run", harrier.job_workflow("true", "h100"), *hub.run_flags)
    harrier.wait_for_pools("refused")
    assert "invalid partition specified: $(nowhere)" in harrier.call("status").stdout
    wait_for(lambda: not hub.runners(), "the registration to go")


def test_jobs_run_as_the_named_user_who_cannot_read_the_token(slurm, harrier, hub, scratch):
    # That user may be unable to reach the build.
    scratch.chmod(0o1777)
    pool = f'[[pool]]\nname = "a"\n[pool.slurm]\nuser = "daemon"\nprogram = "{shutil.copy(BINARY, scratch)}"\n'
    harrier.start("serve", "--config", harrier.config(pool, hub))
    harrier.wait_for_pools("idle")
    workflow = harrier.job_workflow(f'echo "$(id -un) [$(id -Gn)] $HOME"; ! cat {hub.folder}/token')
    assert "\ndaemon [daemon] /usr/sbin\n" in harrier.call("run", workflow, *hub.run_flags).stdout
