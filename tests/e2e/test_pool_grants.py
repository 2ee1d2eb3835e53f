"""What a pool's jobs get: variables, mounts, groups, CPUs, the scratch disk, and caches within their limits."""

import os
from pathlib import Path

import pytest

from fake_hardware import FakeHost
from host_rig import OwnHost, said
from support import needs_root
from team_rig import Team

pytestmark = needs_root


def open_folder(path):
    path.mkdir(parents=True)
    path.chmod(0o777)
    return path


def test_variables_and_mounts_reach_the_host_a_job_container_and_a_steps_own_docker(harrier, docker, scratch):
    data, out = open_folder(scratch / "data"), open_folder(scratch / "out")
    (data / "model").write_text("weights\n")
    (scratch / "settings.ini").write_text("one-file\n")
    mounts = [
        (data, "/mnt/data", "true"),
        (out, "/tmp/out", "false"),
        (scratch / "settings.ini", "/mnt/a/b.ini", "true"),
    ]
    settings = 'env = { HF_HOME = "/mnt/data" }\n' + "".join(
        f'[[pool.mount]]\nsource = "{source}"\npath = "{path}"\nread_only = {read_only}\n'
        for source, path, read_only in mounts
    )
    prepare = f"mount -t tmpfs -o mode=755 none /mnt; mkdir {data}/below; mount -t tmpfs none {data}/below"
    harrier.environment["DATA_SETS"] = str(data / "model")
    host = OwnHost(harrier, harrier.start_hub(), settings, 1, prepare)
    script = "echo read=$(cat $HF_HOME/model /mnt/a/b.ini); touch /mnt/data/new || true; touch /tmp/out/$1"
    own = "docker volume create -o type=none -o o=bind -o device=/mnt/data set; "
    own += f"docker run --rm -v set:/c -v /mnt/data:/a:rw --mount type=bind,src=/mnt/data,dst=/b {docker.busybox}"
    own += " sh -c 'touch /a/new /b/new /c/new; echo own=$(cat /a/model /b/model)'"
    output = host.run(
        f"set -- host; {script}; touch {data}/new || true; touch /mnt/data/below/new || echo below=closed; {own}"
    )
    assert (said(output, "read"), said(output, "own"), said(output, "below")) == (
        "weights one-file",
        "weights weights",
        "closed",
    )
    assert said(host.run(f"set -- container; {script}", container=docker.busybox), "read") == "weights one-file"
    assert sorted(os.listdir(data)) == ["below", "model"] and sorted(os.listdir(out)) == ["container", "host"]


@pytest.mark.parametrize("side", ["source", "path"])
def test_root_follows_no_link_of_a_jobs_to_a_mount(harrier, hub, scratch, meeting, side):
    private, plain = scratch / "private", open_folder(scratch / "plain")
    private.mkdir(0o700)
    (meeting / "link").symlink_to(private)
    os.lchown(meeting / "link", 65534, 65534)
    source, path = (meeting / "link", plain) if side == "source" else (plain, meeting / "link/made")
    team = Team(harrier, hub, f'[[pool.mount]]\nsource = "{source}"\npath = "{path}"')
    assert "leads through a link that is not root's alone" in team.run(expect=1) and not os.listdir(private)
    harrier.wait_for_states("withdrawn")


def test_sudo_and_docker_are_granted_to_one_pool(harrier, docker):
    hub = harrier.start_hub()
    prepare = "groupadd -f docker; groupadd -g 4343 trusted; echo '%trusted ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/t"
    settings = 'groups = ["trusted", "docker"]\n[[pool]]\nname = "others"\nlabels = ["y"]'
    host = OwnHost(harrier, hub, settings, 1, prepare)
    script = "echo rights=$(sudo -n id -un; docker ps > /dev/null && echo docker)"
    assert said(host.run(script), "rights") == "root docker"
    assert said(host.finish(harrier.submit(hub, script, "y")), "rights") == ""
    assert "4343" in said(host.run("echo groups=$(id -G)", container=docker.busybox), "groups").split()


def test_two_leases_get_cpus_of_their_own_on_the_host_and_in_a_container(harrier, docker, meeting):
    gpus = FakeHost(harrier).add_nvidia(2)
    first, second = sorted(os.sched_getaffinity(0))[:2]
    gpus.write("sys/devices/system/node/node0", cpulist=f"{first},{second}")
    team = Team(harrier, harrier.start_hub(), "devices = 1\nisolation = { pin_cpus = true }", gpus, runners=2)
    tell = "echo cpus=$HARRIER_DEVICES $(grep Cpus_allowed_list /proc/self/status | cut -f2)"
    on_host = team.start_waiting(f"taskset -pc {first},{second} $$; {tell}")
    in_container = team.run(tell, container=docker.busybox)
    assert {said(on_host.output(), "cpus"), said(in_container, "cpus")} == {f"gpu0 {first}", f"gpu1 {second}"}


def test_work_folders_go_to_the_scratch_disk_whose_other_files_stay(harrier, hub, scratch):
    disk = scratch / "big"
    others = harrier.write("someone-elses/file", "x", disk)
    team = Team(harrier, hub, f'[disk]\nwork_folder = "{disk}"')
    team.run("touch made")
    assert len(list(disk.glob("harrier-*/*/kernels/kernels/made"))) == 1 and not (harrier.state / "work").exists()
    team.config.write_text(team.config.read_text() + '\nmin_free = "1000T"')
    harrier.call("reload")
    team.daemon.wait_for_output("the disk is low: emptying")
    harrier.wait_for_states("withdrawn")
    team.daemon.stop()
    assert others.exists()

    disk.chmod(0o777)
    assert "someone other than root could replace" in harrier.call("serve", "--config", team.config, expect=2).stderr


def test_a_cache_past_its_limit_loses_what_was_used_longest_ago_unless_it_goes_whole(harrier, scratch):
    caches = '[[jobs.cache]]\nname = "{}"\nlimit = "2500K"\nwhole = {}\n'
    config = harrier.config(caches.format("files", "false") + caches.format("all", "true"))
    outside = harrier.write("outside/old", "x", scratch)
    os.utime(outside, (1, 1))
    output = harrier.run_steps(
        f"""
        - run: |
            for cache in $HARRIER_CACHE_FILES $HARRIER_CACHE_ALL; do
              cd $cache; mkdir -p a/b kept-empty; ln -s {outside.parent} link
              for name in a/b/oldest old read new; do head -c 1M /dev/urandom > $name; done
              touch -d 2001-01-01 a/b/oldest read; touch -d 2002-01-01 old; touch -a read
            done
        """,
        "--config",
        config,
    )
    assert "has lost its 2 least recently used file(s)" in output and "was emptied" in output and outside.exists()
    left = {path.name for path in Path(harrier.state / "caches/_default/files/1").iterdir()}
    assert left - {"kept-empty"} == {"read", "new", "link"} and not (harrier.state / "caches/_default/all/1").exists()
