"""`unspool report` and `unspool diff`, on recordings whose content is known."""

import json
import re
import subprocess
from pathlib import Path

import harness
import pytest
import recordings
from harness import Recording, unspool
from recordings import SECOND, counts, fabricate, frame, stack


@pytest.fixture(scope="module")
def service(tmp_path_factory: pytest.TempPathFactory) -> Recording:
    return recordings.service(tmp_path_factory.mktemp("report") / "service.data")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory: pytest.TempPathFactory) -> Recording:
    stacks = [
        stack([frame(name, file=name, module=name, line=1)], process=name, thread=name)
        | {"labels": {"pod": name}, "count": 2 if "escape" in name else 1}
        for name in recordings.HOSTILE_NAMES
    ]
    path = tmp_path_factory.mktemp("report") / "hostile.data"
    return fabricate(path, stacks, target=recordings.HOSTILE_NAMES[2])


def folded(recording: Recording, *options: str) -> dict[str, int]:
    return counts(recording.report("--format", "folded", *options))


def pprof(recording: Recording, *options: str) -> str:
    path = recording.path.with_suffix(".pb.gz")
    recording.report("-o", path)
    command = [harness.program("go"), "tool", "pprof", *options, path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not done.stderr
    return done.stdout


def test_folded_has_one_line_for_each_distinct_stack(service: Recording) -> None:
    assert folded(service) == {
        "db;main;query;query;deflate": 100,
        "db;main;query;vfs_read": 190,
        "java;start;Server.run;Server.handle;Parser$Json.parse": 400,
        "java;start;Server.run;deflate": 300,
        "tool;[truncated: no unwind info];lost": 10,
    }


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ("--kinds", "java;start;Server.run_[0];Server.handle_[j];Parser$Json.parse_[i]"),
        ("--kinds", "db;main;query;vfs_read_[k]"),
        ("--kinds --hidden", "java;start;Server.run_[0];Lambda.apply_[1];deflate"),
        ("--lines --kinds", "java;start;Server.run (Server.java:12)_[0];deflate"),
        ("--threads", "java;zip;start;Server.run;deflate"),
        ("--merge", "start;Server.run;deflate"),
        ("--group-by namespace,pod", "shop;web-1;java;start;Server.run;deflate"),
        ("-g pod -g pid", "[no pod];20;db;main;query;vfs_read"),
    ],
)
def test_options_change_the_names(service: Recording, options: str, line: str) -> None:
    stacks = folded(service, *options.split())
    assert line in stacks
    assert sum(stacks.values()) == 1000


@pytest.mark.parametrize(
    ("options", "samples"),
    [
        ("--process java", 700),
        ("-p 20,30", 300),
        ("-p db -p tool", 300),
        ("-p j.*", 700),
        ("--thread zip", 300),
        ("-t 10", 400),
        ("--pod shop/web-1", 700),
        ("--container store", 290),
        ("--container abcdef", 290),
        ("--label namespace=shop --thread main", 400),
        ("--match deflate", 400),
        ("--match Parser$Json", 400),
        ("--match ^(lost|vfs)", 200),
        ("--match deflate --exclude query", 300),
        ("--exclude [truncated", 990),
        ("--from 5 -p java", 300),
        ("--from 0 --to 2500ms -p java", 200),
        ("-p db --match Server", 0),
    ],
)
def test_filters_keep_their_samples(service: Recording, options: str, samples: int) -> None:
    assert sum(folded(service, *options.split()).values()) == samples


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--match defalte", 1, "no function matches 'defalte'; the nearest: deflate"),
        ("--process jav", 1, "the nearest: java"),
        ("--label zone=a", 1, "the recording has none"),
        ("--from 1m", 1, "the run took 10.0 s"),
        ("-p db -t zip", 0, "none of the 1000 samples"),
        ("--group-by zone", 0, "no sample has a label 'zone'"),
        ("--from 3 --to 2", 2, "--from must come before --to"),
        ("--format png", 2, "unknown format 'png'"),
        ("--label pod", 2, "KEY=VALUE"),
        ("--min-percent nan", 2, "from 0 to 100"),
        ("-o /dev/full", 1, "No space left on device; free some space"),
    ],
)
def test_a_mistake_gets_one_line(
    service: Recording, options: str, status: int, message: str
) -> None:
    (line,) = unspool("report", service.path, *options.split(), status=status).stderr.splitlines()
    assert message in line


def test_a_report_never_replaces_its_recording(service: Recording) -> None:
    before = service.path.read_bytes()
    unspool("report", service.path, "-o", service.path, status=1)
    assert service.path.read_bytes() == before


def test_stats_and_the_summary_count_complete_and_lost_samples(service: Recording) -> None:
    expected = {"samples": 1000, "complete": 990, "lost": 3, "truncated": {"no unwind info": 10}}
    assert {key: service.stats[key] for key in expected} == expected
    assert "1000 samples of cpu-clock in 10.0 s, 99.0% complete, 3 lost" in service.stderr
    assert re.search(r"40.0%  Parser\$Json.parse\n +Server.handle\n", service.stderr)


def test_text_counts_a_recursive_function_once(service: Recording) -> None:
    text = service.report("--flat", "--match", "query")
    assert re.search(r"65.5% +65.5% +190 +kernel +vfs_read\n", text)
    functions = json.loads(service.report("-f", "json"))["functions"]
    assert {each["name"]: each["total"] for each in functions}["query"] == 290


def test_the_call_tree_reads_either_way_up(service: Recording) -> None:
    assert service.report("--tree", "-p", "db").splitlines()[4:] == [
        " 100.0%          db",
        " 100.0%          main",
        " 100.0%          query",
        "  65.5%   65.5%  ├─ vfs_read",
        "  34.5%          └─ query",
        "  34.5%   34.5%     deflate",
    ]
    options = ["--tree", "--reverse", "-m", "deflate", "--merge"]
    assert service.report(*options).splitlines()[4:] == [
        " 100.0%  deflate",
        "  75.0%  ├─ Server.run",
        "  75.0%  │  start",
        "  25.0%  └─ query",
        "  25.0%     query",
        "  25.0%     main",
    ]


def test_weighted_events_count_time_and_not_events(tmp_path: Path) -> None:
    stacks = [stack(["nap"], 1, weight=3 * SECOND), stack(["poll"], 1000, weight=1_000_400)]
    recording = fabricate(tmp_path / "off.data", stacks, event="off-cpu")
    assert folded(recording) == {"app;nap": 3_000_000, "app;poll": 1_000_400}
    assert re.search(r"75.0% +3.00 s +native +nap\n", recording.report())
    assert "75.0%  nap" in recording.stderr
    assert re.search(
        r"Type: off_cpu\n(.*\n)+ +3s +74.99%.* nap", pprof(recording, "-top", "-unit=s")
    )
    samples = json.loads(recording.report("-f", "firefox"))["threads"][0]["samples"]
    assert (samples["weightType"], round(sum(samples["weight"]))) == ("tracing-ms", 4000)


def test_json_has_every_stack_with_its_context(service: Recording) -> None:
    report = json.loads(service.report("--format", "json"))
    assert report["stats"] == service.stats
    assert sum(each["samples"] for each in report["stacks"]) == 1000
    first = report["stacks"][0]
    assert (first["process"], first["labels"]["pod"], first["complete"]) == ("java", "web-1", True)
    assert first["frames"][-1] == {
        "name": "Parser$Json.parse",
        "language": "java",
        "tier": "optimized",
        "file": "Parser.java",
        "line": 7,
        "address": "0x40",
        "inlined": True,
    }


def test_go_tool_pprof_reads_the_same_stacks_as_folded(service: Recording) -> None:
    stacks = {}
    for trace in re.split(r"-+\+-+\n", pprof(service, "-traces", "-sample_index=samples"))[1:-1]:
        process = re.findall(r"process: +(.*)", trace)
        count, frames = re.findall(r"^ +(\d+) +(.*)", trace, re.MULTILINE | re.DOTALL)[0]
        names = [line.strip().removesuffix(" (inline)") for line in frames.splitlines()]
        stacks[";".join(process + names[::-1])] = int(count)
    assert stacks == folded(service)


def test_pprof_has_cpu_time_lines_inlines_and_labels(service: Recording) -> None:
    text = pprof(service, "-top", "-lines", "-tagfocus=pod=web-1")
    assert "Type: cpu" in text
    assert "7s, 70.00% of 10s total" in text
    assert re.search(r"4s .* Parser\$Json.parse Parser.java:7 \(inline\)", text)


def test_firefox_tables_hold_the_same_stacks_as_folded(service: Recording) -> None:
    stacks: dict[str, int] = {}
    for thread in json.loads(service.report("--format", "firefox"))["threads"]:
        for table in (value for value in thread.values() if isinstance(value, dict)):
            assert {len(x) for x in table.values() if isinstance(x, list)} == {table["length"]}
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        for row in thread["samples"]["stack"]:
            names, at = [], row
            while at is not None:
                function = thread["frameTable"]["func"][thread["stackTable"]["frame"][at]]
                names.append(thread["stringArray"][thread["funcTable"]["name"][function]])
                at = thread["stackTable"]["prefix"][at]
            line = ";".join([thread["processName"], *names[::-1]])
            stacks[line] = stacks.get(line, 0) + 1
    assert stacks == folded(service)


def assert_plain(text: str) -> None:
    assert "escape" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\ufffd]", text)


@pytest.mark.parametrize("form", ["text", "folded", "json", "json-tables", "firefox", "html"])
def test_hostile_names_stay_text(hostile: Recording, form: str) -> None:
    text = hostile.report("-f", form, "--lines", "--threads", "-g", "pod")
    assert_plain(text)
    if form in ("json", "json-tables", "firefox"):
        assert "</script>" in json.dumps(json.loads(text))
    if form == "folded":
        assert [line.count(";") for line in counts(text)] == [3] * len(recordings.HOSTILE_NAMES)


def test_hostile_names_stay_text_in_other_places(hostile: Recording, service: Recording) -> None:
    assert_plain(hostile.stderr)
    assert_plain(pprof(hostile, "-traces"))
    assert_plain(unspool("diff", service.path, hostile.path, "--min-percent", "0").stdout)
    assert_plain(unspool("report", hostile.path, "-m", "escapee", status=1).stderr)


@pytest.mark.parametrize(
    ("info", "reason"),
    [
        ({}, "`-e off-cpu` shows where it waits"),
        ({"duration": SECOND // 200}, "too short for 100 Hz"),
        ({"lost": 7}, "all 7 samples were lost"),
        ({"event": "page-faults", "unit": "count"}, "no page-faults event"),
    ],
)
def test_an_empty_profile_says_why(tmp_path: Path, info: dict[str, object], reason: str) -> None:
    recording = fabricate(tmp_path / "empty.data", [], **info)
    assert reason in recording.stderr
    for form in "text", "folded", "html", "pprof", "firefox", "json", "json-tables":
        assert reason in unspool("report", recording.path, "-f", form).stderr


def test_several_recordings_join_by_their_wall_clocks(tmp_path: Path) -> None:
    early = fabricate(tmp_path / "early", [stack(["f"], 100)], lost=1)
    late = fabricate(tmp_path / "late", [stack(["g"], 20), stack(["f"], 5)], delay=10 * SECOND)
    assert folded(late, str(early.path)) == {"app;f": 105, "app;g": 20}
    assert folded(late, str(early.path), "--from", "10") == {"app;f": 5, "app;g": 20}
    assert "in 20.0 s, 100.0% complete, 1 lost" in late.report(early.path)
    faster = fabricate(tmp_path / "faster", [stack(["f"])], frequency=999)
    assert "999 Hz" in unspool("report", early.path, faster.path, status=1).stderr


def changes(*args: harness.Word) -> dict[str, str]:
    rows = re.findall(r"^ +([-+][\d.]+) .* (\S+)$", unspool("diff", *args).stdout, re.MULTILINE)
    return {name: change for change, name in rows}


def test_diff_sees_no_change_in_a_longer_run_at_another_rate(tmp_path: Path) -> None:
    before = fabricate(tmp_path / "a", [stack(["f"], 300), stack(["g"], 100)])
    stacks = [stack(["f"], 1800, weight=SECOND // 200), stack(["g"], 600, weight=SECOND // 200)]
    after = fabricate(tmp_path / "b", stacks, duration=30 * SECOND, frequency=200)
    assert changes(before.path, after.path) == {}
    assert changes(before.path, after.path, "--normalize", "none") == {
        "f": "+6000.0",
        "g": "+2000.0",
    }


def test_diff_lists_what_got_hotter_and_colder(tmp_path: Path) -> None:
    before = fabricate(tmp_path / "a", [stack(["main", "same"], 200), stack(["main", "old"], 200)])
    after = fabricate(tmp_path / "b", [stack(["main", "same"], 200), stack(["main", "new"], 600)])
    assert changes(before.path, after.path) == {"new": "+60.0", "old": "-20.0"}
    assert changes(before.path, after.path, "-m", "old") == {"old": "-20.0"}
    assert changes(before.path, after.path, "-n", "share")["same"] == "-25.0"


def test_diff_refuses_different_events(tmp_path: Path, service: Recording) -> None:
    other = fabricate(tmp_path / "off.data", [stack(["nap"])], event="off-cpu")
    assert "with the same -e" in unspool("diff", service.path, other.path, status=1).stderr
