"""Containers as targets: real ones under runc and containerd, and other runtimes' layouts."""

import json
import os
import re
import secrets
import shutil
import signal
from pathlib import Path

import backends
import chains
import grpc
import harness
import nodes
import pytest
from nodes import JAVA, JAVA_MOUNTS, SHOP, Node, labels_of, recording

CHAIN = [*chains.MAIN, "chain", "middle", "inner", "spin"]
SPINNING = ["chain", "middle", "inner", "spin"]
IN_ANY_LIBC = [["_start", ..., "main", *SPINNING], [*chains.MUSL_MAIN, *SPINNING]]
FOR_EVER = ["chain", 600_000]
TASKS = "/run/containerd/io.containerd.runtime.v2.task"
STORAGE = "containers/storage/overlay-containers"


@pytest.fixture
def node():
    with Node() as new:
        yield new


def busy(node, cgroup):
    return node.start_in(cgroup, [harness.workload("native/shapes"), *FOR_EVER])


def record_container(node, name, process, samples=500):
    (pid,) = nodes.processes_named(process, node)
    with recording(node, "--container", name) as result:
        result.wait_for_samples(pid, samples)
    return result


def add_containerd_pod(node, namespace, pod, name, parent="kubepods/burstable/pod1", sandbox=""):
    """Returns the container's cgroup."""
    id = secrets.token_hex(32)
    names = {"sandbox-namespace": namespace, "sandbox-name": pod, "container-name": name}
    names["sandbox-id"] = sandbox
    annotations = {f"io.kubernetes.cri.{key}": value for key, value in names.items()}
    annotations["io.kubernetes.cri.image-name"] = f"example/{name}:1"
    node.write(f"{TASKS}/k8s.io/{id}/config.json", {"annotations": annotations})
    return f"{parent}/{id}"


def lay_out_runtimes(node):
    """The labels that each cgroup's processes should get, after the node's name."""
    a, b, c, d, e, f, g = (secrets.token_hex(32) for _ in range(7))
    pod = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12_34.slice"
    kubelet = {"io.kubernetes.pod.namespace": "data", "io.kubernetes.pod.name": "db-0"}
    kubelet["io.kubernetes.container.name"] = "main"
    crio = {**kubelet, "io.kubernetes.cri-o.ImageName": "example/db:2"}
    node.write(f"/run/{STORAGE}/{a}/userdata/config.json", {"annotations": crio})
    docker = {"Image": "nginx:1", "Labels": {"com.docker.compose.service": "front"}}
    for id, name in (b, "/shop-front-1"), (c, "/other"):
        state = {"ID": id, "Name": name, "Config": docker}
        node.write(f"/var/lib/docker/containers/{id}/config.v2.json", state)
        docker = {"Image": "app", "Env": ["OTEL_SERVICE_NAME=named"], "Labels": None}
    podman = {"id": d, "names": ["toolbox"], "metadata": json.dumps({"image-name": "fedora:40"})}
    node.write(f"/var/lib/{STORAGE}/containers.json", [podman])
    node.write(f"/var/log/containers/cron-29012345-x2x9z_jobs_my-task-{e}.log", "")
    node.write(f"{TASKS}/k8s.io/{f}/config.json", '{"annotations": {"io.kuberne')
    web = add_containerd_pod(node, "shop", "web-7d4b9c8f6d-x2x9z", "app")
    dns = add_containerd_pod(node, "system", "dns-8kq2w", "dns").rpartition("/")[2]
    return {
        f"{web}/own/{b}": ("shop", "web-7d4b9c8f6d-x2x9z", "app", "example/app:1", "web"),
        f"{pod}/cri-containerd-{dns}.scope": ("system", "dns-8kq2w", "dns", "example/dns:1", "dns"),
        f"{pod}/crio-{a}.scope/container": ("data", "db-0", "main", "example/db:2", "db"),
        f"system.slice/docker-{b}.scope": ("", "", "shop-front-1", "nginx:1", "front"),
        f"docker/{c}": ("", "", "other", "app", "named"),
        f"machine.slice/libpod-{d}.scope": ("", "", "toolbox", "fedora:40", "toolbox"),
        f"kubepods/pod5/crio-{e}": ("jobs", "cron-29012345-x2x9z", "my-task", "", "cron"),
        f"kubepods/pod6/{f}": ("", "", f[:12], "", f[:12]),
        f"machine.slice/libpod-conmon-{g}.scope": ("", "", "", "", ""),
        "system.slice/sshd.service": ("", "", "", "", "sshd"),
    }


@pytest.mark.parametrize("controller", [pytest.param("", marks=pytest.mark.vm), "pids"])
def test_every_runtime_and_cgroup_driver_gives_its_labels(controller):
    with Node(controller) as node:
        expected = lay_out_runtimes(node)
        with recording(node, "--cgroup", node.cgroup) as result:
            for cgroup in expected:
                process = busy(node, cgroup)
                harness.wait_for_cpu(process.pid, 40 / harness.HZ)
                process.popen.send_signal(signal.SIGSTOP)
    assert labels_of(result) == {("node-1", *labels) for labels in expected.values()}


def test_a_v1_controller_is_found_though_the_kernel_lists_only_some(tmp_path):
    """A kernel leaves out of /proc/cgroups the controllers that it has only for v2."""
    (tmp_path / "cgroups").write_text("#subsys_name\thierarchy\npids\t1\n")
    shorten = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /proc/cgroups && exec "$@"']
    with Node("pids") as node:
        process = busy(node, "work")
        record = [harness.UNSPOOL, "record", "--cgroup", node.cgroup, "-o", tmp_path / "data"]
        with harness.Process([*shorten, tmp_path / "cgroups", *record], env=node.env) as recorder:
            recorder.wait_until(lambda: harness.is_sampling(recorder.pid), "sampling began")
            harness.wait_for_cpu(process.pid, 0.2)
            assert recorder.stop() == 0
    assert harness.Recording(tmp_path / "data").profile.containing("spin").samples


def add_sandbox(channel, annotations):
    """Stores a pod's sandbox in containerd as its CRI plugin does, and returns the id."""
    id, message = secrets.token_hex(32), backends.message
    stored = json.dumps({"Version": "v1", "Metadata": {"Config": {"annotations": annotations}}})
    extension = [
        (1, "io.cri-containerd.sandbox.metadata"),
        (2, message([(1, "type"), (2, stored)])),
    ]
    runtime, spec = message([(1, "runc")]), message([(1, "type"), (2, "{}")])
    container = message([(1, id), (4, runtime), (5, spec), (10, message(extension))])
    create = channel.unary_unary("/containerd.services.containers.v1.Containers/Create")
    create(message([(1, container)]), metadata=[("containerd-namespace", "k8s.io")])
    return id


def test_a_pods_annotation_is_read_from_containerds_database(node):
    key = "resource.opentelemetry.io/service.name"
    _, socket = node.start_containerd()
    with grpc.insecure_channel(f"unix:{socket}", [("grpc.enable_http_proxy", 0)]) as channel:
        sandboxes = {
            "till": add_sandbox(channel, {key: "till"}),
            "large": add_sandbox(channel, {key: "large", "other": "x" * 50_000}),
            "web": add_sandbox(channel, {"other": "value"}),
        }
        for number in range(60):  # enough for a tree of several levels
            add_sandbox(channel, {key: f"other-{number}"})
    with recording(node, "--cgroup", node.cgroup) as result:
        for name, id in sandboxes.items():
            process = busy(node, add_containerd_pod(node, "shop", "web-0", name, sandbox=id))
            harness.wait_for_cpu(process.pid, 40 / harness.HZ)
            process.popen.send_signal(signal.SIGSTOP)
    assert {(x[3], x[5]) for x in labels_of(result)} == {(name, name) for name in sandboxes}


def test_a_pod_is_followed_through_a_restart_and_others_are_left_out(node):
    first = busy(node, add_containerd_pod(node, "shop", "web-0", "app"))
    busy(node, add_containerd_pod(node, "other", "web-0", "stranger", "kubepods/pod2"))
    with recording(node, "--pod", "shop/web-0") as result:
        harness.wait_for_cpu(first.pid, 0.05)
        first.kill()
        busy(node, add_containerd_pod(node, "shop", "web-0", "again"))
        harness.wait_until(lambda: result.so_far("--container", "again").samples, "its samples")
    assert {labels[3] for labels in labels_of(result)} == {"app", "again"}
    assert result.report("--format", "folded", "--container", "again")


def test_a_process_that_is_gone_before_it_is_named_keeps_its_labels(node):
    cgroup = add_containerd_pod(node, "jobs", "job", "brief")
    (node.cgroup / cgroup).mkdir(parents=True)
    with recording(node, "--cgroup", node.cgroup / "kubepods") as result:
        os.kill(result.recorder, signal.SIGSTOP)
        node.start_in(cgroup, [harness.workload("native/shapes"), "chain", 30]).wait()
        os.kill(result.recorder, signal.SIGCONT)
    assert labels_of(result) == {("node-1", "jobs", "job", "brief", "example/brief:1", "job")}


def test_containers_that_vanish_cost_only_their_own_samples(node):
    steady = busy(node, add_containerd_pod(node, "shop", "web-0", "steady"))
    names = {"steady", "brief", ""}
    with recording(node, "--cgroup", node.cgroup) as result:
        for _ in range(20):
            cgroup = add_containerd_pod(node, "jobs", "job", "brief", "kubepods/pod2")
            names.add(Path(cgroup).name[:12])  # if its files are gone before they are read
            busy(node, cgroup).kill()
            nodes.remove_cgroup(node.cgroup / cgroup)
            shutil.rmtree(node.root / TASKS[1:] / "k8s.io" / Path(cgroup).name)
        harness.wait_for_cpu(steady.pid, 0.1)
    folded = result.report("--format", "folded", "--kinds", "--container", "steady")
    harness.Profile.parse(folded).score(CHAIN).require(right=1)
    assert {labels[3] for labels in labels_of(result)} <= names


def test_a_container_is_found_by_name_or_id_and_a_wrong_one_gets_the_nearest(node):
    cgroup = add_containerd_pod(node, "shop", "web-0", "checkout")
    process = busy(node, cgroup)
    id = cgroup.rpartition("/")[2]
    for name in id[:12], f"containerd://{id}":
        with recording(node, "--container", name) as result:
            harness.wait_for_cpu(process.pid, 0.02)
        assert {labels[3] for labels in labels_of(result)} == {"checkout"}
    for option, name, nearest in [
        ("--container", "chekout", "nearest: checkout"),
        ("--pod", "shop/web", "nearest: shop/web-0"),
        ("--cgroup", f"/{node.name}/kubepod", f"/{node.name}/kubepods"),
    ]:
        options = (option, name, "-o", node.root / "out")
        assert nearest in harness.unspool("record", *options, env=node.env, status=1).stderr


@pytest.mark.parametrize(
    ("program", "libraries", "user_namespace"),
    [("shapes-static", [], False), ("shapes-musl", [harness.MUSL_LOADER], True)],
)
@pytest.mark.arm64_matrix
def test_an_image_with_nothing_but_its_program_gets_whole_stacks(
    node, program, libraries, user_namespace
):
    files = {"/bin/sleep": harness.workload(f"native/{program}")}  # the host has another there
    files |= {path: Path(path) for path in libraries}
    node.runc("web", ["/bin/sleep", *FOR_EVER], files=files, user_namespace=user_namespace)
    result = record_container(node, "web", "sleep")
    result.profile.score(*IN_ANY_LIBC).require(right=1)
    assert labels_of(result) == {("node-1", "", "", "web", "", "web")}


def start_container(node, runtime, name, command, mounts):
    if runtime == "runc":
        node.runc(name, command, mounts=mounts, user_namespace=True)
    else:
        node.containerd(name, command, {"/etc/os-release": b""}, mounts)


def count_java(stack):
    return sum(frame.startswith("Shop.") for frame in stack.frames)


@pytest.mark.parametrize("runtime", [pytest.param("runc", marks=pytest.mark.matrix), "containerd"])
def test_a_jvm_is_as_right_as_on_the_host(node, runtime):
    start_container(node, runtime, "shop", JAVA, JAVA_MOUNTS)
    result = record_container(node, "shop", "java", samples=1000)
    # The VM's own code runs now and then, on top of any Java frame.
    ends = [[*chains.THREAD, *SHOP[:length], ...] for length in range(2, len(SHOP) + 1)]
    score = result.profile.thread("main").judge(
        lambda stack: harness.matches(stack.frames, ends[count_java(stack) - 1])
    )
    harness.figure(f"JVM under {runtime}", score).require(right=0.99, wrong=0)
    score.right.require_share(lambda stack: stack.frames[-1] == "Shop.price", above=0.95)
    assert labels_of(result) == {("node-1", "", "", "shop", "", "shop")}


@pytest.mark.parametrize("runtime", ["runc", pytest.param("containerd", marks=pytest.mark.matrix)])
def test_a_perf_map_is_found_in_the_containers_own_tmp_by_its_inner_pid(node, runtime):
    mounts = {"/toy": harness.workload("jit/toy-static")}
    start_container(node, runtime, "jit", ["/toy", "perf-map"], mounts)
    result = record_container(node, "jit", "toy")
    chain = ["_start", ..., "main", re.compile(r"caller_\d"), re.compile(r"code \d")]
    score = result.profile.score(chain, [*chain[:-1], "now", ...])
    harness.figure(f"perf map under {runtime}", score).require(right=0.97)
    score.right.require_share(lambda stack: stack.frames[-1].startswith("code"), above=0.5)
    assert labels_of(result) == {("node-1", "", "", "jit", "", "jit")}


def test_a_container_is_followed_by_name_when_it_dies_and_comes_back(node):
    files = {"/one": harness.workload("native/shapes-static")}
    files["/two"] = files["/one"]
    first = node.runc("web", ["/one", *FOR_EVER], files=files)
    with recording(node, "--container", "web") as result:
        harness.wait_for_cpu(nodes.processes_named("one", node)[0], 0.05)
        harness.wait_until_idle(result.recorder)  # its files go with it
        first.remove()
        node.runc("web", ["/two", *FOR_EVER], files=files)
        harness.wait_until(lambda: result.so_far().process("two").samples > 100, "its samples")
    for name in "one", "two":
        spinning = result.profile.process(name).containing("spin")
        spinning.score(*IN_ANY_LIBC).require(right=1, samples=20)


@pytest.mark.arm64_matrix
def test_unspool_in_a_container_shows_pids_as_they_are_in_there(node):
    mounts = nodes.host_mounts("/usr", "/sys")
    mounts |= {"/out": node.root, "/unspool": harness.UNSPOOL}
    mounts["/shapes"] = harness.workload("native/shapes")
    capabilities = nodes.CAPABILITIES
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2:
        capabilities = ["CAP_BPF", "CAP_CHECKPOINT_RESTORE", *capabilities[1:]]
    granted = dict.fromkeys(("bounding", "permitted", "effective"), capabilities)
    script = "/shapes chain 600000 & echo pid $!; /unspool record -F 1999 -o /out/data -p $!"
    runner = node.runc(
        "profiler", ["/usr/bin/sh", "-c", script], mounts=mounts, capabilities=granted
    ).runner
    (recorder,) = runner.wait_until(lambda: nodes.processes_named("unspool", node), "unspool ran")
    runner.wait_until(lambda: harness.is_sampling(recorder), "sampling began")
    harness.wait_for_samples(nodes.processes_named("shapes", node)[0], 200, hz=1999)
    os.kill(recorder, signal.SIGINT)
    assert runner.wait() == 0, runner.stderr
    result = harness.Recording(node.root / "data")
    result.profile.containing("spin").score(CHAIN).require(right=1)
    inner_pid = re.findall(r"pid (\d+)", runner.stdout)[0]
    by_pid = result.report("--format", "folded", "--group-by", "pid")
    assert {line.partition(";")[0] for line in by_pid.splitlines()} == {inner_pid}
