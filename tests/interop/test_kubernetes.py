"""The shipped manifests and image on a real cluster, in a guest: `make k8stest`."""

import json
import os
import subprocess

import cluster
import collector
import harness
import nodes
from nodes import image

SHOP_IMAGE = "localhost/shop:1"


def java_deployment():
    mounts = {f"v{i}": mount for i, mount in enumerate(nodes.JAVA_MOUNTS.items())}
    container = {
        "name": "app",
        "image": SHOP_IMAGE,
        "env": [dict(zip(("name", "value"), x.split("="), strict=True)) for x in nodes.JAVA_ENV],
        "resources": {"requests": {"cpu": "50m"}},
        "securityContext": {"runAsUser": 1000},
        "volumeMounts": [{"name": name, "mountPath": to} for name, (to, _) in mounts.items()],
    }
    pod = {
        "containers": [container],
        "volumes": [
            {"name": key, "hostPath": {"path": str(of)}} for key, (_, of) in mounts.items()
        ],
        "automountServiceAccountToken": False,
        # The node has no pod network, and is therefore tainted as not ready.
        "hostNetwork": True,
        "tolerations": [{"operator": "Exists"}],
    }
    annotations = {"resource.opentelemetry.io/service.name": "till"}
    template = {"metadata": {"labels": {"app": "shop"}, "annotations": annotations}, "spec": pod}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "shop", "namespace": "retail"},
        "spec": {"selector": {"matchLabels": {"app": "shop"}}, "template": template},
    }


def write_manifests(folder):
    """The overlay of an operator who names a back end, with a Java service beside the agent."""
    labels = {"pod-security.kubernetes.io/enforce": "privileged"}
    retail = {"apiVersion": "v1", "kind": "Namespace"}
    retail["metadata"] = {"name": "retail", "labels": labels}
    argument = "/spec/template/spec/containers/0/args/2"
    value = f"--otlp=http://127.0.0.1:{cluster.PORT}"
    patch = [{"op": "replace", "path": argument, "value": value}]
    shipped = os.path.relpath(harness.ROOT / "tools/deploy/kubernetes", folder)
    overlay = {
        "resources": [shipped, "retail.json", "shop.json"],
        "patches": [{"target": {"kind": "DaemonSet"}, "patch": json.dumps(patch)}],
    }
    (folder / "retail.json").write_text(json.dumps(retail))
    (folder / "shop.json").write_text(json.dumps(java_deployment()))
    (folder / "kustomization.yaml").write_text(json.dumps(overlay))


def run_cluster(folder):
    programs = harness.matrix("kubernetes-1.34") / "bin"
    write_manifests(folder)
    pause = {"/pause": harness.workload("agent/pause").read_bytes()}
    (folder / "pause.tar").write_bytes(image.build(cluster.PAUSE_IMAGE, pause, ["/pause"]))
    (folder / "shop.tar").write_bytes(image.build(SHOP_IMAGE, {"/tmp/empty": b""}, nodes.JAVA))
    keys = "openssl req -x509 -nodes -subj /CN=api -newkey rsa:2048"
    keys += " -addext subjectAltName=IP:127.0.0.1 -out api.crt -keyout api.key"
    subprocess.run(keys.split(), cwd=folder, check=True, capture_output=True)
    guest = [harness.ROOT / "vmtests/guest.py", "--memory=4G", "--share", folder]
    guest += [f"--timeout={cluster.PATIENCE + 600}"]
    script = ["env", f"PYTHONPATH={harness.ROOT}/tests/live", "/usr/bin/python3", cluster.__file__]
    subprocess.run([*guest, "--", *script, programs, folder], check=True)


def test_the_daemon_set_finds_a_java_pod_with_its_labels(tmp_path):
    run_cluster(tmp_path)
    listed = json.loads((tmp_path / "pods.json").read_text())
    pods = {pod["metadata"]["namespace"]: pod for pod in listed}
    assert pods["unspool"]["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet"
    (agent,) = pods["unspool"]["status"]["containerStatuses"]
    assert agent["ready"] and not agent["restartCount"]

    accepted = json.loads((tmp_path / "accepted.json").read_text())
    in_java = [each for each in accepted if "Shop.price" in each["stack"]]
    assert harness.figure("samples in Shop.price", collector.total(in_java)) >= cluster.ENOUGH
    labels = {
        "k8s.node.name": cluster.NODE,
        "k8s.namespace.name": "retail",
        "k8s.pod.name": pods["retail"]["metadata"]["name"],
        "k8s.container.name": "app",
        "container.image.name": SHOP_IMAGE,
        "service.name": "till",
    }
    for each in in_java:
        assert harness.matches(each["stack"], [..., "JavaMain", *nodes.SHOP, ...]), each
        assert each["attributes"].items() >= labels.items()
    by_kubelet = [each for each in accepted if each["attributes"]["service.name"] == "kubelet"]
    assert by_kubelet and not any("k8s.pod.name" in each["attributes"] for each in by_kubelet)
    assert any(harness.SYSCALL_FRAME in each["stack"] for each in accepted), (
        "kernel frames have names"
    )
    executables = {each["attributes"]["process.executable.name"] for each in accepted}
    assert executables & {"kube-controller-manager", "containerd-shim-runc-v2"}
