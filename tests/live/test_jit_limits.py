"""One process's perf map, jitdump or descriptor at its limits harms no agent and no neighbour."""

import contextlib
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import agents
import backends
import harness
import nodes
import pytest

HZ = 499
# It calls `warm_up` until SIGUSR1, and `innocent` until the next.
INNOCENT = """
import signal, time
signals = []
signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
def warm_up():
    while not signals:
        sum(range(9999))
def innocent():
    while len(signals) < 2:
        sum(range(9999))
print("ready", flush=True)
warm_up()
began = time.process_time()
print("working", flush=True)
innocent()
print("worked for", time.process_time() - began, "s", flush=True)
input()
"""
# The seconds that each endpoint takes by design.
ENDPOINTS = {"healthz": 0, "metrics": 0, "debug/pprof/profile?seconds=1": 1}


@contextlib.contextmanager
def flooding(node: nodes.Node, source: str, count: int, folder: Path) -> Iterator[harness.Process]:
    flood = node.start([harness.workload("jit/flood"), source, count, folder])
    try:
        yield flood
    finally:
        Path(f"/tmp/perf-{flood.pid}.map").unlink(missing_ok=True)
        (folder / f"jit-{flood.pid}.dump").unlink(missing_ok=True)


def delay_of(url: str, endpoint: str) -> float:
    began = time.monotonic()
    assert backends.get(f"{url}/{endpoint}")
    return time.monotonic() - began - ENDPOINTS[endpoint]


def at_limit(source: str, count: int) -> object:
    return pytest.param(source, count, marks=pytest.mark.matrix)


# The short ones describe more than the agent may keep. The long ones fill the 4 GiB of a file, or
# the million entries of a list.
@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("perf-map", 400_000),
        ("jitdump", 250_000),
        ("gdb", 110_000),
        at_limit("perf-map", 19_700_000),
        at_limit("jitdump", 14_000_000),
        at_limit("gdb", (1 << 20) - 2),
    ],
)
def test_a_flood_of_code_costs_the_agent_and_other_processes_little(
    source: str, count: int, tmp_path: Path
) -> None:
    folder, delays = tmp_path / "agent", dict.fromkeys(ENDPOINTS, 0.0)
    with nodes.Node() as node, flooding(node, source, count, tmp_path) as flood:
        other = node.start_in("", [harness.program("python3"), "-c", INNOCENT])
        options = "--cgroup", node.cgroup, "-F", HZ, "--interval", "1s"
        with agents.running(folder, *options) as (agent, url):
            # The first Python process waits for its runtime's steps, with or without a flood.
            agent.wait_until(
                lambda: agents.stacks(folder, "-p", other.pid).containing("warm_up").samples,
                "Python had names",
            )
            other.popen.send_signal(signal.SIGUSR1)
            other.wait_for("working")
            enough = harness.cpu_seconds(other.pid) + 1
            # The agent meets all of the descriptions at once.
            (node.cgroup / "cgroup.procs").write_text(str(flood.pid))
            while not (
                harness.cpu_seconds(other.pid) > enough
                and agents.stacks(folder, "-p", flood.pid).containing("hot").samples
            ):
                assert harness.cpu_seconds(agent.pid) < 100 + count / 20_000, "hot has no name"
                for endpoint, longest in delays.items():
                    delays[endpoint] = max(longest, delay_of(url, endpoint))
            other.popen.send_signal(signal.SIGUSR1)
            seconds = float(other.wait_for(r"worked for (\S+) s")[1])
            megabytes = harness.peak_megabytes(agent.pid) + harness.map_megabytes(agent.pid)
            harness.figure(f"{source} of {count:,}, agent's CPU s", harness.cpu_seconds(agent.pid))
            assert agent.stop() == 0

    named = agents.stacks(folder, "-p", other.pid).where(
        lambda s: "innocent" in s.frames and not s.marked
    )
    name, share = f"{source} of {count:,}", named.samples / (HZ * seconds)
    harness.figure(f"{name}, samples of another process", share)
    harness.figure(f"{name}, agent's MiB", megabytes)
    for endpoint, delay in delays.items():
        harness.figure(f"{name}, longest delay of /{endpoint} in s", delay)
    # Beside other work, chance decides which process a timer finds: 4.5% is one deviation.
    assert share >= 0.8
    assert " 0 lost" in agent.stderr
    assert not agents.stacks(folder, "-p", flood.pid).containing("stale").samples
    assert agent.stderr.count("more code than there is memory for") == 1
    assert megabytes < 256 or harness.SANITIZED
    # This is the promise to a liveness probe. With 30 runnable tasks on two cores, it was 0.3 s.
    assert max(delays.values()) < 2
