"""No series is counted twice, and one that is refused holds up no other."""

import signal
import threading
from collections import Counter

import agents
import backends
import pytest
import recordings
from agents import dropped, queue, replay, service
from backends import NO_REPLY, Backend, Pyroscope, Reply, total

# Pyroscope's own words.
TOO_MANY = "invalid_argument", "the profile with labels '{}' exceeds the samples count limit (20)"
TOO_BIG = "invalid_argument", "the profile with labels '{}' exceeds the size limit (1500)"
TOO_BIG_PACKED = "invalid_argument", "uncompressed profile payload size exceeds limit of 1.5 kB"
SERIES_LIMIT = "resource_exhausted", "Maximum active series limit exceeded (6/6), reduce the number"
RATE_LIMIT = "resource_exhausted", "push rate limit (3.1 KiB) exceeded while adding 384 B"
INVALID = "invalid_argument", "profile with labels '{}' has label value too long: 'odd'"

OTHERS = service("before", 2, 3) + service("after", 2, 5)
STACKS = OTHERS[:2] + service("odd", 4, 2) + OTHERS[2:]

both_protocols = pytest.mark.parametrize("protocol", ["pyroscope", "otlp"])


def is_odd(samples):
    return any(sample.frames[-1].startswith("odd") for sample in samples)


def stored(backend):
    found = Counter()
    for sample in backend.samples:
        found[sample.frames[-1]] += sample.count
    return found


def counts(stacks, times=1):
    return {stack["frames"][-1]["name"]: stack["count"] * times for stack in stacks}


@pytest.mark.parametrize(
    ("protocol", "error"),
    [("pyroscope", TOO_MANY), ("pyroscope", TOO_BIG_PACKED), ("otlp", TOO_BIG)],
)
def test_a_series_that_is_too_large_arrives_in_parts_and_the_others_once(tmp_path, protocol, error):
    queue(tmp_path, STACKS)
    with Pyroscope(protocol, lambda series: error if len(series) > 2 else None) as backend:
        replay(tmp_path, backend.option)
    assert stored(backend) == counts(STACKS)
    assert len({sample.time for sample in backend.samples if is_odd([sample])}) == 2


@pytest.mark.parametrize(
    ("protocol", "error"),
    [("pyroscope", SERIES_LIMIT), ("otlp", SERIES_LIMIT), ("pyroscope", INVALID)],
)
def test_a_rejected_series_costs_only_its_own_samples(tmp_path, protocol, error):
    queue(tmp_path, STACKS, 60), queue(tmp_path, STACKS, 50)
    with Pyroscope(protocol, lambda series: error if is_odd(series) else None) as backend:
        metrics, log = replay(tmp_path, backend.option)
    assert stored(backend) == counts(OTHERS, 2)
    assert metrics["unspool_pushed_samples_total"] == total(backend.samples)
    assert dropped(metrics, "rejected") == 16 and log.count(error[1]) == 1


def test_parca_gets_the_series_that_shared_a_request_with_an_invalid_one(tmp_path):
    queue(tmp_path, STACKS)
    with Backend(
        "parca", lambda r: Reply(3, b"invalid") if is_odd(r.samples) else Reply()
    ) as parca:
        metrics, _ = replay(tmp_path, parca.option)
    assert stored(parca) == counts(OTHERS) and dropped(metrics, "rejected") == 8


@both_protocols
def test_a_series_that_is_put_off_waits_alone_and_arrives_once(tmp_path, protocol):
    for age in 60, 50, 40:
        queue(tmp_path, STACKS, age)
    lifted = threading.Event()
    with (
        Pyroscope(
            protocol, lambda s: RATE_LIMIT if is_odd(s) and not lifted.is_set() else None
        ) as backend,
        agents.idle(tmp_path, backend.option) as (agent, url),
    ):
        agent.wait_until(lambda: backends.metrics(url)["unspool_folder_samples"] == 24, "it pushed")
        assert stored(backend) == counts(OTHERS, 3)
        lifted.set()
        agent.wait_until(lambda: not backends.metrics(url)["unspool_folder_bytes"], "it retried")
    assert stored(backend) == counts(STACKS, 3)
    assert not list(tmp_path.glob("queued-*"))


def test_a_restart_with_other_labels_sends_only_what_was_put_off(tmp_path):
    queue(tmp_path, STACKS)
    with Pyroscope("pyroscope", lambda series: RATE_LIMIT if is_odd(series) else None) as backend:
        with agents.idle(tmp_path, backend.option) as (agent, url):
            agent.wait_until(
                lambda: backends.metrics(url)["unspool_folder_samples"] == 8, "it pushed"
            )
            assert agent.stop(signal.SIGTERM) == 0
        backend.refuse = lambda _: None
        metrics, _ = replay(tmp_path, backend.option, "--label=service=one")
    assert stored(backend) == counts(STACKS) and metrics["unspool_pushed_samples_total"] == 8


@pytest.mark.parametrize("protocol", ["pyroscope", "parca"])
def test_a_push_that_was_under_way_at_a_kill_is_not_repeated(tmp_path, protocol):
    queue(tmp_path, service("odd", count=7), 60), queue(tmp_path, OTHERS, 50)
    arrived, killed = threading.Event(), threading.Event()

    def answer(request):
        if is_odd(request.samples):
            arrived.set()
            killed.wait()
        return Reply()

    with Backend(protocol, answer) as backend:
        with agents.idle(tmp_path, backend.option) as (agent, _):
            agent.wait_until(arrived.is_set, "a push arrived")
        killed.set()
        replay(tmp_path, backend.option)
    assert stored(backend) == {"odd_0": 7, **counts(OTHERS)}


@pytest.mark.parametrize(
    ("protocol", "reply"), [("pyroscope", NO_REPLY), ("pyroscope", Reply(504)), ("parca", Reply(4))]
)
def test_a_push_that_may_have_been_stored_is_counted_and_not_repeated(tmp_path, protocol, reply):
    queue(tmp_path, OTHERS, 60), queue(tmp_path, service("odd", count=7), 50)
    with Backend(protocol, lambda r: reply if is_odd(r.samples) else Reply()) as backend:
        metrics, log = replay(tmp_path, backend.option)
    assert sum(is_odd(request.samples) for request in backend.requests) == 1
    assert dropped(metrics, "unconfirmed") == 7 and "may or may not have stored" in log


def test_a_server_that_never_replies_gets_no_samples(tmp_path):
    queue(tmp_path, STACKS)
    with (
        Backend("pyroscope", lambda _: NO_REPLY) as backend,
        agents.idle(tmp_path, backend.option) as (agent, url),
    ):
        agent.wait_until(lambda: len(backend.requests) >= 2, "it tried again")
        backend.answer = lambda _: Reply()
        agent.wait_until(lambda: not backends.metrics(url)["unspool_folder_bytes"], "it pushed")
        assert dropped(backends.metrics(url), "unconfirmed") == 0
    assert stored(backend) == counts(STACKS)


def test_series_travel_side_by_side_to_a_server_that_holds_its_replies(tmp_path):
    stacks = [stack for i in range(8) for stack in service(f"s{i}")]
    queue(tmp_path, stacks)
    together = threading.Barrier(len(stacks))
    with Pyroscope("pyroscope", lambda _: (together.wait(), None)[1]) as backend:
        replay(tmp_path, backend.option)
    assert stored(backend) == counts(stacks)


@both_protocols
def test_a_deep_stack_keeps_its_leaf_and_is_marked(tmp_path, protocol):
    frames = [f"f{depth}" for depth in range(1500)]
    queue(tmp_path, [recordings.stack(frames), recordings.stack(frames[:1000])])
    with Pyroscope(protocol) as backend:
        replay(tmp_path, backend.option)
    cut = ("[truncated: depth limit]", *frames[-999:])
    assert {sample.frames for sample in backend.samples} == {cut, tuple(frames[:1000])}


def test_every_event_has_a_type_that_pyroscopes_otlp_receiver_can_name(tmp_path):
    events = {"off-cpu": "nanoseconds", "wall": "nanoseconds", "sched:sched_switch": "count"}
    for age, (event, unit) in enumerate(events.items(), 60):
        queue(tmp_path, service("web"), age, event=event, unit=unit)
    with Pyroscope("otlp") as backend:
        replay(tmp_path, backend.option)
    assert {sample.kind for sample in backend.samples} == {
        "off_cpu:nanoseconds::",
        "wall:nanoseconds:wall:nanoseconds",
        "sched_sched_switch:count:sched_sched_switch:count",
    }
