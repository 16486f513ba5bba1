"""Bytes, throws, classes and held blocks in the summary, reports, diffs and the page.

The recordings are fabricated, so every figure follows from what the test put in.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import browser
import exports
import harness
import pytest
import recordings
from browser import Browser
from exports import export, folded
from harness import Recording, Word, unspool
from recordings import SECOND, Fields, fabricate, frame, stack
from test_flamegraph import address, rows, tip, words

KIB, MIB = 1 << 10, 1 << 20
MAIN = frame("Shop.main", "java", "interpreted", file="Shop.java", line=5)
FILL = frame("Shop.fill", "java", "optimized", file="Shop.java", line=20)
NAME = frame("Shop.name", "java", "optimized", file="Shop.java", line=31)
CUT = frame("[truncated: bad frame]", "none", flags=recordings.TRUNCATED)


def of_class(name: str) -> Fields:
    return frame(name, "none")


def objects(weight: int, arrays: int = 30, strings: int = 10, **fields: Any) -> list[Fields]:
    return [
        stack([MAIN, FILL, of_class("long[]")], arrays, weight=weight, **fields),
        stack([MAIN, NAME, of_class("java.lang.String")], strings, weight=weight, **fields),
    ]


def of_event(path: Path, event: str, stacks: Sequence[Fields], **info: Any) -> Recording:
    unit = "count" if event == "exception" else "bytes"
    return fabricate(path, stacks, event=event, unit=unit, frequency=0, **info)


def blocks(function: str, count: int, size: int = MIB, **fields: Any) -> Fields:
    """Samples that each stand for 1 MiB, of blocks of `size` bytes."""
    labels = {"bytes": str(size)}
    return stack(["main", function, "malloc"], count, weight=MIB, sample_labels=labels, **fields)


@pytest.fixture
def allocations(tmp_path: Path) -> Recording:
    return of_event(tmp_path / "alloc.data", "alloc", objects(MIB))


@pytest.fixture
def throws(tmp_path: Path) -> Recording:
    stacks = [
        stack([MAIN, FILL, of_class("java.io.IOException")], 6, weight=1),
        stack([MAIN, NAME, of_class("Shop$Empty")], 2, weight=1),
    ]
    return of_event(tmp_path / "exception.data", "exception", stacks)


@pytest.fixture
def held(tmp_path: Path) -> Recording:
    """Over 10 s: a cache from the first second, a leak of 2 MiB/s, and a request in flight."""
    stacks = [
        blocks("fill_cache", 50, during=(0, 1)),
        blocks("leak", 20),
        blocks("in_flight", 10, during=(9.5, 10)),
    ]
    return of_event(tmp_path / "leak.data", "leak", stacks)


@pytest.fixture
def several(tmp_path: Path) -> Recording:
    stacks = [stack([MAIN, FILL], 100), stack([MAIN, "compress"], 100), *objects(MIB, event=1)]
    later = [{"event": "alloc", "unit": "bytes", "lost": 7}, {"event": "leak", "unit": "bytes"}]
    return fabricate(tmp_path / "several.data", stacks, later_events=later)


def squeezed(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_summary_and_the_text_give_bytes_by_class_line_and_function(
    allocations: Recording,
) -> None:
    text = allocations.report()
    for lines in squeezed(allocations.stderr), squeezed(text):
        assert "40 samples of alloc (40.0 MiB) in 10.0 s" in "\n".join(lines)
        assert "75.0% 30.0 MiB long[]" in lines
        assert "25.0% 10.0 MiB Shop.name (Shop.java:31): java.lang.String" in lines
    table = squeezed(text.split("FUNCTION\n")[1].split("\n\n")[0])
    assert table[:2] == [
        "75.0% 75.0% 30.0 MiB java optimized Shop.fill",
        "25.0% 25.0% 10.0 MiB java optimized Shop.name",
    ]


def test_native_blocks_lead_to_the_programs_own_line(tmp_path: Path) -> None:
    handle = frame("handle", "python", "interpreted", file="/srv/app.py", line=8)
    ones = frame("ones", "python", "interpreted", file="/srv/site-packages/numpy/numeric.py")
    numpy = [frame(f"helper{i}", module="/usr/lib/numpy.so") for i in range(8)]
    sign = frame("sign", module="/srv/ext.so", file="ext.c", line=20)
    load = frame("load", module="/srv/db", file="db.c", line=4)
    wrapper = frame("xmalloc", module="/srv/db", file="util.c", line=9)
    strdup = frame("strdup", module="/lib/libc.so.6")
    stacks = [
        stack(["main", handle, ones, *numpy], 4, weight=MIB),
        stack(["main", handle, ones, *numpy[:3]], 1, weight=MIB),
        stack(["main", handle, sign, strdup], 3, weight=MIB),
        stack(["main", load, wrapper], 2, weight=MIB),
    ]
    assert squeezed(of_event(tmp_path / "malloc.data", "malloc", stacks).stderr)[:13] == [
        "Lines with the most bytes:",
        "50.0% 5.0 MiB handle (app.py:8), in ones",
        "30.0% 3.0 MiB handle (app.py:8), in sign (ext.c:20)",
        "20.0% 2.0 MiB load (db.c:4), in xmalloc",
        "Stacks with the most bytes, innermost frame first:",
        *["40.0% helper7", "helper6", "helper5", "helper4", "... 5 more", "handle"],
        "... 1 more, in app",
        "30.0% strdup",
    ]


def test_throws_are_counted_by_class(throws: Recording) -> None:
    lines = squeezed(throws.report())
    assert lines[lines.index("Classes thrown most:") + 1] == "75.0% 6 java.io.IOException"
    assert "SELF TOTAL THROWS KIND FUNCTION" in lines
    assert folded(throws) == {
        "app;Shop.main;Shop.fill;java.io.IOException": 6,
        "app;Shop.main;Shop.name;Shop$Empty": 2,
    }
    assert exports.boxes(export(throws, ".svg"))[0].figures == "8 throws, 100.00%"


def test_every_format_has_the_same_bytes_and_classes(allocations: Recording) -> None:
    expected = {
        "app;Shop.main;Shop.fill;long[]": 30 * MIB,
        "app;Shop.main;Shop.name;java.lang.String": 10 * MIB,
    }
    assert folded(allocations) == expected
    assert folded(allocations, "--hide", "native,kernel") == expected

    speedscope = export(allocations, ".speedscope")
    assert exports.speedscope_stacks(speedscope, weighted=True) == expected
    assert exports.speedscope(speedscope)["profiles"][0]["unit"] == "bytes"

    figures = {box.path[-1:]: box.figures for box in exports.boxes(export(allocations, ".svg"))}
    assert figures["long[]",] == "30.0 MiB, 75.00%"

    content = json.loads(allocations.report("-f", "json"))
    assert content == exports.expand_tables(allocations.report("-f", "json-tables"))
    assert (content["stats"]["unit"], content["stats"]["weight"]) == ("bytes", 40 * MIB)
    functions = {each["name"]: (each["self"], "class" in each) for each in content["functions"]}
    assert (functions["Shop.fill"], functions["long[]"]) == ((30 * MIB, False), (0, True))

    firefox = json.loads(allocations.report("-f", "firefox"))
    (thread,) = firefox["threads"]
    assert (thread["samples"]["weightType"], sum(thread["samples"]["weight"])) == (
        "bytes",
        40 * MIB,
    )
    used = {firefox["meta"]["categories"][i]["name"] for i in thread["frameTable"]["category"]}
    assert used == {"Interpreted", "Compiled", "Class"}


def test_jfr_has_the_jdks_own_events_for_allocations_and_throws(
    throws: Recording, tmp_path: Path
) -> None:
    stacks = [*objects(MIB), stack([MAIN, FILL, of_class("Shop[][]")], weight=1), blocks("grow", 2)]
    path = export(of_event(tmp_path / "alloc.data", "alloc", stacks), ".jfr")
    sums: dict[tuple[str, str], int] = {}
    for event in exports.jfr_events(path)["jdk.ObjectAllocationSample"]:
        key = event["objectClass"]["name"], exports.jfr_name(event["stackTrace"]["frames"][0])
        sums[key] = sums.get(key, 0) + event["weight"]
    assert sums == {
        ("[J", "Shop.fill"): 30 * MIB,
        ("java/lang/String", "Shop.name"): 10 * MIB,
        ("[[LShop;", "Shop.fill"): 1,
        ("unknown class", "malloc"): 2 * MIB,
    }
    printed = exports.jfr("print", export(throws, ".jfr"))
    assert printed.count("jdk.JavaExceptionThrow {") == 8
    assert printed.count("thrownClass = java.io.IOException") == 6


def test_the_marker_of_an_incomplete_stack_is_no_class(tmp_path: Path) -> None:
    recording = of_event(tmp_path / "cut.data", "alloc", [stack([CUT], 3, weight=KIB)])
    assert "Classes" not in recording.report()
    assert recording.stats["complete"] == 0


@pytest.mark.parametrize("event", ["alloc", "malloc", "leak", "exception"])
def test_an_empty_recording_says_why(event: str, tmp_path: Path) -> None:
    recording = of_event(tmp_path / "empty.data", event, [])
    why = re.search(r"the profile is empty: (no .*)", recording.stderr)
    assert why and why[1] in unspool("report", recording.path, "-f", "html").stderr


def test_hostile_class_names_stay_text(tmp_path: Path) -> None:
    stacks = [stack([MAIN, of_class(name)], weight=KIB) for name in exports.AWKWARD_NAMES]
    recording = of_event(tmp_path / "hostile.data", "alloc", stacks)
    for text in recording.stderr, recording.report(), recording.report("-f", "html"):
        assert not re.search(r"[\x1b\x07\r\x9b]", text)
    assert "<script>document.title" not in recording.report("-f", "html")
    assert len(folded(recording)) == len(stacks)


def test_a_leak_is_told_from_a_cache_and_from_blocks_in_use(held: Recording) -> None:
    assert "80 samples of leak (80.0 MiB still held)" in held.stderr
    for text in held.stderr, held.report():
        found = re.findall(r"%  +([\d.]+) MiB  ([_▁-█]{20})  (.*)\n +malloc\n +(\w+)\n", text)
        assert [(function, size, trend) for size, _, trend, function in found] == [
            ("fill_cache", "50.0", "nearly level for the last 9.0 s"),
            ("leak", "20.0", "still growing, by 2.0 MiB/s"),
            ("in_flight", "10.0", "new in the last 0.50 s, so perhaps only in use"),
        ]
        cache, leak, in_flight = (curve for _, curve, _, _ in found)
        assert (cache[1:], in_flight) == ("█" * 19, "_" * 19 + "█")
        assert sorted(leak) == list(leak) and len(set(leak)) == 8


def test_a_small_leak_is_listed_after_any_number_of_larger_caches(tmp_path: Path) -> None:
    caches = [blocks(f"cache{i}", 20, during=(0, 1)) for i in range(12)]
    drip = stack(["main", "drip"], 20, weight=KIB)
    recording = of_event(tmp_path / "leak.data", "leak", [*caches, drip])
    for text, largest in (recording.stderr, 3), (recording.report(), 10):
        assert re.findall(r"[_▁-█]  (\w+)", text)[1:] == [*["nearly"] * largest, "still"]
        assert re.search(r"20.0 KiB .* still growing, by 2.0 KiB/s\n +drip\n", text)


def test_from_leaves_out_the_blocks_of_the_start(held: Recording) -> None:
    assert folded(held, "--from", "5s") == {
        "app;main;in_flight;malloc": 10 * MIB,
        "app;main;leak;malloc": 10 * MIB,
    }
    assert re.search(r"10.0 MiB .* still growing, by 2.0 MiB/s", held.report("--from", "5s"))


def test_the_summary_has_each_event_by_itself(several: Recording) -> None:
    cpu, alloc = re.findall(r"(?s)Event \S+\n(.*?)\n\n", several.stderr)
    assert "compress" in cpu and "long[]" not in cpu
    assert "30.0 MiB  long[]" in alloc and "compress" not in alloc
    assert "the profile of leak is empty" in several.stderr
    assert re.findall(r"(\d+) samples of (\S+) .* (\d+) lost", several.stderr) == [
        ("200", "cpu-clock", "0"),
        ("40", "alloc", "7"),
        ("0", "leak", "0"),
    ]


def test_report_and_diff_choose_an_event(several: Recording) -> None:
    assert sum(folded(several).values()) == 200
    assert sum(folded(several, "--event", "alloc").values()) == 40 * MIB
    both = "diff", several.path, several.path
    assert "total went from 4096.0 to 4096.0" in unspool(*both, "--event", "alloc").stdout
    for command in both, ("report", several.path), ("report", several.path, "-f", "html"):
        refusal = unspool(*command, "--event", "malloc", status=1).stderr
        assert "has no event 'malloc'; it has cpu-clock, alloc, leak" in refusal


def diff(folder: Path, event: str, runs: Sequence[Sequence[Fields]], *options: Word) -> list[str]:
    paths = [of_event(folder / f"{i}.data", event, run).path for i, run in enumerate(runs)]
    return squeezed(unspool("diff", *paths, *options).stdout)


def test_a_diff_of_allocations_names_the_function_and_the_class(tmp_path: Path) -> None:
    runs = objects(MIB, arrays=300, strings=200), objects(MIB, arrays=900, strings=205)
    lines = diff(tmp_path, "alloc", runs)
    assert "In MiB/s, the total went from 50.0 to 110.5 (+121%)." in lines
    assert lines.count("+60.0 +200% 30.0 90.0 +60.0 Shop.fill") == 2  # as a cause, and by itself
    assert "+60.0 +200% 30.0 90.0 long[]" in lines
    assert not [line for line in lines if "Shop.name" in line or "String" in line]


def test_a_diff_of_throws_is_in_throws_per_second(tmp_path: Path) -> None:
    lines = diff(tmp_path, "exception", [objects(1, 400, 100), objects(1, 100, 100)])
    assert "In throws/s, the total went from 50.0 to 20.0 (-60%)." in lines
    assert "No function has more." in lines


def test_one_large_block_is_a_change_and_a_few_sampled_small_ones_are_not(tmp_path: Path) -> None:
    steady = blocks("steady", 100, size=64)
    large = blocks("load_table", 1, size=64 * MIB) | {"weight": 64 * MIB}
    lines = diff(tmp_path, "leak", [[steady], [steady, large, blocks("by_chance", 2, size=64)]])
    assert "In MiB, the total went from 100.0 to 166.0 (+66%)." in lines
    assert "+64.0 new 0.0 64.0 +0.0 load_table" in lines
    assert "by_chance" not in "\n".join(lines)


def test_a_diff_of_leaks_warns_of_runs_that_differ_in_length(
    held: Recording, tmp_path: Path
) -> None:
    twice = [blocks("leak", 40, during=(0, 20))]
    runs = held.path, of_event(tmp_path / "long.data", "leak", twice, duration=20 * SECOND).path
    assert "A steady leak holds more in the longer run" in unspool("diff", *runs).stdout
    per_second = unspool("diff", *runs, "--normalize", "time", "--match", "leak").stdout
    assert "In KiB/s, the total went from 2048.0 to 2048.0" in per_second


@pytest.fixture(scope="module")
def tab() -> Iterator[Browser]:
    with browser.chromium() as opened:
        yield opened


def wait_for_event(tab: Browser, name: str) -> None:
    def is_shown() -> bool:
        with contextlib.suppress(AssertionError):  # a page that is loading cannot be asked
            is_new = f" of {name} " in tab.text("#summary")
            return is_new and tab.evaluate("document.readyState") == "complete"
        return False

    harness.wait_until(is_shown, f"the page to show {name}")
    tab.settle()


def test_the_page_chooses_between_events(tab: Browser, several: Recording) -> None:
    tab.open(export(several, ".html"), "#search=fill")
    assert words(tab, "#events") == "cpu-clock alloc leak"
    assert "200 samples of cpu-clock" in tab.text("#summary")

    tab.click(tab.point("#events button:nth-child(2)"))
    wait_for_event(tab, "alloc")
    assert address(tab) == "#search=fill&event=alloc"
    assert tip(tab, 0.3, 4)[0] == "long[]" and "30.0 MiB, 75.0% of all" in tab.text("#tip")
    tab.press("Escape", "f")
    assert rows(tab)[0].split() == ["Shop.fill", "75.0%", "75.0%"]

    tab.press("e")
    wait_for_event(tab, "leak")
    assert "no sampled block is still held" in tab.text("main")
    tab.evaluate("history.back()")
    wait_for_event(tab, "alloc")

    tab.open(export(several, ".html", "--event", "alloc"))
    assert not tab.text("#events") and "40 samples of alloc" in tab.text("#summary")


def test_the_page_shows_how_held_memory_grew(tab: Browser, held: Recording) -> None:
    def heights() -> list[float]:
        """Of the curve at 15%, 50% and 90% of the run, as shares of the last."""
        column = "timeline.getContext('2d').getImageData(x, 0, 1, timeline.height - 16).data"
        drawn = f"x => {column}.filter((value, i) => i % 4 == 3 && value).length"
        beside = "[0, 2, 4].map(x => timeline.width * at + x)"  # there are gaps between the bars
        pixels = tab.evaluate(f"[0.15, 0.5, 0.9].map(at => Math.max(...{beside}.map({drawn})))")
        return [each / pixels[-1] for each in pixels]

    page = export(held, ".html")
    tab.open(page)
    assert "80.0 MiB, of which 20.0 MiB from the second half" in tab.text("#growth")
    tab.open(page, "#zoom=leak")
    assert "zoom, by time of allocation: 20.0 MiB, of which 10.0 MiB" in tab.text("#growth")
    assert heights()[0] < 0.3 < heights()[1] < 0.7
    tab.open(page, "#search=fill_cache")
    assert "50.0 MiB, of which 0 B from the second half" in tab.text("#growth")
    assert heights() == [1, 1, 1]
