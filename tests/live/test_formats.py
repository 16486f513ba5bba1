"""Each format holds the stacks of folded output, from `report`, `record` and `trace` alike."""

import json
import os
import pty
import re
from datetime import datetime
from pathlib import Path

import exports
import harness
import pytest
import recordings
import scripts
from exports import export, folded
from harness import Recording, unspool
from recordings import fabricate, frame, stack

Samples = dict[str, Recording]


@pytest.fixture(scope="module")
def samples(tmp_path_factory: pytest.TempPathFactory) -> Samples:
    return exports.sample_recordings(tmp_path_factory.mktemp("formats"))


def expected(recording: Recording) -> dict[str, int]:
    """Folded stacks, with the labels that other formats give to the namesakes of the samples."""
    places = {"run;vfs_read": "run (billing.py);vfs_read", "run": "run (search.py)"}
    return {
        re.sub(r"(?<=;main;)run.*", lambda found: places[found[0]], names): count
        for names, count in folded(recording).items()
    }


@pytest.mark.parametrize("name", ["cpu", "counted", "hostile", "empty"])
def test_an_svg_has_the_folded_stacks(samples: Samples, name: str) -> None:
    stacks = {re.sub("[\ufffe\uffff]", "?", k): v for k, v in expected(samples[name]).items()}
    path = export(samples[name], ".svg")
    assert exports.svg_stacks(path) == stacks
    exports.run(harness.program("rsvg-convert"), path, "-o", path.with_suffix(".png"))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("off-cpu", "unspool.OffCpu"),
        ("wall", "unspool.WallClock"),
        ("lock", "unspool.LockWait"),
        ("counted", "unspool.Count"),
        ("hostile", "jdk.ExecutionSample"),
        ("empty", None),
    ],
)
def test_the_jfr_tool_reads_the_folded_stacks(samples: Samples, name: str, kind: str) -> None:
    events = exports.jfr_events(export(samples[name], ".jfr"))
    assert exports.jfr_stacks(events) == expected(samples[name])
    assert events.keys() - {None, kind} == {"unspool.Run", "jdk.ActiveSetting"}
    assert events["unspool.Run"][0]["target"] == samples[name].stats["target"]


def test_jfr_has_threads_times_lines_and_types(samples: Samples) -> None:
    events = exports.jfr_events(export(samples["cpu"], ".jfr"))
    assert exports.jfr_stacks(events) == expected(samples["cpu"])
    (run,) = events["unspool.Run"]
    assert (run["samples"], run["complete"], run["lost"], run["duration"]) == (10, 9, 2, "PT10S")
    assert ("period", "10000000 ns") in [
        (e["name"], e["value"]) for e in events["jdk.ActiveSetting"]
    ]

    start = samples["cpu"].stats["start_unix_ns"] / 1e9
    seen: dict[object, list[float]] = {}
    for event in events["jdk.ExecutionSample"]:
        thread, trace = event["sampledThread"], event["stackTrace"]
        frames = tuple(
            (each["method"]["type"]["name"], each["lineNumber"], each["type"])
            for each in trace["frames"][:-1]
        )
        key = thread["osName"], thread["osThreadId"], trace["truncated"], frames
        seen.setdefault(key, []).append(
            datetime.fromisoformat(event["startTime"]).timestamp() - start
        )
    billing = ("kernel", -1, "Kernel"), ("billing.py", 3, "Interpreted")
    assert seen == {
        ("main", 10, False, billing): pytest.approx([0, 2.5, 5, 7.5], abs=1e-3),
        ("main", 10, False, (("search.py", 9, "Interpreted"),)): pytest.approx([1, 2, 3], abs=1e-3),
        ("worker", 11, False, (("Server", 12, "Interpreted"),)): pytest.approx([0, 5], abs=1e-3),
        ("main", 20, True, (("native", -1, "Native"),)): pytest.approx([0], abs=1e-3),
    }


def test_the_jfr_tool_summarises_and_prints_java_as_its_own(tmp_path: Path) -> None:
    path = export(recordings.service(tmp_path / "service.data"), ".jfr", "--hide", "native")
    assert re.search(r"jdk.ExecutionSample +1000 ", exports.jfr("summary", path))
    printed = exports.jfr("print", path)
    assert "Parser$Json.parse() line: 7\n    Server.handle() line: 40\n" in printed
    assert "deflate" not in printed and "Lambda" not in printed


@pytest.mark.parametrize("name", ["cpu", "off-cpu", "wall", "counted", "hostile", "empty"])
def test_speedscope_has_the_folded_stacks(samples: Samples, name: str) -> None:
    path = export(samples[name], ".speedscope.json")
    weighted = name not in ("cpu", "hostile")
    assert exports.speedscope_stacks(path, weighted=weighted) == expected(samples[name])


def test_speedscope_has_each_thread_in_the_order_of_time(samples: Samples) -> None:
    content = exports.speedscope(export(samples["cpu"], ".speedscope.json"))
    frames, profiles = content["shared"]["frames"], content["profiles"]
    names = {profile["name"] for profile in profiles}
    assert names == {"app 10: main 10", "app 10: worker 11", "db 20: main 20"}
    main = profiles[content["activeProfileIndex"]]
    billing = {"name": "run (billing.py)", "file": "/srv/billing.py", "line": 3}
    search = {"name": "run (search.py)", "file": "/srv/search.py", "line": 9}
    order = [billing, search, search, billing, search, billing, billing]
    assert [frames[sample[1]] for sample in main["samples"]] == order
    assert (main["unit"], main["endValue"]) == ("nanoseconds", 130_000_000)

    options = "--merge", "--hide", "native", "--title", "All"
    content = exports.speedscope(export(samples["counted"], ".speedscope.json", *options))
    (merged,) = content["profiles"]
    assert (content["name"], merged["unit"], len(merged["samples"])) == ("All", "none", 10)
    assert "main" not in [entry["name"] for entry in content["shared"]["frames"]]


def test_a_stack_whose_frames_are_all_hidden_keeps_its_weight(tmp_path: Path) -> None:
    recording = fabricate(tmp_path / "native.data", [stack(["main"], 3)])
    hide = "--hide", "native"
    path = export(recording, ".speedscope.json", *hide)
    assert exports.speedscope_stacks(path) == {"app;[no frames]": 3}
    events = exports.jfr_events(export(recording, ".jfr", *hide))
    assert exports.jfr_stacks(events) == {"app;[no frames]": 3}
    assert exports.svg_stacks(export(recording, ".svg", *hide)) == {"app": 3}


def assert_tables_hold_the_json(recording: Recording, *options: str) -> None:
    expanded = exports.expand_tables(recording.report("-f", "json-tables", *options))
    assert expanded == json.loads(recording.report("-f", "json", *options))


@pytest.mark.parametrize("name", ["cpu", "off-cpu", "counted", "hostile", "empty"])
def test_json_tables_hold_what_json_does(samples: Samples, name: str) -> None:
    assert_tables_hold_the_json(samples[name])


@pytest.mark.parametrize(
    "options",
    ["", "--hidden --qualified --sort name", "--hide native,kernel", "-l virtual_thread=20"],
)
def test_json_tables_hold_what_json_does_of_a_real_jvm(options: str) -> None:
    path = harness.ROOT / "tests/fuzz/seeds/recording/version-1-java.data"
    assert_tables_hold_the_json(Recording(path), *options.split())


def test_json_tables_hold_what_json_does_of_a_real_python(tmp_path: Path) -> None:
    path, python = tmp_path / "python.data", harness.program("python3")
    unspool("record", "-e", "page-faults", "-o", path, "--", python, "-c", "import argparse")
    assert Recording(path).stats["samples"]
    assert_tables_hold_the_json(Recording(path))


def test_json_tables_keep_the_labels_of_threads_and_of_samples(tmp_path: Path) -> None:
    stacks = [
        stack(["main"], 2, labels={"pod": "a"}, sample_labels={"pod": "b", "gil": '"held"'}),
        stack(["main"], 3, labels={"pod": "a"}, sample_labels={"virtual_thread": "7"}),
    ]
    recording = fabricate(tmp_path / "labels.data", stacks)
    content = json.loads(recording.report("-f", "json-tables"))
    assert [thread["labels"] for thread in content["threads"]] == [{"pod": "a"}]
    labels = {total["samples"]: total["labels"] for total in content["totals"]}
    assert labels == {2: {"gil": '"held"'}, 3: {"virtual_thread": "7"}}
    assert_tables_hold_the_json(recording)


def test_json_holds_a_stack_that_is_larger_than_its_buffer(tmp_path: Path) -> None:
    names = [f"{depth:0500}" for depth in range(200)]
    recording = fabricate(tmp_path / "long.data", [stack(names)])
    (total,) = json.loads(recording.report("-f", "json"))["stacks"]
    assert [entry["name"] for entry in total["frames"]] == names
    assert_tables_hold_the_json(recording)


def test_firefox_has_a_track_for_each_tid_with_times_in_milliseconds(tmp_path: Path) -> None:
    weights = [1, 1_000_000, 123_456_789_012]
    stacks = [
        stack(["other"], pid=10, tid=11, weight=5),
        *(
            stack(["main"], pid=10, tid=10, process=f"exec{at}", during=(at, at + 1), weight=weight)
            for at, weight in enumerate(weights, 1)
        ),
    ]
    recording = fabricate(tmp_path / "exec.data", stacks, event="off-cpu")
    main, other = json.loads(recording.report("-f", "firefox"))["threads"]
    assert (main["tid"], main["processName"], main["stringArray"]) == (10, "exec3", ["main"])
    assert (other["tid"], other["stringArray"]) == (11, ["other"])
    assert main["samples"]["time"] == [1000, 2000, 3000]
    assert main["samples"]["weight"] == [0.000001, 1, 123456.789012]


def test_pprof_and_collapsed_are_read_by_their_tools(samples: Samples) -> None:
    for name, total in ("cpu", 10), ("hostile", len(exports.AWKWARD_NAMES)):
        assert exports.pprof_stacks(export(samples[name], ".pprof")) == expected(samples[name])
        path = export(samples[name], ".collapsed")
        assert recordings.counts(path.read_text()) == folded(samples[name])
        assert exports.flamegraph_pl_total(path) == total
    assert exports.pprof_stacks(export(samples["empty"], ".pprof")) == {}
    assert export(samples["empty"], ".collapsed").read_text() == ""


def read_back(path: Path) -> dict[str, int]:
    """The stacks of a profile of counted events."""
    if path.suffix == ".collapsed":
        stacks = recordings.counts(path.read_text())
        assert exports.flamegraph_pl_total(path) == sum(stacks.values())
        return stacks
    if path.suffix == ".jfr":
        return exports.jfr_stacks(exports.jfr_events(path))
    if path.suffix == ".pprof":
        return exports.pprof_stacks(path, sample_type=1)
    if path.suffix == ".svg":
        return exports.svg_stacks(path)
    return exports.speedscope_stacks(path, weighted=True)


def below_main(stacks: dict[str, int]) -> dict[str, int]:
    """The stacks without libc's start, whose frames depend on its debug information."""
    return {re.sub(r";_start;.*;main;", ";", names): count for names, count in stacks.items()}


ENDINGS = [".svg", ".jfr", ".pprof", ".collapsed", ".speedscope.json"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_record_writes_the_format_of_the_ending(tmp_path: Path, ending: str) -> None:
    path = tmp_path / f"calls{ending}"
    event = scripts.expand("uprobe:CALLS:tick")
    unspool("record", "-e", event, "-o", path, "--", scripts.calls(), "once")
    assert below_main(read_back(path)) == {"calls;once;from_left;tick": 1}


@pytest.mark.parametrize("ending", ENDINGS)
def test_trace_writes_its_maps_with_stacks_and_prints_the_rest(tmp_path: Path, ending: str) -> None:
    path = tmp_path / f"calls{ending}"
    script = """BEGIN { @plain = 5; }
        uprobe:CALLS:tick { @calls[ustack] = count(); @bytes["key", ustack] = sum(4096); }"""
    assert "@plain: 5" in scripts.trace(script, "-o", path, mode="once").stdout
    assert below_main(read_back(path)) == {
        "calls;@calls;once;from_left;tick": 1,
        "calls;@bytes;key;once;from_left;tick": 4096,
    }
    if ending == ".svg":
        assert exports.captions(path)[1].startswith("2 map entries of uprobe:")


def test_trace_refuses_a_profile_without_stacks_before_it_runs(tmp_path: Path) -> None:
    path = tmp_path / "counts.jfr"
    result = scripts.trace("BEGIN { @ = count(); exit(); }", "-o", path, status=1)
    assert "jfr output needs a map that is keyed by a stack" in result.stderr
    assert not path.exists()


def test_record_writes_a_named_format_to_stdout() -> None:
    event = scripts.expand("uprobe:CALLS:tick")
    result = unspool("record", "-e", event, "--format", "folded", "--", scripts.calls(), "once")
    assert below_main(recordings.counts(result.stdout)) == {"calls;once;from_left;tick": 1}


@pytest.mark.parametrize(
    ("form", "endings"),
    [
        ("text", ".txt .log .out"),
        ("folded", ".folded .collapsed .COLLAPSED"),
        ("collapsed", ".collapsed"),
        ("html", ".html .htm"),
        ("svg", ".svg .SVG .json.svg"),
        ("pprof", ".pb.gz .pprof .pprof.gz .PProf"),
        ("jfr", ".jfr .JFR"),
        ("speedscope", ".speedscope.json .SpeedScope.JSON .speedscope"),
        ("firefox", ".firefox.json"),
        ("json", ".json"),
    ],
)
def test_an_ending_gives_what_its_format_does(
    samples: Samples, tmp_path: Path, form: str, endings: str
) -> None:
    unspool("report", samples["cpu"].path, "--format", form, "-o", tmp_path / "named")
    for ending in endings.split():
        assert not unspool("report", samples["cpu"].path, "-o", tmp_path / f"x{ending}").stderr
        assert (tmp_path / f"x{ending}").read_bytes() == (tmp_path / "named").read_bytes()


@pytest.mark.parametrize("ending", [".png", ".PDF", ".svgz", ".pb", ".cpuprofile", ".jfr.gz"])
def test_an_ending_of_another_format_gets_a_warning(samples: Samples, ending: str) -> None:
    recording = samples["cpu"]
    path = recording.path.with_name(f"warned{ending}")
    assert f"{path} will hold text, though" in unspool("report", recording.path, "-o", path).stderr
    assert path.read_text() == recording.report()
    assert "will hold text" in unspool("diff", recording.path, recording.path, "-o", path).stderr


def test_record_and_trace_warn_of_such_an_ending_too(tmp_path: Path) -> None:
    path = tmp_path / "x.png"
    result = unspool("record", "-o", path, "--", "true")
    assert "will hold an unspool recording, though .png stands for a PNG picture" in result.stderr
    assert "the nearest format that unspool writes is .svg" in result.stderr
    assert Recording(path).stats["event"] == "cpu-clock"
    assert "will hold text" in scripts.trace("BEGIN { exit(); }", "-o", path).stderr


def test_a_named_format_wins_over_the_ending_and_says_so(samples: Samples, tmp_path: Path) -> None:
    def warning(name: str, *options: str) -> str:
        return unspool("report", samples["cpu"].path, "-o", tmp_path / name, *options).stderr

    assert "will hold folded stacks, though .svg" in warning("x.svg", "-f", "folded")
    assert recordings.counts((tmp_path / "x.svg").read_text()) == folded(samples["cpu"])
    assert "will hold JSON" in warning("x.jfr", "--stats")
    assert json.loads((tmp_path / "x.jfr").read_text())["samples"] == 10
    assert "stands for a recording" in warning("x.data")
    assert not warning("x.txt", "-f", "folded") + warning("x.json", "-f", "speedscope")


@pytest.mark.parametrize("ending", ENDINGS[1:])
def test_diff_refuses_a_format_that_it_lacks(samples: Samples, tmp_path: Path, ending: str) -> None:
    path = tmp_path / f"old{ending}"
    path.write_text("kept")
    result = unspool("diff", samples["cpu"].path, samples["cpu"].path, "-o", path, status=2)
    assert "a diff is text, html or svg" in result.stderr
    assert path.read_text() == "kept"


@pytest.mark.parametrize(
    ("ending", "what"),
    [
        (".svg", "an SVG picture"),
        (".jfr", "a JFR file"),
        (".pprof", "a pprof profile"),
        (".collapsed", "folded stacks"),
        (".speedscope.json", "a speedscope profile"),
        (".firefox.json", "a Firefox profile"),
        (".json", "JSON"),
        (".html", "a web page"),
        (".txt", "a text report"),
    ],
)
def test_report_says_what_an_export_is(samples: Samples, ending: str, what: str) -> None:
    message = unspool("report", export(samples["cpu"], ending), status=1).stderr
    assert re.search(f"is not an unspool recording but .*{what}; open it with", message)


def test_a_recording_is_read_whatever_its_name(tmp_path: Path) -> None:
    path = fabricate(tmp_path / "x.data", [stack([frame("main")])]).path.rename(tmp_path / "x.jfr")
    assert folded(Recording(path)) == {"app;main": 1}


def test_jfr_is_not_written_to_a_terminal(samples: Samples) -> None:
    ours, theirs = pty.openpty()
    try:
        result = unspool("report", samples["cpu"].path, "-f", "jfr", stdout=theirs, status=2)
    finally:
        os.close(ours)
        os.close(theirs)
    assert "jfr is binary and stdout is a terminal" in result.stderr
