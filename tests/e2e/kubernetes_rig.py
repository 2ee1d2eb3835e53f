"""A real Kubernetes of one node, in namespaces of its own. It needs the fixture `private_network`."""

import json
import os
import subprocess
import tarfile

import docker_images
from support import CACHE, PATIENCE, Background, remove_cgroups, wait_for

PROGRAMS = CACHE / "kubernetes/bin"
# The node's, on the bridge that its pods share.
ADDRESS = "10.88.0.1"

# The kubelet wants these settings, and must not change the machine's.
CLUSTER = f"""
for place in /run /var/lib /var/log; do mount -t tmpfs none $place; done
mount -t cgroup2 none /sys/fs/cgroup
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \\
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  echo ${{setting#*=}} > /run/${{setting##*/}}; mount --bind /run/${{setting##*/}} /proc/sys/${{setting%=*}}
done
mount --make-rshared /
openssl genrsa -out accounts.key 2048
containerd --config containerd.toml > containerd.log 2>&1 &
etcd --data-dir /var/lib/etcd > etcd.log 2>&1 &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \\
  --endpoint-reconciler-type=none --kubelet-preferred-address-types=InternalIP --cert-dir=certificates \\
  --token-auth-file=tokens --service-account-issuer=https://localhost --service-account-key-file=accounts.key \\
  --service-account-signing-key-file=accounts.key --service-cluster-ip-range=10.96.0.0/24 > apiserver.log 2>&1 &
for image in "$@"; do ctr -n k8s.io images import "$image"; done
until kubectl get --raw /readyz; do sleep 0.5; done
kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 > scheduler.log 2>&1 &
kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 > controller.log 2>&1 &
kubelet --config=kubelet.json --kubeconfig=kubeconfig --node-ip={ADDRESS} --hostname-override=node-1 \\
  > kubelet.log 2>&1 &
wait
"""
CONTAINERD = """
version = 2
root = "{0}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:1"
disable_cgroup = true
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{0}/cni"}}
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": ADDRESS,
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "protectKernelDefaults": True,
    "oomScoreAdj": 0,
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "imageGCHighThresholdPercent": 100,
    "resolvConf": "",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
}
NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "bridge",
    "bridge": "pods",
    "ipam": {"type": "host-local", "subnet": "10.88.0.0/24", "gateway": ADDRESS},
}


def write_pause_image(folder):
    layer, digest = docker_images.busybox_layer()
    config = {"architecture": docker_images.ARCHITECTURE, "os": "linux", "config": {"Cmd": ["/bin/sleep", "99999"]}}
    files = {
        "layer": layer,
        "config": json.dumps({**config, "rootfs": {"type": "layers", "diff_ids": [digest]}}).encode(),
        "manifest.json": json.dumps([{"Config": "config", "RepoTags": ["pause:1"], "Layers": ["layer"]}]).encode(),
    }
    with tarfile.open(folder / "pause.tar", "w") as archive:
        for name, content in files.items():
            (folder / name).write_bytes(content)
            archive.add(folder / name, name)


class Cluster:
    def __init__(self, folder, image):
        self.folder = folder
        (folder / "cni").mkdir(parents=True)
        token = os.urandom(16).hex()
        access = {
            "clusters": [
                {"name": "a", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}}
            ],
            "users": [{"name": "a", "user": {"token": token}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        }
        for name, text in {
            "tokens": f"{token},admin,1,system:masters\n",
            "kubeconfig": json.dumps(access),
            "kubelet.json": json.dumps(KUBELET),
            "cni/pods.conf": json.dumps(NETWORK),
            "containerd.toml": CONTAINERD.format(folder),
        }.items():
            (folder / name).write_text(text)
        write_pause_image(folder)
        bridge = f"ip link add pods type bridge; ip addr add {ADDRESS}/24 dev pods; ip link set pods up"
        subprocess.run(["sh", "-ec", bridge], check=True)
        self.cgroup = f"harrier-kubernetes-{os.getpid()}"
        tree = "/sys/fs/cgroup/unified" if os.path.isdir("/sys/fs/cgroup/unified") else "/sys/fs/cgroup"
        path = f"{PROGRAMS}:/usr/sbin:/usr/bin:/sbin:/bin"
        self.environment = {"PATH": path, "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
        enter = 'mkdir "$0"; echo $$ > "$0/cgroup.procs"; exec unshare -Cmipf --mount-proc --kill-child "$@"'
        self.processes = Background(
            ["setpriv", "--pdeathsig", "KILL", "sh", "-ec", enter, f"{tree}/{self.cgroup}"]
            + ["sh", "-ec", CLUSTER, "sh", "pause.tar", image],
            folder / "cluster.log",
            cwd=folder,
            env=self.environment,
        )

    def wait_until_ready(self):
        wait_for(lambda: " Ready " in self.run("kubectl", "get", "nodes", check=False), "the node")
        wait_for(lambda: "default" in self.run("kubectl", "get", "serviceaccounts"), "the service account")

    def run(self, *command, text=None, check=True):
        options = {"env": self.environment, "capture_output": True, "text": True, "timeout": PATIENCE}
        done = subprocess.run([str(word) for word in command], input=text, **options)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout

    def create(self, kind, name, **fields):
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}
        self.run("kubectl", "create", "-f", "-", text=json.dumps(manifest))

    def exit_code_of(self, pod):
        path = "jsonpath={.status.containerStatuses[0].state.terminated.exitCode}"
        code = wait_for(lambda: self.run("kubectl", "get", "pod", pod, "-o", path), f"the end of {pod}")
        print(self.run("kubectl", "logs", pod))
        return int(code)

    def stop(self):
        print(self.run("kubectl", "get", "events", check=False)[-3000:])
        print(self.run("kubectl", "logs", "-l", "app.kubernetes.io/name=harrier", check=False))
        self.processes.process.kill()
        self.processes.wait()
        for log in "cluster.log", "kubelet.log":
            print(f"--- {log}\n{(self.folder / log).read_text()[-1500:] if (self.folder / log).exists() else ''}")
        wait_for(lambda: remove_cgroups(self.cgroup) or not list(self.trees()), "the cluster's end")

    def trees(self):
        return (top for top in ("/sys/fs/cgroup", "/sys/fs/cgroup/unified") if os.path.exists(f"{top}/{self.cgroup}"))
