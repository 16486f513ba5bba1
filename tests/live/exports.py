"""Reads unspool's exports with other projects' tools, and folds each into stacks with counts."""

import json
import re
import subprocess
import xml.etree.ElementTree as ET
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
import pytest
import recordings
from recordings import SECOND, Fields, fabricate, frame, stack

SVG = "{http://www.w3.org/2000/svg}"
FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8"]

# Each character stands for one byte. XML forbids the first two, though they are valid UTF-8.
AWKWARD_NAMES = [
    *recordings.HOSTILE_NAMES,
    "not\xef\xbf\xbeXML\xef\xbf\xbf",
    "half a pair \xed\xa0\x80, too high \xf4\x90\x80\x80",
    "]]>&amp; std::vector<int>::at(unsigned long)",
    "\xe6\x97\xa5\xe6\x9c\xac \xf0\x9f\x94\xa5 caf\xc3\xa9",
    "[odd",
]


def sample_recordings(folder: Path) -> dict[str, harness.Recording]:
    """Small recordings of every kind of weight, by name."""
    run = frame("Server.run", "java", "interpreted", file="Server.java", line=12)
    billing = frame("run", "python", "interpreted", file="/srv/billing.py", line=3)
    search = frame("run", "python", "interpreted", file="/srv/search.py", line=9)
    read = frame("vfs_read", "kernel")
    cut = frame("[truncated: bad frame]", "none", flags=recordings.TRUNCATED)

    def stacks(weight: int) -> list[Fields]:
        return [
            stack(["main", billing, read], 4, weight=weight),
            stack(["main", search], 3, weight=3 * weight, during=(1, 4)),
            stack(["start", run], 2, weight=2 * weight, tid=11, thread="worker"),
            stack([cut, "lost"], 1, weight=weight, pid=20, tid=20, process="db"),
        ]

    hostile = [
        stack(
            ["main", frame(name, language, file=name, module=name, line=1)],
            process=name,
            thread=name,
        )
        for name, language in zip(AWKWARD_NAMES, ["native", "python", "java"] * 9, strict=False)
    ]
    return {
        "cpu": fabricate(folder / "cpu.data", stacks(SECOND // 100), lost=2),
        "lock": fabricate(folder / "lock.data", stacks(SECOND // 8), event="lock"),
        "off-cpu": fabricate(folder / "off.data", stacks(SECOND // 8), event="off-cpu"),
        "wall": fabricate(folder / "wall.data", stacks(SECOND // 8), event="wall"),
        "counted": fabricate(folder / "counted.data", stacks(7), event="cycles", unit="count"),
        "hostile": fabricate(folder / "hostile.data", hostile, target=AWKWARD_NAMES[0]),
        "empty": fabricate(folder / "empty.data", [], target=""),
    }


def export(recording: harness.Recording, ending: str, *options: harness.Word) -> Path:
    path = recording.path.with_suffix(ending)
    recording.report("-o", path, *options)
    return path


def folded(recording: harness.Recording, *options: harness.Word) -> dict[str, int]:
    return recordings.counts(recording.report("--format", "folded", *options))


def run(*command: harness.Word) -> str:
    """The output of a tool, which must not complain."""
    done = subprocess.run([*map(str, command)], capture_output=True, timeout=harness.TIMEOUT)
    assert not done.returncode and not done.stderr, done.stderr.decode(errors="replace")
    return done.stdout.decode()


def fold(names: Iterable[str]) -> str:
    return ";".join(name.replace(";", ":") for name in names)


@dataclass
class Box:
    path: tuple[str, ...]  # without the box for the whole profile
    figures: str
    x: float
    y: float
    width: float
    colour: str
    label: str


def boxes(path: Path) -> list[Box]:
    """The frames of an SVG. As for a reader, the caller of each is the frame drawn above it."""
    found: list[Box] = []
    rows: dict[float, list[Box]] = {}
    for group in ET.parse(path).iter(f"{SVG}g"):
        shape = group.find(f"{SVG}rect")
        assert shape is not None
        name, _, figures = group.findtext(f"{SVG}title", "").removesuffix(")").rpartition(" (")
        x, y, width, height = (float(shape.attrib[key]) for key in ("x", "y", "width", "height"))
        above = rows.get(y - height - 1, [])
        middle = x + width / 2
        caller = next((b for b in reversed(above) if b.x <= middle <= b.x + b.width + 0.5), None)
        assert caller or name == "all", f"{name} hangs in the air"
        names = (*caller.path, name) if caller else ()
        label = group.findtext(f"{SVG}text", "")
        found.append(Box(names, figures, x, y, width, shape.attrib["fill"], label))
        rows.setdefault(y, []).append(found[-1])
    return found


def captions(path: Path) -> list[str]:
    """The text of an SVG that is outside its frames."""
    return [text.text or "" for text in ET.parse(path).findall(f"{SVG}text")]


def svg_stacks(path: Path) -> dict[str, int]:
    """For events that are counted. What a frame's callees leave of it is its own."""
    own = Counter[tuple[str, ...]]()
    for box in boxes(path):
        count = int(box.figures.split()[0])
        own[box.path] += count
        if box.path:
            own[box.path[:-1]] -= count
    return {fold(names): count for names, count in own.items() if count}


def jfr(*args: harness.Word, jdk: Path = harness.JDK_17) -> str:
    if not (jdk / "bin/jfr").exists():
        pytest.skip(f"{jdk} is not installed")
    options = [*QUICK_JVM, "-Dstdout.encoding=UTF-8", "-Duser.timezone=UTC"]
    return run(jdk / "bin/jfr", *(f"-J{option}" for option in options), *args)


def jfr_events(path: Path, jdk: Path = harness.JDK_17) -> dict[str, list[Fields]]:
    """The fields of each event, by its type."""
    events: dict[str, list[Fields]] = {}
    text = jfr("print", "--json", "--stack-depth", 4096, path, jdk=jdk)
    for event in json.loads(text)["recording"]["events"]:
        events.setdefault(event["type"], []).append(event["values"])
    return events


def jfr_name(entry: Fields) -> str:
    """A frame's name as in a report. Only the tests' Java classes begin with a capital."""
    owner, name = entry["method"]["type"]["name"], entry["method"]["name"]
    return f"{owner}.{name}" if re.fullmatch(r"[A-Z][\w$]+", owner) else str(name)


def jfr_stacks(events: dict[str, list[Fields]]) -> dict[str, int]:
    """Durations count in microseconds, as in folded stacks."""
    stacks = Counter[str]()
    for event in (event for each in events.values() for event in each if "stackTrace" in event):
        thread = event.get("sampledThread") or event["eventThread"]
        process = re.sub(r" \d+$", "", thread["group"]["name"])
        names = [jfr_name(entry) for entry in reversed(event["stackTrace"]["frames"])]
        weight = event.get("weight", 1)
        if "duration" in event:
            weight = round(float(event["duration"].strip("PTS")) * 1e6)
        stacks[fold([process, *names])] += weight
    return dict(stacks)


def speedscope(path: Path) -> Any:
    """The content, once it has what speedscope's schema and importer ask of a sampled profile."""
    content = json.loads(path.read_bytes().decode())
    assert content["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    assert content["name"]
    assert content["activeProfileIndex"] < max(len(content["profiles"]), 1)
    types = {"name": str, "file": str, "line": int}
    for entry in content["shared"]["frames"]:
        assert entry["name"] and all(type(value) is types[key] for key, value in entry.items())
    for profile in content["profiles"]:
        assert profile["type"] == "sampled" and profile["name"]
        assert profile["unit"] in ("nanoseconds", "bytes", "none")
        assert len(profile["samples"]) == len(profile["weights"])
        assert profile["endValue"] - profile["startValue"] == sum(profile["weights"])
    return content


def speedscope_stacks(path: Path, *, weighted: bool = False) -> dict[str, int]:
    """Nanoseconds count in microseconds, as in folded stacks."""
    content, stacks = speedscope(path), Counter[str]()
    names = [entry["name"] for entry in content["shared"]["frames"]]
    for profile in content["profiles"]:
        process = re.sub(r" \d+: .* \d+$", "", profile["name"])
        for sample, weight in zip(profile["samples"], profile["weights"], strict=True):
            amount = weight // 1000 if profile["unit"] == "nanoseconds" else weight
            stacks[fold([process, *(names[i] for i in sample)])] += amount if weighted else 1
    return dict(stacks)


def expand_tables(text: str) -> Any:
    """The `json` report that a `json-tables` one stands for. Every row must be in use."""
    content = json.loads(text)
    threads, frames, stacks = (content.pop(name) for name in ("threads", "frames", "stacks"))
    totals = content.pop("totals")
    paths: dict[int | None, list[Fields]] = {None: []}
    for index, row in enumerate(stacks):
        paths[index] = [*paths[row["caller"]], frames[row["frame"]]]

    used = {total["stack"] for total in totals} | {row["caller"] for row in stacks}
    assert used - {None} == set(range(len(stacks)))
    assert len({(row["caller"], row["frame"]) for row in stacks}) == len(stacks)
    assert {row["frame"] for row in stacks} == set(range(len(frames)))
    assert {total["thread"] for total in totals} == set(range(len(threads)))

    content["stacks"] = []
    for total in totals:
        thread, path = threads[total.pop("thread")], paths[total.pop("stack")]
        labels = thread["labels"] | total["labels"]
        content["stacks"].append(thread | total | {"labels": labels, "frames": path})
    return content


def pprof_stacks(path: Path, sample_type: int = 0) -> dict[str, int]:
    """By `go tool pprof`. The first type counts samples, and the second is their weight."""
    assert path.read_bytes().startswith(b"\x1f\x8b")
    options = ["-traces", "-symbolize=none", f"-sample_index={sample_type}"]
    stacks = Counter[str]()
    text = run(harness.program("go"), "tool", "pprof", *options, path)
    for trace in re.split(r"-{11}\+-+\n", text)[1:-1]:
        process = re.findall(r"(?m)^ *process:  (.*)$", trace)
        lines = re.findall(r"(?m)^ *(\d*)   (\S.*?)(?: \(inline\))?$", trace)
        lines = [line for line in lines if not re.match(r"\w+:  ", line[1])]
        stacks[fold([*process, *(name for _, name in reversed(lines))])] += int(lines[0][0])
    return dict(stacks)


def flamegraph_pl_total(path: Path) -> int:
    """The count of all samples that flamegraph.pl finds. It complains of a line that it skips."""
    if not FLAMEGRAPH_PL.exists():
        pytest.skip("flamegraph.pl is not installed")
    picture = run(harness.program("perl"), FLAMEGRAPH_PL, path)
    (total,) = re.findall(r"<title>all \(([\d,]+) samples", picture)
    return int(total.replace(",", ""))
