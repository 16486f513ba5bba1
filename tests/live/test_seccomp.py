"""The agent under runc, with the seccomp profile that Podman and CRI-O have by default."""

import errno
import json
import os
import signal
from pathlib import Path

import agents
import harness
import nodes
import pytest

PROFILE = Path("/usr/share/containers/seccomp.json")


@pytest.fixture
def node():
    if not PROFILE.exists():
        pytest.skip("needs golang-github-containers-common")
    with nodes.Node() as new:
        yield new


def allowed_calls(capabilities):
    """The profile's rules that allow a call, as a runtime picks them for these capabilities."""
    for rule in json.loads(PROFILE.read_text())["syscalls"]:
        includes, excludes = rule["includes"], rule["excludes"]
        if (
            rule["action"] == "SCMP_ACT_ALLOW"
            and harness.DEBIAN_ARCH in includes.get("arches", [harness.DEBIAN_ARCH])
            and set(includes.get("caps", [])) <= set(capabilities)
            and not set(excludes.get("caps", [])) & set(capabilities)
        ):
            yield {"names": rule["names"], "action": rule["action"], "args": rule["args"] or []}


def seccomp(capabilities, otherwise, refused=()):
    """Since containers/common 0.60, and until its mend, SYS_ADMIN alone is not enough for perf."""
    refused = {*refused, *(() if "CAP_PERFMON" in capabilities else ("perf_event_open",))}
    rules = [x | {"names": sorted(set(x["names"]) - refused)} for x in allowed_calls(capabilities)]
    return {**otherwise, "syscalls": [rule for rule in rules if rule["names"]]}


def run_filtered(node, script, capabilities, profile):
    mounts = nodes.host_mounts("/usr", "/sys")
    mounts |= {"/out": node.root, "/unspool": harness.UNSPOOL}
    mounts["/shapes"] = harness.workload("native/shapes")
    granted = dict.fromkeys(("bounding", "permitted", "effective"), capabilities)
    options = {"mounts": mounts, "capabilities": granted, "linux": {"seccomp": profile}}
    return node.runc("agent", ["/usr/bin/sh", "-c", script], ready=None, **options).runner


@pytest.mark.arm64_matrix
def test_the_agent_makes_no_call_that_the_profile_refuses(node):
    profile = seccomp(nodes.CAPABILITIES, {"defaultAction": "SCMP_ACT_KILL_PROCESS"})
    # The container has a network of its own, where nothing listens at this address.
    agent = "/unspool agent --dir /out -F 499 --interval 100ms --otlp http://127.0.0.1:4318"
    script = f"/shapes chain 600000 & {agent} -p $!"
    runner = run_filtered(node, script, nodes.CAPABILITIES, profile)
    runner.wait_until(lambda: agents.stacks(node.root).containing("spin").samples, "it sampled")
    os.kill(nodes.processes_named("unspool", node)[0], signal.SIGTERM)
    assert runner.wait() == 0, runner.stderr


@pytest.mark.parametrize(
    ("without", "call", "error"),
    [("CAP_PERFMON", "perf_event_open", errno.ENOSYS), ("", "bpf", errno.EPERM)],
)
@pytest.mark.arm64_matrix
def test_a_refused_call_is_named_with_its_cause(node, without, call, error):
    capabilities = [name for name in nodes.CAPABILITIES if name != without]
    refusal = {"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": error}
    script = "/unspool doctor; /unspool agent --walk kernel --dir /out /usr/bin/true"
    runner = run_filtered(node, script, capabilities, seccomp(capabilities, refusal, [call]))
    assert runner.wait() == 1
    for said in runner.stdout, runner.stderr:
        assert f"seccomp filter refuses the system call {call} ({os.strerror(error)})" in said
        assert without in said
