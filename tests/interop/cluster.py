"""Runs in the guest of test_kubernetes.py: applies the manifests to a cluster of one node.

    cluster.py PROGRAMS FOLDER

FOLDER has the images, keys and manifests, and gets the logs, the pods and the samples.
"""

import contextlib
import json
import shutil
import ssl
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import collector
import harness

NODE = "worker"
PORT = 4318
PAUSE_IMAGE = "localhost/pause:1"
ENOUGH = 50  # samples of the Java pod
PATIENCE = 3600  # seconds, under emulation on a busy host
RESTART_LIMIT = 5
API = "https://127.0.0.1:6443"
TOKEN = "token-of-the-test"

SET_UP = """
    mount --make-rshared /
    for folder in /var/lib/containerd /var/lib/kubelet /var/lib/unspool /var/log; do
        mkdir -p $folder && mount -t tmpfs scratch $folder
    done
    # Under emulation Kubernetes and the Java pod each take all the time that they get. This is
    # about the weight of the pods, so neither starves.
    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/system.slice
    echo 50 >/sys/fs/cgroup/system.slice/cpu.weight
    echo 127.0.0.1 localhost >/etc/hosts
    echo 0123456789abcdef0123456789abcdef >/etc/machine-id
"""
CONTAINERD = f"""
    version = 2
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "{PAUSE_IMAGE}"
    disable_apparmor = true
    stream_server_address = "127.0.0.1"
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "enableServer": False,
    "healthzPort": 0,
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "runtimeRequestTimeout": "15m",
    "cgroupDriver": "cgroupfs",
    "failSwapOn": False,
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "10Mi"},
    "imageGCHighThresholdPercent": 100,
}
# As on a hardened cluster, only a namespace's own label admits a pod with hostPID.
POD_SECURITY = {
    "apiVersion": "pod-security.admission.config.k8s.io/v1",
    "kind": "PodSecurityConfiguration",
    "defaults": {"enforce": "restricted"},
}
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [{"name": "PodSecurity", "configuration": POD_SECURITY}],
}
KUBECONFIG = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [{"name": "test", "cluster": {"server": API, "certificate-authority": "api.crt"}}],
    "users": [{"name": "test", "user": {"token": TOKEN}}],
    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    "current-context": "test",
}
CLIENT = "--kubeconfig=/run/kubeconfig"
SERVICES = {
    "etcd": "--data-dir=/run/etcd --listen-client-urls=http://127.0.0.1:2379 --log-level=error "
    "--advertise-client-urls=http://127.0.0.1:2379 --listen-peer-urls=http://127.0.0.1:2380",
    "kube-apiserver": "--etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 "
    "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none "
    "--service-cluster-ip-range=10.0.0.0/24 --token-auth-file=/run/tokens "
    "--tls-cert-file=/run/api.crt --tls-private-key-file=/run/api.key "
    f"--service-account-issuer={API} --service-account-key-file=/run/api.key "
    "--service-account-signing-key-file=/run/api.key "
    "--admission-control-config-file=/run/admission "
    "--enable-priority-and-fairness=false --watch-cache=false --request-timeout=10m "
    "--etcd-healthcheck-timeout=1m --etcd-readycheck-timeout=1m",
    "kube-controller-manager": f"{CLIENT} --leader-elect=false --secure-port=0 "
    "--controllers=daemonset,deployment,replicaset,serviceaccount",
    "kube-scheduler": f"{CLIENT} --leader-elect=false --secure-port=0",
    "kubelet": f"{CLIENT} --config=/run/kubelet --hostname-override={NODE} --node-ip=127.0.0.1",
    "containerd": "--config=/run/containerd.toml",
}


def say(text: str) -> None:
    print(f"{time.monotonic():5.0f} s: {text}", flush=True)


class Cluster:
    def __init__(self, stack: contextlib.ExitStack, programs: Path, folder: Path) -> None:
        self.stack, self.programs, self.folder = stack, programs, folder
        self.services: dict[str, harness.Process] = {}
        self.restarts = 0
        self.deadline = time.monotonic() + PATIENCE
        self.tls = ssl.create_default_context(cafile=folder / "api.crt")

    def start(self, name: str) -> None:
        say(f"starting {name}")
        cgroup = Path(f"/sys/fs/cgroup/system.slice/{name}.service")
        cgroup.mkdir(exist_ok=True)
        log = self.stack.enter_context((self.folder / f"{name}.log").open("a"))
        program = shutil.which(name, path=self.programs) or name
        command = [program, *SERVICES[name].split()]
        self.services[name] = harness.Process(command, stdout=log, stderr=log)
        self.stack.enter_context(self.services[name])
        (cgroup / "cgroup.procs").write_text(str(self.services[name].pid))

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Starts a service again, as systemd would, if emulation made it miss a deadline."""
        while not condition():
            assert time.monotonic() < self.deadline, f"gave up waiting until {what}"
            for name, service in list(self.services.items()):
                if service.popen.poll() is not None:
                    self.restarts += 1
                    assert self.restarts <= RESTART_LIMIT, f"see {self.folder}/{name}.log"
                    self.start(name)
            time.sleep(10)  # asking more often would take the guest's only CPU
        say(what)

    def get(self, path: str) -> bytes:
        """Empty while the API server has no answer."""
        request = urllib.request.Request(API + path, headers={"Authorization": f"Bearer {TOKEN}"})
        try:
            with urllib.request.urlopen(request, context=self.tls, timeout=120) as response:
                return bytes(response.read())
        except OSError:
            return b""

    def apply(self) -> bool:
        command = [self.programs / "kubectl", CLIENT, "apply", "-k", self.folder]
        return not subprocess.run(command).returncode

    def pods(self) -> list[Any]:
        return list(json.loads(self.get("/api/v1/pods") or "{}").get("items", []))


def write_configuration(folder: Path) -> None:
    subprocess.run(["sh", "-ec", SET_UP], check=True)
    for name in "api.crt", "api.key":
        shutil.copy(folder / name, "/run")
    Path("/run/containerd.toml").write_text(CONTAINERD)
    Path("/run/tokens").write_text(f"{TOKEN},admin,admin,system:masters\n")
    for name, content in ("kubelet", KUBELET), ("admission", ADMISSION), ("kubeconfig", KUBECONFIG):
        Path("/run", name).write_text(json.dumps(content))


def start_node(cluster: Cluster) -> None:
    cluster.start("containerd")
    log = cluster.folder / "containerd.log"
    cluster.wait_until(lambda: "booted" in log.read_text(), "containerd has booted")
    for archive in *cluster.folder.glob("*.tar"), harness.BUILD / "unspool-image.tar":
        subprocess.run(["ctr", "-n", "k8s.io", "images", "import", archive], check=True)
    cluster.start("kubelet")


def has_result(cluster: Cluster, receiver: harness.Process) -> bool:
    """Saves all that the test judges. True once the pods have run for long enough, or failed."""
    accepted, pods, folder = collector.samples(receiver), cluster.pods(), cluster.folder
    (folder / "accepted.json").write_text(json.dumps(accepted))
    (folder / "pods.json").write_text(json.dumps(pods))
    for log in Path("/var/log/pods").glob("unspool_*/agent/*.log"):
        shutil.copy(log, folder / f"agent-{log.name}")
    containers = [each for pod in pods for each in pod["status"].get("containerStatuses", [])]
    ready = sum(each["ready"] for each in containers)
    in_java = collector.total([each for each in accepted if "Shop.price" in each["stack"]])
    say(f"{ready} of {len(pods)} pods are ready; {in_java} samples of the Java pod have arrived")
    if in_java >= ENOUGH:  # only the pods' status is still to come
        Path("/sys/fs/cgroup/system.slice/cpu.weight").write_text("500")
    return any(each["restartCount"] for each in containers) or (ready == 2 and in_java >= ENOUGH)


def main() -> None:
    programs, folder = map(Path, sys.argv[1:])
    assert harness.IN_GUEST, "this takes over the machine that it runs on"
    write_configuration(folder)
    with contextlib.ExitStack() as stack:
        cluster = Cluster(stack, programs, folder)
        receiver = stack.enter_context(collector.running(PORT))
        cluster.start("etcd")
        cluster.start("kube-apiserver")
        cluster.wait_until(lambda: cluster.get("/readyz"), "the API server is ready")
        cluster.wait_until(cluster.apply, "the manifests are applied")
        cluster.start("kube-controller-manager")
        cluster.start("kube-scheduler")
        start_node(cluster)
        cluster.wait_until(lambda: has_result(cluster, receiver), "the pods have run")
        for log in sorted(folder.glob("agent-*.log")):
            print(log.read_text(), flush=True)


if __name__ == "__main__":
    main()
