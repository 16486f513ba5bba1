"""The shipped manifest and image on a real kubelet, in a guest: `make k8stest`."""

import json
import os
import subprocess

import collector
import harness
import kubelet
import nodes
import yaml
from nodes import image

SHOP_IMAGE = "localhost/shop:1"


def agent_pod(folder, kubectl):
    """The DaemonSet's pod, as kustomize renders it for an operator who names a back end."""
    argument = "/spec/template/spec/containers/0/args/2"
    patch = [
        {"op": "replace", "path": argument, "value": f"--otlp=http://127.0.0.1:{kubelet.PORT}"}
    ]
    overlay = {
        "resources": [os.path.relpath(harness.ROOT / "tools/deploy/kubernetes", folder)],
        "patches": [{"target": {"kind": "DaemonSet"}, "patch": json.dumps(patch)}],
    }
    (folder / "kustomization.yaml").write_text(json.dumps(overlay))
    rendered = subprocess.run([kubectl, "kustomize", folder], check=True, stdout=subprocess.PIPE)
    (daemons,) = (x for x in yaml.safe_load_all(rendered.stdout) if x["kind"] == "DaemonSet")
    return {"metadata": daemons["metadata"], "spec": daemons["spec"]["template"]["spec"]}


def java_pod():
    mounts = {f"v{i}": mount for i, mount in enumerate(nodes.JAVA_MOUNTS.items())}
    container = {
        "name": "app",
        "image": SHOP_IMAGE,
        "env": [dict(zip(("name", "value"), x.split("="), strict=True)) for x in nodes.JAVA_ENV],
        "resources": {"requests": {"cpu": "50m"}},
        "securityContext": {"runAsUser": 1000},
        "volumeMounts": [{"name": name, "mountPath": to} for name, (to, _) in mounts.items()],
    }
    volumes = [{"name": name, "hostPath": {"path": str(of)}} for name, (_, of) in mounts.items()]
    return {
        "metadata": {"name": "shop", "namespace": "retail"},
        "spec": {"hostNetwork": True, "containers": [container], "volumes": volumes},
    }


def test_the_daemon_set_finds_a_java_pod_with_its_labels(tmp_path):
    programs = harness.matrix("kubernetes-1.34") / "bin"
    (tmp_path / "pods").mkdir()
    for pod in agent_pod(tmp_path, programs / "kubectl"), java_pod():
        file = tmp_path / f"pods/{pod['metadata']['name']}.json"
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", **pod}))
    pause = {"/pause": harness.workload("agent/pause").read_bytes()}
    (tmp_path / "pause.tar").write_bytes(image.build(kubelet.PAUSE_IMAGE, pause, ["/pause"]))
    (tmp_path / "shop.tar").write_bytes(image.build(SHOP_IMAGE, {"/tmp/empty": b""}, nodes.JAVA))
    guest = [
        harness.ROOT / "vmtests/guest.py",
        "--memory=3G",
        "--timeout=3000",
        "--share",
        tmp_path,
    ]
    script = ["env", f"PYTHONPATH={harness.ROOT}/tests/live", "/usr/bin/python3", kubelet.__file__]
    subprocess.run([*guest, "--", *script, programs, tmp_path], check=True)

    accepted = json.loads((tmp_path / "accepted.json").read_text())
    in_java = [each for each in accepted if "Shop.price" in each["stack"]]
    assert harness.figure("samples in Shop.price", collector.total(in_java)) >= kubelet.ENOUGH
    labels = {
        "k8s.node.name": kubelet.NODE,
        "k8s.namespace.name": "retail",
        "k8s.pod.name": f"shop-{kubelet.NODE}",
        "k8s.container.name": "app",
        "container.image.name": SHOP_IMAGE,
    }
    for each in in_java:
        assert harness.matches(each["stack"], [..., "JavaMain", *nodes.SHOP, ...]), each
        assert each["attributes"].items() >= labels.items()
    by_kubelet = [each for each in accepted if each["attributes"]["service.name"] == "kubelet"]
    assert by_kubelet and not any("k8s.pod.name" in each["attributes"] for each in by_kubelet)
    assert any("do_syscall_64" in each["stack"] for each in accepted), "kernel frames have names"
    assert (tmp_path / "restarts").read_text() == "0"
