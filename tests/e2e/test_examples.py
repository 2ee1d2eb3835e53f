"""The files in examples/, on stand-in hardware. Only the server and where devices are looked for are changed."""

import json
import re
import shutil

from fake_hardware import FakeHost, uuid_of
from support import ROOT, needs_root, once

pytestmark = [needs_root, once]

EXAMPLES = ROOT / "examples"
GITHUB_URL = 'url = "https://github.com/acme"'


def start_hub_with_project(harrier, script):
    """The project is its `ci/test.sh`, which a stand-in for actions/checkout copies into the workspace."""
    project = harrier.write("project/ci/test.sh", "#!/bin/bash -eu\n" + script, harrier.scratch)
    project.chmod(0o755)
    checkout = {"runs": {"using": "composite", "steps": [{"run": f"cp -r {project.parent} .", "shell": "bash"}]}}
    harrier.write("actions/actions/checkout/action.yml", json.dumps(checkout), harrier.scratch)
    return harrier.start_hub("--actions", harrier.scratch / "actions")


def config_of(example, host, hub):
    text = (EXAMPLES / example / "harrier.toml").read_text()
    assert GITHUB_URL in text
    text = text.replace(GITHUB_URL, f'url = "{hub.url}/acme"\nca_file = "{hub.ca_file}"')
    return host.config(text.replace("/etc/harrier/pat", f"{hub.folder}/token"))


def reports_of(harrier, hub, workflow):
    """The words of each line that the project printed after `report`."""
    output = harrier.call("run", shutil.copy(workflow, harrier.repository), *hub.run_flags).stdout
    return sorted(line.split() for line in re.findall(r"^report (.*)", output, re.MULTILINE))


def test_the_first_job_gets_one_gpu(harrier, hub):
    host = FakeHost(harrier).add_nvidia()
    # `register --devices` would look for the stand-ins in /etc/harrier/harrier.toml, so the daemon's file asks for one.
    harrier.register(hub, "--labels", "gpu-runner", "--runner-version", "latest")
    config = host.config("[jobs]\ndevices = 1\n")
    harrier.start("serve", "--config", config, env={"PATH": f"{host.root}/usr/bin:/usr/bin:/bin"})
    harrier.wait_for_states("idle")
    output = harrier.call("run", shutil.copy(EXAMPLES / "first-job.yml", harrier.repository), *hub.run_flags).stdout
    assert f"(UUID: {uuid_of(0)})\n" in output and "\nThis job has gpu0\n" in output


def test_the_gpu_host_runs_four_shards_side_by_side_and_then_one_job_on_all_eight(harrier, meeting):
    # No shard ends before all four have begun.
    hub = start_hub_with_project(
        harrier,
        f"""touch {meeting}/$HARRIER_DEVICES
        until [ $(ls {meeting} | wc -l) -ge 4 ]; do sleep 0.1; done
        echo "report $1 $HARRIER_DEVICES ${{CUDA_VISIBLE_DEVICES-unset}} ${{PIP_CACHE_DIR:-none}}"
        """,
    )
    harrier.environment.pop("PIP_CACHE_DIR", None)
    harrier.start("serve", "--config", config_of("gpu-host", FakeHost(harrier).add_nvidia(), hub))
    harrier.wait_for_pools("idle", "idle")
    whole, *shards = reports_of(harrier, hub, EXAMPLES / "gpu-host/ci.yml")
    assert whole == ["--distributed", ",".join(f"gpu{n}" for n in range(8)), "unset", "none"]
    assert [(flag, visible) for flag, _, visible, _ in shards] == [("--shard", "0")] * 4
    assert len({device for _, device, _, _ in shards}) == len({cache for _, _, _, cache in shards}) == 4


def test_the_tpu_vm_gives_each_job_every_chip_and_an_empty_folder(harrier):
    hub = start_hub_with_project(
        harrier, 'echo "report $1 $HARRIER_DEVICES ${TPU_VISIBLE_CHIPS:-unset} $(ls)"\ntouch left-over\n'
    )
    harrier.start("serve", "--config", config_of("tpu-vm", FakeHost(harrier).add_tpus(), hub))
    harrier.wait_for_states("idle")
    assert reports_of(harrier, hub, EXAMPLES / "tpu-vm/ci.yml") == [
        [suite, "tpu0,tpu1,tpu2,tpu3", "unset", "ci"] for suite in ("kernels", "models")
    ]


def test_the_board_keeps_its_cache_and_takes_vector_jobs_only_with_final_vectors(harrier):
    """On the build under test, which reads a board's /proc/cpuinfo. test_architectures.py runs the riscv64 build."""
    hub = start_hub_with_project(harrier, 'echo "report $1 $(ls $CCACHE_DIR)"\ntouch $CCACHE_DIR/object\n')
    host = FakeHost(harrier)
    config, workflow = config_of("riscv-board", host, hub), EXAMPLES / "riscv-board/ci.yml"

    host.write("proc", cpuinfo="isa\t: rv64imafdcvsu\n")
    jobs = json.loads(harrier.call("plan", workflow, "--json", "--config", config).stdout)["jobs"]
    assert [job["pool"] for job in jobs] == ["board", None]

    host.write("proc", cpuinfo="isa\t: rv64imafdcv_zicsr_zba_zbb_zbs_zve64d_zvfh\nuarch\t: spacemit,x60\n")
    harrier.call("register", "--config", config, "--token", hub.token)
    harrier.start("serve", "--config", config)
    assert {"riscv64", "rvv", "zba"} <= {label.lower() for label in harrier.wait_for_states("idle")[0]["labels"]}
    assert reports_of(harrier, hub, workflow) == [["-march=rv64gc"], ["-march=rv64gcv", "object"]]
