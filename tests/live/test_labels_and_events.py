"""Labels that belong to single samples, and recordings that hold several events."""

import json
import shutil
import subprocess
from pathlib import Path

import agents
import backends
import harness
import pytest
import recordings
from harness import Recording, unspool
from recordings import SECOND, counts, fabricate, stack

TRACE = "0af7651916cd43dd8448eb211c80319c"


@pytest.fixture(scope="module")
def requests(tmp_path_factory: pytest.TempPathFactory) -> Recording:
    return recordings.requests(tmp_path_factory.mktemp("labels") / "requests.data")


def test_samples_are_grouped_and_filtered_by_their_own_labels(requests: Recording) -> None:
    assert counts(requests.report("-f", "folded", "-g", "virtual_thread")) == {
        "31;app;main;serve": 300,
        "32;app;main;serve": 150,
        "32;app;main;log": 50,
        "[no virtual_thread];app;main;serve": 100,
    }
    assert counts(requests.report("-f", "folded", "-l", f"trace_id={TRACE}")) == {
        "app;main;serve": 300
    }


@pytest.mark.parametrize(
    "options",
    [
        "-f text -g gil,virtual_thread --threads",
        "-f html -g span_id",
        "-f firefox -l gil=held",
        "-f json",
        "-f folded -l virtual_thread=31 -l virtual_thread=3[2-9] -p app",
        "-f folded -l virtual_thread=31 -l gil=held -g virtual_thread",
        "-f folded -l virtual_thread=33",
        "-f folded -g nothing",
        "--stats -l virtual_thread=32 --from 5",
    ],
)
def test_a_label_reads_the_same_on_a_sample_as_on_a_context(tmp_path: Path, options: str) -> None:
    results = []
    for place in "labels", "sample_labels":
        path = recordings.requests(tmp_path / "a.data", place).path
        done = unspool("report", path, *options.split(), status=None)
        results.append((done.returncode, done.stdout, done.stderr))
    assert results[0] == results[1]


def by_virtual_thread(samples: list[backends.Sample]) -> dict[str | int | None, int]:
    totals: dict[str | int | None, int] = {}
    for sample in samples:
        key = sample.labels.get("virtual_thread")
        totals[key] = totals.get(key, 0) + sample.count
    return totals


def test_pprof_keeps_the_labels_of_samples(requests: Recording, tmp_path: Path) -> None:
    unspool("report", requests.path, "-o", tmp_path / "a.pb.gz")
    samples = list(backends.decode_pprof((tmp_path / "a.pb.gz").read_bytes()))
    assert len(samples) == 4
    assert by_virtual_thread(samples) == {None: 100, "31": 300, "32": 200}
    assert sum(each.count for each in samples if each.labels.get("trace_id") == TRACE) == 300


def invented(path: Path, samples: int, *labels: str) -> Recording:
    """With "labels", each sample is in a virtual thread of its own."""
    command = [harness.workload("export/fabricate"), path, str(samples), "20", *labels]
    subprocess.run(command, check=True, capture_output=True)
    return Recording(path)


def test_a_million_label_values_leave_the_stacks_as_they_were(tmp_path: Path) -> None:
    plain = invented(tmp_path / "plain.data", 1_000_000)
    labelled = invented(tmp_path / "labelled.data", 1_000_000, "labels")
    assert labelled.report("-f", "folded") == plain.report("-f", "folded")
    assert labelled.path.stat().st_size < plain.path.stat().st_size + 4 * 1_000_000
    one = labelled.report("-f", "folded", "-l", "virtual_thread=^777777$")
    assert list(counts(one).values()) == [1]


def test_pprof_keeps_more_label_values_than_its_encoder_remembers(tmp_path: Path) -> None:
    recording = invented(tmp_path / "a.data", 20_000, "labels")
    unspool("report", recording.path, "-o", tmp_path / "a.pb.gz")
    samples = list(backends.decode_pprof((tmp_path / "a.pb.gz").read_bytes()))
    folded = counts(recording.report("-f", "folded", "-g", "virtual_thread"))
    assert len(folded) == 20_000
    assert {(each.labels["virtual_thread"], each.frames[-1]) for each in samples} == {
        (line.split(";")[0], line.split(";")[-1]) for line in folded
    }


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [("otlp", {None: 100, "31": 300, "32": 200}), ("pyroscope", {None: 600})],
)
def test_the_agent_pushes_the_labels_of_samples_but_makes_no_series_of_them(
    requests: Recording, tmp_path: Path, protocol: str, expected: dict[str | None, int]
) -> None:
    shutil.copy(requests.path, tmp_path / "queued-20240101T000000.000000000Z-600.data")
    with (
        backends.Backend(protocol) as backend,
        harness.Process(["sleep", 600]) as idle,
        agents.running(tmp_path, backend.option, "-p", idle.pid) as (agent, url),
    ):
        agent.wait_until(lambda: not backends.metrics(url)["unspool_folder_bytes"], "it pushed")
    of_first_event = [each for each in backend.samples if "unspool_event" not in each.labels]
    assert by_virtual_thread(of_first_event) == expected


SPAN = "00f067aa0ba902b7"


def pushed(backend: backends.Backend, folder: Path, labels: dict[str, str]) -> backends.Sample:
    agents.queue(folder, [stack(["main"], 1, sample_labels=labels)])
    with backend:
        agents.replay(folder, backend.option)
    (sample,) = backend.samples
    return sample


def test_otlp_gets_ids_as_a_link_and_no_label_replaces_an_attribute(tmp_path: Path) -> None:
    labels = {"trace_id": TRACE, "span_id": SPAN, "tenant": "a\xff"}
    labels |= {"service.name": "other", "thread.name": "other"}
    sample = pushed(backends.Backend("otlp"), tmp_path, labels)
    assert sample.link == (TRACE, SPAN)
    assert [sample.labels.get(key) for key in labels] == [None, None, "a?", "app", "main"]


@pytest.mark.parametrize(
    ("protocol", "kept"),
    [
        ("otlp", ["gil", "span_id", "virtual_thread"]),
        ("pyroscope", ["gil", "span_id"]),
        ("parca", ["gil"]),
    ],
)
def test_a_back_end_with_series_gets_no_label_that_would_multiply_them(
    tmp_path: Path, protocol: str, kept: list[str]
) -> None:
    labels = {"gil": "held", "trace_id": TRACE, "span_id": SPAN, "user": "7", "virtual_thread": "7"}
    server = backends.Backend if protocol == "parca" else backends.Pyroscope
    sample = pushed(server(protocol), tmp_path, labels)
    assert [key for key in labels if key in sample.labels] == kept
    assert not sample.link


def test_a_report_shows_the_first_event_and_names_the_others(requests: Recording) -> None:
    done = unspool("report", requests.path, "-f", "folded")
    assert counts(done.stdout) == {"app;main;serve": 550, "app;main;log": 50}
    (line,) = done.stderr.splitlines()
    assert "showing cpu-clock" in line and "also has alloc, off-cpu" in line


def test_an_event_has_its_own_samples_unit_and_losses(requests: Recording) -> None:
    done = unspool("report", requests.path, "--stats", "--event", "alloc")
    expected = {"event": "alloc", "unit": "bytes", "samples": 20, "weight": 81920, "lost": 7}
    assert json.loads(done.stdout).items() >= expected.items()
    assert not done.stderr
    waits = requests.report("-f", "folded", "--event", "off-cpu")
    assert counts(waits) == {"app;main;nap": 3_000_000}
    text = unspool("annotate", requests.path, "nap", "--event", "off-cpu").stdout
    assert "100.0% of the profile" in text


def test_an_unknown_event_gets_a_list_of_those_there_are(requests: Recording) -> None:
    for command in ["report"], ["diff", requests.path]:
        done = unspool(*command, requests.path, "--event", "lock", status=1)
        (line,) = done.stderr.splitlines()
        assert line.endswith("has no event 'lock'; it has cpu-clock, alloc, off-cpu")


def allocations(path: Path) -> Path:
    stacks = [stack(["main", "serve", "long[]"], 10, weight=4096)]
    return fabricate(path, stacks, event="alloc", unit="bytes", frequency=0, delay=10 * SECOND).path


def test_a_diff_compares_the_same_event_of_both(requests: Recording, tmp_path: Path) -> None:
    other = allocations(tmp_path / "alloc.data")
    text = unspool("diff", requests.path, other, "--event", "alloc", "-n", "none").stdout
    assert "In KiB, the total went from 80.0 to 40.0" in text
    assert "from 40.0 to 80.0" in unspool("diff", other, requests.path, "-n", "none").stdout


def test_recordings_are_joined_by_one_event(requests: Recording, tmp_path: Path) -> None:
    other = allocations(tmp_path / "alloc.data")
    assert "choose one with --event" in unspool("report", requests.path, other, status=1).stderr
    done = unspool("report", requests.path, other, "--event", "alloc", "-f", "folded", "-g", "gil")
    assert counts(done.stdout) == {"[no gil];app;main;serve;long[]": 30 * 4096}
    done = unspool("report", other, requests.path, "--event", "cpu-clock", "--stats")
    stats = json.loads(done.stdout)
    assert (stats["samples"], stats["seconds"]) == (600, 10)
    assert "left out 1 of the 2 recordings" in done.stderr
