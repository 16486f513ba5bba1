"""Runs in the guest of test_kubernetes.py: containerd and a kubelet with static pods.

    kubelet.py PROGRAMS FOLDER

FOLDER has the images and pods, and gets the logs and the samples that were pushed.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import backends
import collector
import harness

NODE = "worker"
PORT = 4318
PAUSE_IMAGE = "localhost/pause:1"
ENOUGH = 50  # samples of the Java pod
PATIENCE = 2400  # seconds, under emulation on a busy host

SET_UP = """
    mount --make-rshared /
    for folder in /var/lib/containerd /var/lib/kubelet /var/lib/unspool /var/log; do
        mkdir -p $folder && mount -t tmpfs scratch $folder
    done
    # Under emulation the kubelet takes all the time that it gets, and would starve the pods.
    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/system.slice && cd /sys/fs/cgroup/system.slice
    mkdir kubelet.service containerd.service
    echo 10 >cpu.weight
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


def say(text: str) -> None:
    print(f"{time.monotonic():5.0f} s: {text}", flush=True)


def start(stack: contextlib.ExitStack, folder: Path, command: Sequence[harness.Word]) -> None:
    name = Path(str(command[0])).name
    log = stack.enter_context((folder / f"{name}.log").open("w"))
    service = stack.enter_context(harness.Process(command, stdout=log, stderr=log))
    Path(f"/sys/fs/cgroup/system.slice/{name}.service/cgroup.procs").write_text(str(service.pid))


def agent_logs() -> list[Path]:
    """One for each time that the agent's container was started."""
    return sorted(Path("/var/log/pods").glob("unspool_*/agent/*.log"))


def wait_for_java(receiver: harness.Process, folder: Path) -> None:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline and all(log.name == "0.log" for log in agent_logs()):
        time.sleep(30)
        accepted = collector.samples(receiver)
        (folder / "accepted.json").write_text(json.dumps(accepted))
        shutil.copytree(
            "/var/log", folder / "log", dirs_exist_ok=True, ignore_dangling_symlinks=True
        )
        in_java = collector.total([each for each in accepted if "Shop.price" in each["stack"]])
        say(f"{collector.total(accepted)} samples have arrived, {in_java} of the Java pod")
        with contextlib.suppress(OSError):
            (folder / "metrics").write_bytes(backends.get("http://127.0.0.1:7071/metrics"))
        if in_java >= ENOUGH:
            return


def main() -> None:
    programs, folder = map(Path, sys.argv[1:])
    assert harness.IN_GUEST, "this takes over the machine that it runs on"
    subprocess.run(["sh", "-ec", SET_UP], check=True)
    Path("/run/containerd.toml").write_text(CONTAINERD)
    Path("/run/kubelet.json").write_text(json.dumps(KUBELET | {"staticPodPath": "/run/pods"}))
    shutil.copytree(folder / "pods", "/run/pods")
    with contextlib.ExitStack() as stack:
        receiver = stack.enter_context(collector.running(PORT))
        start(stack, folder, ["containerd", "--config=/run/containerd.toml"])
        harness.wait_until(
            lambda: "booted" in (folder / "containerd.log").read_text(), "containerd"
        )
        for archive in *folder.glob("*.tar"), harness.BUILD / "unspool-image.tar":
            subprocess.run(["ctr", "-n", "k8s.io", "images", "import", archive], check=True)
        say("starting the kubelet")
        options = ["--config=/run/kubelet.json", f"--hostname-override={NODE}"]
        start(stack, folder, [programs / "kubelet", *options, "--node-ip=127.0.0.1"])
        wait_for_java(receiver, folder)
        for log in agent_logs():
            print(log.read_text(), flush=True)
        (folder / "restarts").write_text(str(sum(log.name != "0.log" for log in agent_logs())))


if __name__ == "__main__":
    main()
