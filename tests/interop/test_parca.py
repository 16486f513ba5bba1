"""The agent against the real Parca that PARCA names: `make interop`."""

import re
import socket
from collections import Counter

import agents
import backends
import chains
import harness
import pytest
import recordings
import servers

SAMPLES = "process_cpu:samples:count:cpu:nanoseconds"
PERIOD = 10**7  # of a fabricated recording. Parca answers in nanoseconds, whatever the type says
CHAIN = [*chains.MAIN, "chain", "middle", "inner", "spin"]
OPTION = f"--parca={servers.Parca.url}"


@pytest.fixture
def parca(tmp_path_factory):
    with servers.parca(tmp_path_factory.mktemp("parca")) as server:
        yield server


def test_a_program_is_read_back_with_its_stacks_and_labels(parca, tmp_path):
    options = [OPTION, "--label=cluster=east", "--dir", tmp_path, "--listen=none"]
    options += ["-F", 500, "--interval=500ms"]
    command = [harness.workload("native/shapes"), "chain", 2000]
    log = harness.unspool("agent", *options, "--", *command, env=backends.DIRECT).stderr
    stored = parca.stacks(SAMPLES, cluster="east", node=socket.gethostname())
    count = harness.figure("samples read back", stored.total() // (10**9 // 500))
    assert f"{count} samples, 0 lost; {count} pushed, 0 dropped" in log and "warning" not in log
    spinning = parca.stacks(SAMPLES, process="shapes")
    assert (
        sum(n for stack, n in spinning.items() if harness.matches(stack, [*CHAIN, ...]))
        > 0.9 * stored.total()
    )


def test_every_stack_of_a_recording_is_read_back_under_its_labels(parca, tmp_path):
    inlined = recordings.frame("Parser.parse", "java", "optimized", flags=recordings.INLINED)
    deep = [f"f{depth}" for depth in range(1500)]
    web = {"namespace": "shop", "pod": "web-1", "container": "web", "service": "front"}
    stacks = [
        recordings.stack(["start", "Server.run", inlined], 400, labels=web),
        recordings.stack(["start", "Server.run"], 30, labels=web),
        recordings.stack(deep, 7, process="db"),
    ]
    agents.queue(tmp_path, stacks)
    agents.replay(tmp_path, OPTION)
    labels = {"namespace": "shop", "pod": "web-1", "container": "web", "service_name": "front"}
    assert parca.stacks(SAMPLES, **labels) == {
        ("start", "Server.run", "Parser.parse"): 400 * PERIOD,
        ("start", "Server.run"): 30 * PERIOD,
    }
    assert parca.stacks(SAMPLES, process="db") == {tuple(deep): 7 * PERIOD}
    assert parca.values("service_name") == {"front", "db"}


def test_an_interval_that_is_sent_in_parts_counts_once(parca, tmp_path):
    agents.queue(tmp_path, agents.service("large", 4, 10_000) + agents.service("small"))
    metrics, _ = agents.replay(tmp_path, OPTION)
    assert metrics["unspool_pushes_total"] > 2
    expected = Counter({("main", f"large_{i}"): 10_000 * PERIOD for i in range(4)})
    assert parca.stacks(SAMPLES) == expected + Counter({("main", "small_0"): PERIOD})


def test_parca_counts_a_request_twice_if_it_gets_it_twice(parca, tmp_path):
    """This is why a push that got no reply is not sent again."""
    agents.queue(tmp_path, agents.service("web", count=5))
    (file,) = tmp_path.glob("queued-*")
    content = file.read_bytes()
    agents.replay(tmp_path, OPTION)
    file.write_bytes(content)
    agents.replay(tmp_path, OPTION)
    assert parca.stacks(SAMPLES).total() == 10 * PERIOD


@pytest.mark.parametrize(
    ("event", "unit"), [("off-cpu", "nanoseconds"), ("sched:sched_switch", "count")]
)
def test_another_event_is_read_back_with_its_weights(parca, tmp_path, event, unit):
    agents.queue(tmp_path, agents.service("web", count=5, weight=3), event=event, unit=unit)
    agents.replay(tmp_path, OPTION)
    name = re.sub(r"\W", "_", event)
    assert parca.stacks(f"{name}:{name}:{unit}:{name}:{unit}") == {("main", "web_0"): 15}


def test_memory_and_exceptions_are_read_back_under_go_s_types(parca, tmp_path):
    stacks, info = agents.memory_events()
    agents.queue(tmp_path, stacks, **info)
    agents.replay(tmp_path, OPTION)
    for profile_type, event, leaf, value in servers.MEMORY_EVENTS:
        assert parca.stacks(profile_type, unspool_event=event) == {("main", leaf): value}
    assert parca.stacks(SAMPLES) == {("main", "spin"): 7 * PERIOD}
