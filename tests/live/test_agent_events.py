"""pprof, OTLP and the agent, with the events of memory and exceptions."""

import re
import urllib.error
from collections import defaultdict

import agents
import backends
import exports
import harness
import pytest
import recordings
from backends import Backend
from hotspot_truth import DEBIAN, java, jdk

SPAN = 10 * recordings.SECOND  # of a fabricated recording
# By the innermost frames of agents.memory_events(): the event, pprof's types, and the two values.
ALLOCATED = "alloc_objects:count:alloc_space:bytes:space:bytes"
EXPECTED = {
    "spin": (None, "samples:count:cpu:nanoseconds:cpu:nanoseconds", 7, 7 * 10**7),
    "long[]": ("alloc", ALLOCATED, 2560, 40960),
    "parse": ("malloc", ALLOCATED, 8, 18000),
    "Refusal": ("exception", "samples:count:exception:count:exception:count", 5, 5),
    "remember": ("leak", "inuse_objects:count:inuse_space:bytes:space:bytes", 60, 6000),
}


@pytest.mark.parametrize("leaf", ["long[]", "parse", "Refusal", "remember"])
def test_go_tool_pprof_reads_the_types_of_go_s_own_profiles(tmp_path, leaf):
    event, kind, count, weight = EXPECTED[leaf]
    stacks, info = agents.memory_events()
    recording = recordings.fabricate(tmp_path / "a.data", stacks, **info)
    path = exports.export(recording, ".pprof", "--event", event)
    text = exports.run(harness.program("go"), "tool", "pprof", "-raw", "-symbolize=none", path)
    words = kind.split(":")
    assert f"PeriodType: {words[4]} {words[5]}\n" in text
    default = "[dflt]" * (words[3] == "bytes")
    assert f"Samples:\n{words[0]}/{words[1]} {words[2]}/{words[3]}{default}\n" in text
    rows = re.findall(r"(?m)^ +(\d+) +(\d+): ", text)
    assert [sum(int(row[i]) for row in rows) for i in (0, 1)] == [count, weight]
    if event == "malloc":
        assert sorted(re.findall(r"bytes:\[(\d+)", text)) == ["1000", "6000"]


def pushed(folder, protocol):
    """The samples that a back end gets of an interval with all events, by their innermost frame."""
    stacks, info = agents.memory_events()
    agents.queue(folder, stacks, **info)
    with Backend(protocol) as backend:
        agents.replay(folder, backend.option)
    found = defaultdict(list)
    for sample in backend.samples:
        found[sample.frames[-1]].append(sample)
    assert found.keys() == EXPECTED.keys()
    start = found["spin"][0].time
    for leaf, samples in found.items():
        time = (start + SPAN, 0) if leaf == "remember" else (start, SPAN)
        assert {(each.time, each.duration) for each in samples} == {time}
        assert {each.labels.get("unspool_event") for each in samples} == {EXPECTED[leaf][0]}
    return found


@pytest.mark.parametrize("protocol", ["pyroscope", "parca"])
def test_each_event_of_an_interval_is_a_series_with_its_own_types(tmp_path, protocol):
    names = {"spin": "process_cpu", "Refusal": "exception"}
    for leaf, samples in pushed(tmp_path, protocol).items():
        _, kind, count, weight = EXPECTED[leaf]
        assert {(x.labels["__name__"], x.kind) for x in samples} == {
            (names.get(leaf, "memory"), kind)
        }
        assert sum(x.count for x in samples) == count and sum(x.weight for x in samples) == weight
        assert not any(isinstance(x.labels.get("bytes"), str) for x in samples), "a series a size"


def test_otlp_gets_the_bytes_or_the_throws_of_each_event(tmp_path):
    for leaf, (sample,) in pushed(tmp_path, "otlp").items():
        _, kind, count, weight = EXPECTED[leaf]
        expected = (kind.split(":", 2)[2], weight)
        if leaf == "spin":
            expected = ("samples:count:cpu:nanoseconds", count)
        assert (sample.kind, sample.count) == expected and "bytes" not in sample.labels


def bytes_in(samples, function):
    return sum(sample.weight for sample in samples if function in sample.frames)


def test_the_agent_pushes_what_is_allocated_once_and_what_is_held_at_each_end(tmp_path):
    events = [
        "-e",
        "leak",
        "-e",
        "cpu-clock",
        "-e",
        "malloc",
        "-e",
        "exception",
        "--sample-bytes=0",
    ]

    def of(event):
        return [x for x in backend.samples if x.labels.get("unspool_event") == event]

    def gauge():
        """What `hold` held, by the end of each interval."""
        times = sorted({sample.time for sample in of("leak")})
        return [bytes_in([x for x in of("leak") if x.time == time], "hold") for time in times]

    with agents.errands() as target, Backend("pyroscope") as backend:
        target.do(f"load {harness.workload('agent/thrower.so')}")
        options = [backend.option, "-p", target.pid, "--interval=100ms", *events]
        with agents.running(tmp_path, *options) as (agent, url):
            target.do("churn 300", "throw 6", "hold 50")
            agent.wait_until(lambda: gauge()[-2:] == [50_000] * 2, "two intervals had all blocks")
            target.do("release 30")
            agent.wait_until(lambda: gauge()[-1] == 20_000, "an interval had fewer")
            heap = list(backends.decode_pprof(backends.get(f"{url}/debug/pprof/heap")))
            metrics = backends.metrics(url)
            with pytest.raises(urllib.error.HTTPError, match="404") as refusal:
                backends.get(f"{url}/debug/pprof/profile?event=alloc")
            assert b"-e alloc; it has cpu-clock, malloc, exception, leak" in refusal.value.read()
            target.do("hold 1")
            assert agent.stop() == 0
            log = agent.stderr
    assert gauge()[-1] == 21_000 and max(gauge()) == 50_000
    assert (bytes_in(of("malloc"), "churn"), bytes_in(of("malloc"), "hold")) == (300_000, 51_000)
    assert bytes_in(of("leak"), "churn") == 0 and backends.total(of("exception")) == 6
    assert bytes_in(heap, "hold") == 20_000 and heap[0].kind == EXPECTED["remember"][1]
    assert metrics["unspool_held_bytes"] == sum(sample.weight for sample in heap)
    assert metrics['unspool_event_samples_total{event="malloc"}'] >= 350
    assert re.search(r"(\d+) samples, \d+ lost; \1 pushed, 0 dropped", log), log


@pytest.mark.matrix
def test_the_agent_pushes_and_serves_a_jvm_s_allocations_with_their_classes(tmp_path):
    command = java(jdk(DEBIAN), ["-Xmx256m"], "Allocate", "random", 1 << 30)

    def is_long_array(sample):
        return sample.frames[-2:] == ("Allocate.much", "long[]")

    def pull():
        answer = backends.get(f"{url}/debug/pprof/allocs?seconds=1")
        return list(filter(is_long_array, backends.decode_pprof(answer)))

    with harness.Process(command) as target, Backend("parca") as backend:
        harness.thread_named(target.pid, "VM Thread")
        options = [
            backend.option,
            "-p",
            target.pid,
            "--interval=1",
            "-e",
            "cpu-clock",
            "-e",
            "alloc",
        ]
        with agents.running(tmp_path, *options) as (agent, url):
            pulled = agent.wait_until(pull, "a pull had arrays")
            agent.wait_until(lambda: any(map(is_long_array, backend.samples)), "a push had arrays")
            agent.wait_until(lambda: any(":cpu:" in x.kind for x in backend.samples), "CPU time")
    for sample in *pulled, *filter(is_long_array, backend.samples):
        assert sample.kind == ALLOCATED and sample.labels["bytes"] == 1024
        assert sample.count == pytest.approx(sample.weight / 1024, abs=1)
