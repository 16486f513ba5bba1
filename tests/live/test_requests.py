"""The labels of a process that publishes OpenTelemetry's thread context."""

import contextlib
import functools
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import agents
import backends
import harness
import pytest
import terminal
from harness import Process, Recording, unspool

# A program, and the library that it opens. tools/make/otel.mk says how each is built.
VARIANTS = [
    "own",
    "own-fixed",
    "own-musl",
    "linked",
    "borrowed",
    "loader descriptor.so",
    "loader descriptor-large.so",
    "loader descriptor-local.so",
    "loader module.so",
    "loader module-local.so",
    "loader offset.so",
    "loader-musl descriptor-musl.so",
    "loader-musl module-musl.so",
]
BUSY = {"in_first", "in_second", "in_invalid", "in_anonymous", "in_none"}
ASLEEP = {"in_long_sleep", "in_other_thread"}
KEYS = ["trace_id", "span_id", "http.route", "note"]

Labels = dict[str, str]


def command(variant: str, *options: str) -> list[harness.Word]:
    program, *library = (harness.workload(f"otel/{name}") for name in variant.split())
    return [program, *options, *library]


def printed_ids(output: str) -> dict[str, Labels]:
    """The ids in each function, which are random."""
    labels: dict[str, Labels] = {function: {} for function in BUSY | ASLEEP}
    for function, trace, span in re.findall(r"^(in_\w+) (\w+) (\w+)$", output, re.MULTILINE):
        labels[function] = {"trace_id": trace, "span_id": span}
    return labels


def truth(output: str) -> dict[str, Labels]:
    labels = printed_ids(output)
    labels["in_first"]["http.route"] = "/first"
    labels["in_second"]["note"] = "x" * 127
    labels["in_anonymous"]["note"] = '</script>?[2J;"??'
    return labels


@functools.cache
def samples_of(path: Path) -> list[backends.Sample]:
    unspool("report", path, "-o", path.with_name("a.pb.gz"))
    return list(backends.decode_pprof(path.with_name("a.pb.gz").read_bytes()))


def seen(recording: Recording, pid: int | None = None) -> dict[str, list[Labels]]:
    """Each different set of labels in each function, as pprof has them."""
    found: dict[str, list[Labels]] = {}
    for sample in samples_of(recording.path):
        labels = {key: value for key, value in sample.labels.items() if key in KEYS}
        for function in (BUSY | ASLEEP).intersection(sample.frames):
            if pid in (None, sample.labels["pid"]) and labels not in found.setdefault(function, []):
                found[function].append(labels)
    return found


def expected(process: Process, functions: set[str]) -> dict[str, list[Labels]]:
    return {name: [labels] for name, labels in truth(process.stdout).items() if name in functions}


@pytest.fixture(scope="module")
def everyone() -> Iterator[tuple[dict[str, Process], Recording]]:
    with contextlib.ExitStack() as stack:
        running = {
            variant: stack.enter_context(Process(command(variant), ready="ready"))
            for variant in VARIANTS
        }
        pids = [each.pid for each in running.values()]
        with harness.recording("-e", "wall", "-p", ",".join(map(str, pids))) as recording:
            for each in running.values():
                each.send("3")
                each.wait_for("done")
        yield running, recording


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.arm64_matrix
def test_every_sample_has_its_threads_context(
    everyone: tuple[dict[str, Process], Recording], variant: str
) -> None:
    running, recording = everyone
    assert seen(recording, running[variant].pid) == expected(running[variant], BUSY | ASLEEP)


@pytest.mark.parametrize("walk", [pytest.param("kernel", marks=pytest.mark.vm), "host"])
@pytest.mark.arm64_matrix
def test_samples_of_cpu_time_have_it_too(walk: str) -> None:
    with Process(command("loader descriptor-large.so"), ready="ready") as process:
        process.send("-1")
        recording = harness.record_pid(
            process.pid, samples=300, hz=harness.HZ, options=["--walk", walk]
        )
    found = seen(recording)
    if walk == "host":  # a thread that ran on before it was read has no labels
        found = {name: [each for each in sets if each] or sets for name, sets in found.items()}
    assert found == expected(process, BUSY)


@pytest.mark.parametrize("variant", ["linked", "loader module.so"])
def test_a_wait_that_begins_before_the_process_is_known_has_it(variant: str) -> None:
    """The thread must sleep until it is read. Only then is a piece of its wait handed out."""
    with harness.recording("-e", "off-cpu", "--", *command(variant, "--once")) as recording:
        harness.wait_until(
            lambda: recording.so_far().containing("in_long_sleep").samples, "it slept"
        )
    assert seen(recording)["in_long_sleep"] == [truth(recording.stdout)["in_long_sleep"]]


@pytest.mark.arm64_matrix
@harness.only_on("arm64", "elsewhere the kernel knows a thread pointer as soon as it is set")
def test_a_program_that_has_never_left_its_cpu_has_it(tmp_path: Path) -> None:
    """Nothing displaces a real-time thread, and no read of its files has to wait."""
    program = shutil.copy(harness.workload("otel/own"), tmp_path)
    words = [harness.program("chrt"), "--fifo", "1", program, "--once"]
    with harness.recording("-e", "off-cpu", "--", *words) as recording:
        harness.wait_until(
            lambda: recording.so_far().containing("in_long_sleep").samples, "it slept"
        )
    assert seen(recording)["in_long_sleep"] == [truth(recording.stdout)["in_long_sleep"]]


@pytest.mark.matrix
def test_the_spans_of_a_real_tracer_are_read() -> None:
    python = harness.matrix("ddtrace") / "bin/python3"
    offline = ["unshare", "--net", python, "-B", harness.workload("otel/traced.py")]
    env = {"DD_TRACE_AGENT_URL": "unix:///dev/null", "DD_REMOTE_CONFIGURATION_ENABLED": "0"}
    env |= {"DD_INSTRUMENTATION_TELEMETRY_ENABLED": "0", "DD_CRASHTRACKING_ENABLED": "0"}
    with (
        Process(offline, ready="ready", env=env) as process,
        harness.recording("-e", "wall", "-p", process.pid) as recording,
    ):
        process.send()
        process.wait_for("done")
    ids = printed_ids(process.stdout)
    assert seen(recording) == {name: [ids[name]] for name in ("in_first", "in_second", "in_none")}


def test_reports_select_and_group_by_it(everyone: tuple[dict[str, Process], Recording]) -> None:
    running, recording = everyone
    trace = truth(running["own"].stdout)["in_first"]["trace_id"]
    options = ["-l", f"trace_id={trace}", "-g", "http.route"]
    lines = recording.report("-f", "folded", *options).splitlines()
    assert lines and all(line.startswith("/first;own;") for line in lines)
    diff = unspool("diff", recording.path, recording.path, "-f", "html", *options).stdout
    assert "/first" in diff and "in_second" not in diff


@pytest.mark.parametrize("form", ["text", "folded", "json", "html", "svg", "speedscope"])
def test_values_stay_text(everyone: tuple[dict[str, Process], Recording], form: str) -> None:
    text = everyone[1].report("-f", form, "-g", "note", "-l", "note=.*2J.*")
    assert "2J" in text and "\x1b" not in text
    if form in ("html", "svg"):
        assert "</script>?" not in text and "</script>\\" not in text
    elif form == "folded":
        assert all(line.split(";")[0].endswith('"??') for line in text.splitlines())
    elif form != "text":
        json.loads(text)


def test_top_groups_by_it() -> None:
    harness.require_bpf()
    with Process(command("own"), ready="ready") as process:
        process.send("-1")
        span = truth(process.stdout)["in_first"]["span_id"]
        top: list[harness.Word] = [harness.UNSPOOL, "top", "-F", harness.HZ, "-p", process.pid]
        with terminal.running([*top, "-g", "span_id", "-l", "http.route=/first"]) as screen:
            screen.wait_for(rf"100.0% .*{span}")


def test_the_agent_links_samples_to_their_spans(tmp_path: Path) -> None:
    with (
        backends.Backend("otlp") as backend,
        Process(command("own"), ready="ready") as process,
        agents.running(tmp_path, backend.option, "-F", 999, "-p", process.pid) as (agent, _),
    ):
        process.send("-1")
        harness.wait_for_cpu(process.pid, 0.2)
        assert agent.stop() == 0
    first = truth(process.stdout)["in_first"]
    links = {
        (each.link, each.labels.get("http.route"))
        for each in backend.samples
        if "in_first" in each.frames
    }
    assert links == {((first["trace_id"], first["span_id"]), "/first")}
