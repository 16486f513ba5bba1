"""The agent against the real OpenTelemetry Collector's OTLP receiver: `make interop`."""

import re
import signal
import time
from collections import Counter

import agents
import backends
import collector
import harness
import nodes

OUTAGE = 60  # seconds


def test_the_collector_accepts_a_container_with_the_right_totals(tmp_path):
    with (
        nodes.Node() as node,
        backends.reserved_port() as port,
        collector.running(port) as receiver,
    ):
        node.runc("shop", nodes.JAVA, mounts=nodes.JAVA_MOUNTS)
        options = [f"--otlp=http://127.0.0.1:{port}", "--label=k8s.cluster.name=east"]
        options += ["--dir", tmp_path, "--listen=none", "-F", 499, "--interval=1"]
        (jvm,) = nodes.processes_named("java", node)
        log = harness.unspool_until(
            lambda: harness.wait_for_samples(jvm, 2000, hz=499),
            *("agent", *options, "--container=shop"),
            env=node.env | backends.DIRECT,
        ).stderr
        accepted = collector.samples(receiver)
    count = harness.figure("samples accepted", collector.total(accepted))
    assert f"{count} samples, 0 lost; {count} pushed, 0 dropped" in log and "warning" not in log
    in_java = [each for each in accepted if harness.matches(each["stack"], [*nodes.SHOP, ...])]
    assert collector.total(in_java) > 0.9 * count > 100
    labels = {"service.name": "shop", "container.name": "shop", "host.name": "node-1"}
    labels |= {"k8s.cluster.name": "east", "thread.name": "main"}
    for each in in_java:
        assert each["attributes"].items() >= labels.items()
        assert (each["type"], each["period"]) == ("samples/count", 10**9 // 499)
        assert abs(each["start"] / 1e9 - time.time()) < 600


def test_every_finished_interval_arrives_after_an_outage_and_a_kill(tmp_path):
    spinning = [harness.workload("native/shapes"), "chain", 600_000]
    with harness.Process(spinning, ready="ready") as target, backends.reserved_port() as port:
        options = (f"--otlp=http://127.0.0.1:{port}", "-p", target.pid)
        with agents.running(tmp_path, *options) as (first, url):
            with collector.running(port) as receiver:
                first.wait_until(lambda: backends.metrics(url)["unspool_pushes_total"], "a push")
                assert receiver.stop(signal.SIGTERM) == 0
            before = collector.samples(receiver)
            time.sleep(OUTAGE / 2 + 5)
            first.wait_until(lambda: len(agents.intervals(tmp_path)) >= 3, "intervals waited")
        finished = agents.intervals(tmp_path)
        with agents.running(tmp_path, *options) as (second, url):
            time.sleep(OUTAGE / 2 - 5)
            with collector.running(port) as receiver:
                second.wait_until(lambda: not agents.intervals(tmp_path), "the spool was empty")
                assert second.stop() == 0
            after = collector.samples(receiver)
    arrived = Counter()
    for each in after:
        arrived[each["start"]] += sum(each["values"])
    assert before and len(finished) >= 3 and arrived.items() >= finished.items()
    taken = int(re.findall(r"(\d+) samples, 0 lost; \d+ pushed, 0 dropped, 0 in", second.stderr)[0])
    assert arrived.total() == sum(finished.values()) + taken
    harness.figure("intervals that arrived late", len(arrived))


def test_the_collector_accepts_memory_and_exceptions(tmp_path):
    stacks, info = agents.memory_events()
    agents.queue(tmp_path, stacks, **info)
    with backends.reserved_port() as port, collector.running(port) as receiver:
        agents.replay(tmp_path, f"--otlp=http://127.0.0.1:{port}")
        accepted = collector.samples(receiver)
    assert {each["stack"][-1]: (each["type"], *each["values"]) for each in accepted} == {
        "spin": ("samples/count", 7),
        "long[]": ("alloc_space/bytes", 40960),
        "parse": ("alloc_space/bytes", 18000),
        "Refusal": ("exception/count", 5),
        "remember": ("inuse_space/bytes", 6000),
    }
