"""The agent against the real Pyroscope that PYROSCOPE names, by both protocols: `make interop`."""

import re
import signal
import socket
from collections import Counter

import agents
import backends
import chains
import harness
import pytest
import recordings
import servers
from agents import dropped, service

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
PERIOD = 10**7  # of a fabricated recording, in nanoseconds
CHAIN = [*chains.MAIN, "chain", "middle", "inner", "spin"]
PROTOCOLS = ("pyroscope", "otlp")
LIMITS = {
    "samples": {"max_profile_stacktrace_samples": 20},
    "size": {"max_profile_size_bytes": 1500},
    "body": {"ingestion_body_limit_mb": 0.002},
    "series": {"max_local_series_per_tenant": 6, "max_global_series_per_tenant": 6},
    "rate": {"ingestion_rate_mb": 0.003, "ingestion_burst_size_mb": 0.003},
    "label": {"max_label_value_length": 60},
}


@pytest.fixture(scope="module", params=["v1", "v2"])
def storage(request, tmp_path_factory):
    limits = {f"{name}-{each}": values for name, values in LIMITS.items() for each in PROTOCOLS}
    with servers.pyroscope(tmp_path_factory.mktemp("pyroscope"), request.param, limits):
        yield request.param


@pytest.fixture(params=PROTOCOLS)
def protocol(request, storage):
    return request.param


def push(folder, protocol, tenant):
    server = servers.Pyroscope(f"{tenant}-{protocol}")
    return server, *agents.replay(folder, *server.options(protocol))


def read_back(server, stacks):
    """The CPU time that is stored for the services of these fabricated stacks."""
    return server.stacks(CPU, {stack["labels"]["service"] for stack in stacks})


def counts(stacks):
    """What a query for CPU time should give for these fabricated stacks."""
    found = Counter()
    for stack in stacks:
        found[tuple(frame["name"] for frame in stack["frames"])] += stack["count"] * PERIOD
    return found


def test_a_program_is_read_back_with_its_stacks_and_labels(protocol, tmp_path):
    server = servers.Pyroscope(f"live-{protocol}")
    options = [*server.options(protocol), "--label=cluster=east", "--listen=none"]
    options += ["--dir", tmp_path, "-F", 500, "--interval=1s"]
    command = [harness.workload("native/shapes"), "chain", 2000]
    log = harness.unspool("agent", *options, "--", *command, env=backends.DIRECT).stderr
    stored = server.stacks(CPU, ["shapes", "unspool"])  # which it is called until its exec
    count = harness.figure("samples read back", stored.total() // (10**9 // 500))
    assert f"{count} samples, 0 lost; {count} pushed, 0 dropped" in log and "warning" not in log
    spinning = sum(n for stack, n in stored.items() if harness.matches(stack, [*CHAIN, ...]))
    assert spinning > 0.9 * stored.total()
    node, process = (
        ("host.name", "process.executable.name") if protocol == "otlp" else ("node", "process")
    )
    labels = {"cluster": "east", node: socket.gethostname(), process: "shapes"}
    assert server.stacks(CPU, ["shapes"], **labels).total() >= spinning
    assert not server.stacks(CPU, ["shapes"], **labels | {node: "another"})


@pytest.mark.parametrize("limit", ["samples", "size", "body"])
def test_a_series_that_is_too_large_arrives_in_parts_and_the_others_once(protocol, tmp_path, limit):
    stacks = service("before", 2, 3) + service("large", 100, 2) + service("after", 2, 5)
    agents.queue(tmp_path, stacks)
    server, metrics, log = push(tmp_path, protocol, limit)
    assert metrics["unspool_failed_pushes_total"] and "warning" not in log
    assert read_back(server, stacks) == counts(stacks)


def test_series_over_the_limit_are_dropped_and_hold_up_no_other(protocol, storage, tmp_path):
    stacks = [stack for i in range(10) for stack in service(f"s{i}", count=5)]
    taken = sum(agents.queue(tmp_path, stacks, age) for age in (90, 80, 70))
    server, metrics, log = push(tmp_path, protocol, "series")
    stored = read_back(server, stacks)
    pushed = metrics["unspool_pushed_samples_total"]
    assert set(stored.values()) == {15 * PERIOD} and stored.total() == pushed * PERIOD
    assert dropped(metrics, "rejected") == taken - pushed
    assert ("active series limit" in log) == (storage == "v1"), "only ingesters have this limit"


def test_an_invalid_series_costs_only_its_own_samples(protocol, tmp_path):
    good = service("before", 2, 3) + service("after", 2, 5)
    stacks = good[:2] + service("x" * 100, count=7) + good[2:]
    agents.queue(tmp_path, stacks)
    server, metrics, log = push(tmp_path, protocol, "label")
    assert read_back(server, stacks) == counts(good)
    assert dropped(metrics, "rejected") == 7 and "rejects" in log


def test_under_a_rate_limit_every_series_counts_once_through_a_restart(protocol, tmp_path):
    stacks = [stack for i in range(30) for stack in service(f"s{i}", 3, 2)]
    agents.queue(tmp_path, stacks)
    server = servers.Pyroscope(f"rate-{protocol}")
    with agents.idle(tmp_path, *server.options(protocol)) as (agent, _):
        agent.wait_for("rate limit")
        assert agent.stop(signal.SIGTERM) == 0
    assert agents.intervals(tmp_path) and read_back(server, stacks)
    push(tmp_path, protocol, "rate")
    assert read_back(server, stacks) == counts(stacks)


def test_a_deep_stack_keeps_its_leaf_and_is_marked(protocol, tmp_path):
    frames = [f"f{depth}" for depth in range(1500)]
    stacks = [recordings.stack(frames[:n], labels={"service": "deep"}) for n in (1500, 1000)]
    agents.queue(tmp_path, stacks)
    server, _, _ = push(tmp_path, protocol, "deep")
    cut = ("[truncated: depth limit]", *frames[-999:])
    assert read_back(server, stacks) == {cut: PERIOD, tuple(frames[:1000]): PERIOD}


@pytest.mark.parametrize(
    ("event", "unit"),
    [
        ("off-cpu", "nanoseconds"),
        ("wall", "nanoseconds"),
        ("page-faults", "count"),
        ("sched:sched_switch", "count"),
    ],
)
def test_another_event_is_read_back_with_its_weights(protocol, tmp_path, event, unit):
    name = re.sub(r"\W", "_", event)
    agents.queue(tmp_path, service("web", count=5, weight=3), event=event, unit=unit)
    server, _, log = push(tmp_path, protocol, name)
    types = {series["__profile_type__"] for series in server.series("web")}
    (weights,) = (each for each in types if f":{name}:{unit}:" in each and ":samples:" not in each)
    assert server.stacks(weights, ["web"]) == {("main", "web_0"): 15}, log


def test_the_series_of_a_large_node_travel_side_by_side(protocol, tmp_path):
    stacks = [stack for i in range(300) for stack in service(f"s{i}")]
    agents.queue(tmp_path, stacks)
    server, _, _ = push(tmp_path, protocol, "node")
    assert read_back(server, stacks) == counts(stacks)


def test_memory_and_exceptions_are_read_back_under_go_s_types(protocol, tmp_path):
    """There are two intervals, since Pyroscope would by default keep only their difference."""
    stacks, info = agents.memory_events()
    for age in 60, 50:
        agents.queue(tmp_path, stacks, age, **info)
    server, _, log = push(tmp_path, protocol, "memory")
    for profile_type, event, leaf, value in servers.MEMORY_EVENTS:
        if protocol == "otlp" and "_objects" in profile_type:
            continue
        name = profile_type.replace("memory:", "space:") if protocol == "otlp" else profile_type
        stored = server.stacks(name, ["web"], unspool_event=event)
        assert stored == {("main", leaf): 2 * value}, log
    assert not any("bytes" in labels for labels in server.series("web"))
