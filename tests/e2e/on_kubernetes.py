"""The image and the chart on a real Kubernetes. `./dev kubernetes` runs this; it is not collected by default."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fake_hardware import FakeHost, uuid_of
from hub_wire import Wire
from kubernetes_rig import ADDRESS, Cluster
from support import BINARY, ROOT, wait_for


@pytest.fixture
def cluster(private_network, scratch):
    archive = Path(os.environ["HARRIER_IMAGE"]).resolve()
    rig = Cluster(scratch / "cluster", archive)
    [rig.image] = json.loads(subprocess.check_output(["tar", "-xOf", archive, "manifest.json"]))[0]["RepoTags"]
    try:
        rig.wait_until_ready()
        yield rig
    finally:
        rig.stop()


def test_the_charts_daemon_runs_a_job_on_its_pods_devices_alone(cluster, harrier, scratch, meeting):
    hub = harrier.start_hub(listen=f"{ADDRESS}:0")
    host = FakeHost(harrier).add_nvidia(4)
    library = shutil.copy(BINARY.parent / "libfake_nvml.so", host.root)
    capacity = json.dumps({"status": {"capacity": {"nvidia.com/gpu": "2"}}})
    cluster.run("kubectl", "patch", "node", "node-1", "--subresource=status", "--type=merge", "-p", capacity)
    cluster.run("kubectl", "label", "node", "node-1", "nvidia.com/gpu.present=true")
    cluster.create("Secret", "github", stringData={"token": hub.token})
    # As NVIDIA's plugin does, the pod is told of its two GPUs. Its other nodes are missing, as they would be there.
    for minor in 3, 4, 5, 6:
        (host.root / f"dev/nvidia{minor}").unlink()
    for minor in 4, 6:
        (host.root / f"dev/nvidia{minor}").touch(0o666)
    values = {
        "image": cluster.image,
        "github": {"url": f"{hub.url}/acme", "secret": "github", "ca": hub.ca_file.read_text()},
        "config": re.sub('nvml_library = ".*"', f'nvml_library = "{library}"', host.discovery)
        + '[[pool]]\nname = "gpu"\nlabels = ["gpu-runner"]\non_demand = true\ndevices = "all"\n',
        "resources": {"limits": {"nvidia.com/gpu": 2}},
        "env": [
            {"name": "NVIDIA_VISIBLE_DEVICES", "value": f"{uuid_of(1)},{uuid_of(3)}"},
            {"name": "FAKE_NVML", "value": str(host.nvml)},
        ],
        "volumes": [{"name": each.name, "hostPath": {"path": str(each)}} for each in (host.root, meeting)],
        "volumeMounts": [{"name": each.name, "mountPath": str(each)} for each in (host.root, meeting)],
    }
    file = harrier.write("values.json", json.dumps(values), scratch)
    cluster.run("helm", "lint", "--strict", ROOT / "packaging/chart", "--values", file)
    cluster.run("helm", "install", "ci", ROOT / "packaging/chart", "--values", file)
    cluster.run("kubectl", "rollout", "status", "daemonset/ci", "--timeout=100s")

    script = f"""echo "on ${{RUNNER_NAME%-*}} with $HARRIER_DEVICE_IDS ${{CUDA_VISIBLE_DEVICES-0,1}}"
        cat /run/harrier-secret/token || touch /var/lib/harrier/.env || echo refused-$((6 * 7))
        until [ -e {meeting}/go ]; do sleep 0.2; done"""
    run = harrier.start("run", harrier.job_workflow(script, "gpu-runner"), *hub.run_flags)
    run.wait_for_output("refused-42")
    assert f"\non node-1-gpu-1 with {uuid_of(1)},{uuid_of(3)} 0,1\n" in run.output()

    # A pod that must go first finishes its job.
    cluster.run("helm", "uninstall", "ci")
    pod = cluster.run("kubectl", "get", "pods", "-o", "name").strip()
    wait_for(lambda: "drained" in cluster.run("kubectl", "exec", pod, "--", "harrier", "status"), "the drain")
    (meeting / "go").touch()
    assert run.wait() == 0
    wait_for(lambda: not cluster.run("kubectl", "get", "pods", "-o", "name"), "the pod's end")


def start_pod(cluster, name, secret, command=("/home/runner/run.sh",)):
    """As actions-runner-controller makes one for a server with a private CA."""
    variables = {
        "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT": "actions-runner-controller/0.13.0",
        "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE": "1",
        "NODE_EXTRA_CA_CERTS": "/usr/local/share/ca-certificates/ca.crt",
        "RUNNER_UPDATE_CA_CERTS": "1",
    }
    cluster.create("Secret", name, stringData={f"ACTIONS_RUNNER_INPUT_{key}": value for key, value in secret.items()})
    runner = {
        "name": "runner",
        "image": cluster.image,
        "command": command,
        "env": [{"name": key, "value": value} for key, value in variables.items()],
        "envFrom": [{"secretRef": {"name": name}}],
        "volumeMounts": [{"name": "ca", "mountPath": "/usr/local/share/ca-certificates/ca.crt", "subPath": "ca.crt"}],
    }
    volumes = [{"name": "ca", "configMap": {"name": "ca"}}]
    cluster.create("Pod", name, spec={"restartPolicy": "Never", "containers": [runner], "volumes": volumes})


def jit_secret(hub, name):
    request = {"name": name, "runner_group_id": 1, "labels": ["arc"]}
    answer = Wire(hub).call("POST", "/api/v3/orgs/acme/actions/runners/generate-jitconfig", request, hub.token)
    return {"JITCONFIG": answer.json["encoded_jit_config"]}


def test_pods_that_are_started_as_arc_starts_them(cluster, harrier, scratch):
    harrier.write("acme/node/action.yml", "runs: {using: node24, main: main.js}", scratch / "actions")
    harrier.write("acme/node/main.js", "console.log('node says', 6 * 7)", scratch / "actions")
    hub = harrier.start_hub("--actions", scratch / "actions", listen=f"{ADDRESS}:0")
    cluster.create("ConfigMap", "ca", data={"ca.crt": hub.ca_file.read_text()})
    steps = [{"run": 'echo "$(id -un) [$(env | grep INPUT_)] $(sudo id -un)"'}, {"uses": "acme/node@v1"}]

    start_pod(cluster, "jit", jit_secret(hub, "jit"))
    run = harrier.submit(hub, "", "arc", steps=steps)
    assert run.wait() == 0 and "\nrunner [] root\n" in run.output() and "\nnode says 42\n" in run.output()
    assert cluster.exit_code_of("jit") == 0

    registration = {"URL": f"{hub.url}/acme", "PAT": hub.token}
    script = """sudo update-ca-certificates
        ./config.sh --unattended --name gone --work /tmp/work; ./config.sh remove
        ./config.sh --unattended --ephemeral --name "a b" --labels configured; test -f .runner; exec ./run.sh"""
    start_pod(cluster, "configured", registration, ["bash", "-ec", script])
    run = harrier.submit(hub, 'echo "on $RUNNER_NAME"', "configured")
    assert run.wait() == 0 and "\non a b\n" in run.output()
    assert cluster.exit_code_of("configured") == 0 and hub.runners() == []

    hub.process.stop()
    hub = harrier.start_hub("--minimum-runner-version", "9.0.0", listen=f"{ADDRESS}:0")
    start_pod(cluster, "outdated", jit_secret(hub, "outdated"))
    assert cluster.exit_code_of("outdated") == 7
