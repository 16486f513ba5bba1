"""The HTML flame graph, used as a person would use it."""

from collections.abc import Iterator
from pathlib import Path

import browser
import harness
import pytest
import recordings
from browser import Browser
from recordings import fabricate, frame, stack

ROW = 19


@pytest.fixture(scope="module")
def tab() -> Iterator[Browser]:
    with browser.chromium() as opened:
        yield opened


def show(tab: Browser, recording: harness.Recording, *options: str) -> None:
    html = recording.path.with_suffix(".html")
    recording.report("-o", html, *options)
    tab.open(html)


@pytest.fixture
def page(tab: Browser, tmp_path: Path) -> Browser:
    """Its processes, from the left: db 29%, java 70%, tool 1%."""
    show(tab, recordings.service(tmp_path / "service.data"))
    return tab


def box(tab: Browser, across: float, depth: int) -> tuple[float, float]:
    return tab.point("#graph", across, depth * ROW + 9)


def tip(tab: Browser, across: float, depth: int) -> list[str]:
    tab.move(box(tab, across, depth))
    return tab.text("#tip").splitlines()


def colour(tab: Browser, across: float, depth: int) -> list[int]:
    where = f"graph.width * {across}, {depth * ROW + 2}, 1, 1"
    return list(tab.evaluate(f"[...graph.getContext('2d').getImageData({where}).data]"))


def test_a_frame_tells_its_share_kind_and_file_and_nothing_is_fetched(page: Browser) -> None:
    assert "1000 samples of cpu-clock" in page.text("#summary")
    assert tip(page, 0.4, 5) == [
        "Parser$Json.parse",
        "400 samples, 40.0% of all; self 40.0%",
        "java, inlined",
        "Parser.java",
    ]
    assert [url.rsplit("/", 1)[1] for url in page.requests] == ["service.html"]


def test_kinds_differ_in_colour_and_dark_differs_from_light(page: Browser) -> None:
    native, interpreted, compiled = (colour(page, 0.4, depth) for depth in (2, 3, 4))
    assert [each.index(max(each[:3])) for each in (native, compiled, interpreted)] == [0, 1, 2]
    assert "kernel 19.0%" in page.text("#legend")
    page.click(page.point("#theme"))
    assert sum(colour(page, 0.4, 2)) < sum(native) - 150


def test_a_click_zooms_in_and_one_on_a_caller_zooms_out(page: Browser) -> None:
    page.click(box(page, 0.1, 1))
    assert page.text("#status").startswith("db: 290 samples")
    assert tip(page, 0.99, 4)[:2] == [
        "vfs_read",
        "190 samples, 19.0% of all, 65.5% of the zoom; self 19.0%",
    ]
    page.click(box(page, 0.5, 0))
    assert tip(page, 0.5, 1)[0] == "java"


def test_search_marks_frames_and_counts_a_recursive_one_once(page: Browser) -> None:
    plain = colour(page, 0.1, 3)
    page.press(*"/QUERY")
    assert page.text("#matched") == "29.0% match"
    assert colour(page, 0.1, 3) != plain
    page.press(*"|defl.*")
    assert page.text("#matched") == "59.0% match"
    page.press("Escape", *"/r$Json")
    assert page.text("#matched") == "40.0% match"
    page.press("(")
    assert page.text("#matched") == "no match"


def test_a_range_on_the_timeline_keeps_only_its_samples(page: Browser) -> None:
    page.click(box(page, 0.5, 1))
    page.drag(page.point("#timeline", 0.501, 30), page.point("#timeline", 0.999, 30))
    assert page.text("#range") == "5 s to 10 s"
    assert page.text("#status").startswith("java: 300 samples")
    assert tip(page, 0.1, 4)[0] == "deflate"
    page.press("Escape")
    assert tip(page, 0.1, 0)[1].startswith("1,000 samples")


def test_the_reversed_view_merges_a_function_and_shows_its_callers(page: Browser) -> None:
    page.press("r")
    assert tip(page, 0.1, 1)[:2] == ["deflate", "400 samples, 40.0% of all"]
    page.click(box(page, 0.1, 1))
    assert [tip(page, across, 2)[0] for across in (0.7, 0.8)] == ["Server.run", "query"]


def test_hostile_names_stay_text(tab: Browser, tmp_path: Path) -> None:
    names = recordings.HOSTILE_NAMES
    frames = [frame(name, file=name, module=name) for name in names]
    show(tab, fabricate(tmp_path / "x.data", [stack(frames, process=names[1])], target=names[0]))
    assert tab.evaluate("document.title") == names[0]
    assert [tip(tab, 0.5, depth)[0] for depth in (1, 2, 3)] == [names[1], *names[:2]]
    assert tab.evaluate("[document.scripts.length, document.images.length]") == [3, 0]


def test_a_stack_deeper_than_a_canvas_can_be_scrolled_to_its_end(
    tab: Browser, tmp_path: Path
) -> None:
    show(tab, fabricate(tmp_path / "deep.data", [stack(["again"] * 4000 + ["end"])]))
    tab.evaluate("scroller.scrollTop = 1e6")
    tab.settle()
    tab.move(tab.point("#graph", 0.5, tab.evaluate("graph.clientHeight") - 18))
    assert tab.text("#tip").startswith("end\n")


def test_blocked_time_is_shown_as_time(tab: Browser, tmp_path: Path) -> None:
    stacks = [stack(["a_nap"], 1, weight=9 * 10**9), stack(["b_poll"], 100)]
    show(tab, fabricate(tmp_path / "off.data", stacks, event="off-cpu"))
    assert tip(tab, 0.8, 2)[:2] == ["a_nap", "9 s, 90.0% of all; self 90.0%"]
    tab.drag(tab.point("#timeline", 0.501, 30), tab.point("#timeline", 0.999, 30))
    assert tip(tab, 0.5, 2)[1].startswith("4 s")


def test_an_empty_profile_says_why(tab: Browser, tmp_path: Path) -> None:
    show(tab, fabricate(tmp_path / "empty.data", []))
    assert "off-cpu" in tab.text("#empty")


def test_a_diff_is_red_where_hotter_and_can_show_what_is_gone(tab: Browser, tmp_path: Path) -> None:
    before = fabricate(tmp_path / "a", [stack(["a"], 100), stack(["b"], 400), stack(["c"], 500)])
    stacks = [stack(["a"], 600), stack(["b"], 200)]
    after = fabricate(tmp_path / "b", stacks, duration=20 * recordings.SECOND)
    harness.unspool("diff", before.path, after.path, "-o", tmp_path / "diff.html")
    tab.open(tmp_path / "diff.html")
    assert tip(tab, 0.3, 2)[:2] == ["a", "before 10% of a CPU, after 30% of a CPU (+200.0%)"]
    hotter, colder = colour(tab, 0.3, 2), colour(tab, 0.9, 2)
    assert hotter[0] > hotter[2] + 40
    assert colder[2] > colder[0] + 40
    tab.click(tab.point("#before"))
    assert tip(tab, 0.9, 2)[:2] == ["c", "before 50% of a CPU, after 0% of a CPU (gone)"]
