"""A job's own /tmp, and the limits of its pool."""

import re
from pathlib import Path

from support import needs_root

pytestmark = needs_root


def test_tmp_is_the_jobs_own_apart_from_what_the_runner_needs(harrier, scratch):
    outside = Path(f"{scratch}-outside")
    outside.touch()
    try:
        steps = (
            f"- run: touch /tmp/{scratch.name}-inside; test -d {harrier.state}; ls {outside} || echo hidden-$((6 * 7))"
        )
        assert "hidden-42" in harrier.run_steps(steps)
        assert not Path(f"{scratch}-inside").exists()
        assert "hidden-42" not in harrier.run_steps(
            steps, "--config", harrier.config(f'[isolation]\nshared_paths = ["{outside}"]')
        )
    finally:
        outside.unlink()


def test_a_greedy_job_dies_alone_and_its_log_says_why(harrier, hub, meeting):
    config = harrier.config(
        '[[pool]]\nname = "small"\nrunners = 2\nisolation = { memory = "128M", processes = 40, cpus = 1.5 }', hub
    )
    harrier.start("serve", "--config", config)
    modest = harrier.submit(hub, f"echo begun-$((6 * 7)); while [ ! -e {meeting}/go ]; do sleep 0.2; done")
    modest.wait_for_output("begun-42")
    greedy = harrier.submit(hub, "head -c 1G /dev/zero | tail")
    assert greedy.wait() == 1 and "ran out of memory: this runner allows it 128 MiB" in greedy.output()
    forker = harrier.submit(hub, "exec sh -c 'for n in $(seq 60); do sleep 30 >/dev/null 2>&1 & done'")
    assert forker.wait() == 1 and "this runner allows it 40 at once" in forker.output()
    (meeting / "go").touch()
    assert modest.wait() == 0 and "This job may use 1.5 CPUs" in modest.output()


def test_limits_reach_containers(harrier, docker):
    config = harrier.config('[isolation]\nmemory = "64M"\nprocesses = 50\ncpus = 0.5')
    output = harrier.run_steps(
        f"""
        - run: |
            id=$(docker create --memory 1g {docker.busybox})
            docker inspect $id \\
              -f '{{{{.HostConfig.Memory}}}} {{{{.HostConfig.PidsLimit}}}} {{{{.HostConfig.CpuQuota}}}}'
    """,
        "--config",
        config,
    )
    assert f"{64 << 20} 50 50000\n" in output


def test_limits_reach_builds_and_their_cgroup_ends_with_the_job(harrier, docker):
    harrier.write("acme/greedy/action.yml", "runs: {using: docker, image: Dockerfile}", harrier.scratch / "actions")
    dockerfile = harrier.write(
        "acme/greedy/Dockerfile",
        f"""
        FROM {docker.busybox}
        RUN dd if=/dev/zero of=/dev/null bs=300M count=1 || echo memory-$((6 * 7))
        RUN sh -c 'for n in $(seq 90); do sleep 30 & done' >/dev/null 2>&1 || echo forks-$((6 * 7))
        RUN grep -o 'harrier_builds_[0-9a-f]*' /proc/self/cgroup || true
        CMD ["true"]
        """,
        harrier.scratch / "actions",
    )
    output = harrier.run_steps(
        f"""
        - uses: acme/greedy@v1
        - run: DOCKER_BUILDKIT=0 docker build --no-cache - < {dockerfile}
        """,
        "--config",
        harrier.config('[isolation]\nmemory = "128M"\nprocesses = 60'),
        "--actions",
        harrier.scratch / "actions",
    )
    assert output.count("memory-42") == 2 and output.count("forks-42") == 2, output
    # On cgroup v2, a container does not see the path of its own.
    for name in re.findall(r"^harrier_builds_\w+$", output, re.M):
        assert list(Path("/sys/fs/cgroup").glob(f"*/{name}*")) == []
