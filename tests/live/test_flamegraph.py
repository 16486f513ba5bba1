"""The HTML flame graph, used in Chromium and in Firefox as a person would use it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import parse_qsl

import browser
import harness
import pytest
import recordings
from browser import Browser
from recordings import SECOND, Fields, fabricate, frame, stack

ROW = 19
DOWN, UP, LEFT, RIGHT = "ArrowDown", "ArrowUp", "ArrowLeft", "ArrowRight"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request: pytest.FixtureRequest) -> Iterator[Browser]:
    with getattr(browser, request.param)() as opened:
        yield opened


def show(tab: Browser, recording: harness.Recording, *options: str, fragment: str = "") -> None:
    html = recording.path.with_suffix(".html")
    recording.report("-o", html, *options)
    tab.open(html, fragment)


def show_diff(
    tab: Browser, folder: Path, before: Sequence[Fields], after: Sequence[Fields], *options: str
) -> None:
    runs = fabricate(folder / "a", before).path, fabricate(folder / "b", after).path
    harness.unspool("diff", *runs, *options, "-o", folder / "diff.html")
    tab.open(folder / "diff.html")


@pytest.fixture
def service(tmp_path: Path) -> harness.Recording:
    """Its processes, from the left: db 29%, java 70%, tool 1%."""
    return recordings.service(tmp_path / "service.data")


@pytest.fixture
def page(tab: Browser, service: harness.Recording) -> Browser:
    show(tab, service)
    return tab


@pytest.fixture
def hairlines(tab: Browser, tmp_path: Path) -> Browser:
    """Of 20,000 samples, the 10 that are in hash tables are far thinner than a pixel."""
    stacks = [
        stack(["main", "load", "HashMap.get"], 3),
        stack(["main", "load", "read"], 9_997),
        stack(["main", "save", "HashSet.add", "HashMap.put"], 5),
        stack(["main", "save", "HashMap.get"], 2),
        stack(["main", "save", "write"], 4_993),
        stack(["main", "think"], 5_000),
    ]
    show(tab, fabricate(tmp_path / "hairlines.data", stacks))
    return tab


def box(tab: Browser, across: float, depth: int) -> browser.Point:
    return tab.point("#graph", across, depth * ROW + 9)


def tip(tab: Browser, across: float, depth: int) -> list[str]:
    tab.move(box(tab, across, depth))
    return tab.text("#tip").splitlines()


def colour(tab: Browser, across: float, depth: int, down: int = 2) -> list[int]:
    where = f"graph.width * {across}, {depth * ROW + down}, 1, 1"
    return list(tab.evaluate(f"[...graph.getContext('2d').getImageData({where}).data]"))


def words(tab: Browser, selector: str) -> str:
    return " ".join(tab.text(selector).split())


def rows(tab: Browser, selector: str = "#rows tr") -> list[str]:
    cells = "[...row.children].map(cell => cell.textContent).join(' ')"
    return list(tab.evaluate(f"[...document.querySelectorAll('{selector}')].map(row => {cells})"))


def address(tab: Browser) -> str:
    return str(tab.evaluate("location.hash"))


def cursor(tab: Browser) -> str:
    """What a screen reader is given for the frame that the keyboard is on."""
    item = "document.getElementById(scroller.getAttribute('aria-activedescendant'))"
    return str(tab.evaluate(f"{item}.getAttribute('aria-label')"))


def pick_second_half(tab: Browser) -> None:
    tab.drag(tab.point("#timeline", 0.502, 30), tab.point("#timeline", 0.999, 30))


def search(tab: Browser, text: str) -> str:
    """Pastes `text` into the search field, and gives what the page says of the matches."""
    tab.evaluate(f"(search.value = {text!r}, search.dispatchEvent(new Event('input')))")
    return tab.text("#matched")


def test_a_frame_tells_its_share_kind_and_file_and_nothing_is_fetched(page: Browser) -> None:
    assert "1000 samples of cpu-clock" in page.text("#summary")
    assert page.text("#filters") == ""
    assert tip(page, 0.4, 5) == [
        "Parser$Json.parse",
        "400 samples, 40.0% of all; self 40.0%",
        "java, inlined",
        "Parser.java",
    ]
    assert page.requests == []
    assert page.evaluate("document.querySelectorAll('[src], [href]').length") == 0


def test_namesakes_each_tell_their_own_file(tab: Browser, tmp_path: Path) -> None:
    billing, mail = (frame("run", "python", "interpreted", file=f"/app/{n}.py") for n in "bm")
    show(tab, fabricate(tmp_path / "x.data", [stack([billing], 30), stack([mail], 70)]))
    assert [tip(tab, across, 2)[::3] for across in (0.1, 0.9)] == [
        ["run (b.py)", "/app/b.py"],
        ["run (m.py)", "/app/m.py"],
    ]
    assert search(tab, "^run$") == "Matches: 100.0% of all"
    assert search(tab, "app/m.py") == search(tab, "run (m.py)") == "Matches: 70.0% of all"


def test_kinds_differ_in_colour_and_dark_differs_from_light(page: Browser) -> None:
    native, interpreted, compiled = (colour(page, 0.4, depth) for depth in (2, 3, 4))
    assert [each.index(max(each[:3])) for each in (native, compiled, interpreted)] == [0, 1, 2]
    assert "kernel 19.0%" in page.text("#legend")
    page.click(page.point("#theme"))
    assert sum(colour(page, 0.4, 2)) < sum(native) - 150


def contrast(first: Sequence[int], second: Sequence[int]) -> float:
    """The ratio that WCAG 2 defines."""

    def luminance(rgb: Sequence[int]) -> float:
        parts = (each / 255 for each in rgb[:3])
        linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
        return sum(w * c for w, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    darker, lighter = sorted(map(luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)


def test_text_stands_out_in_both_themes(tab: Browser, tmp_path: Path) -> None:
    frames = [frame(f"j{n}", "java", tier) for tier in recordings.TIERS for n in (tier, tier * 2)]
    frames += [frame("k", "kernel"), frame("i", flags=recordings.INLINED), frame("[stale]", "none")]
    show(tab, fabricate(tmp_path / "x.data", [stack(frames)]))

    def style(name: str) -> list[int]:
        text = tab.evaluate(f"getComputedStyle(document.body).getPropertyValue('--{name}')")[1:]
        return list(bytes.fromhex(text if len(text) == 6 else "".join(c * 2 for c in text)))

    for _ in "light", "dark":
        fills = [colour(tab, 0.9, depth) for depth in range(len(frames) + 2)]
        search(tab, "app")
        fills.append(colour(tab, 0.9, 1))
        assert min(contrast(style("ink"), fill) for fill in fills) >= 4.5
        papers = [style(name) for name in ("page", "panel", "chosen")]
        for ink in map(style, ("text", "faint", "found", "accent")):
            assert min(contrast(ink, paper) for paper in papers) >= 4.5
        tab.press("Escape", "t")


def test_a_click_zooms_in_and_one_on_a_caller_zooms_out(page: Browser) -> None:
    page.click(box(page, 0.1, 1))
    assert words(page, "#status").startswith("db: 290 samples")
    assert tip(page, 0.99, 4)[:2] == [
        "vfs_read",
        "190 samples, 19.0% of all, 65.5% of the zoom; self 19.0%",
    ]
    page.click(box(page, 0.5, 0))
    assert tip(page, 0.5, 1)[0] == "java"


def test_a_range_on_the_timeline_keeps_only_its_samples(page: Browser) -> None:
    page.click(box(page, 0.5, 1))
    pick_second_half(page)
    assert page.text("#range") == "5 s to 10 s"
    assert words(page, "#status") == "java: 300 samples, 66.8% of the range"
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
    recording = fabricate(tmp_path / "x.data", [stack(frames, process=names[1])], target=names[0])
    show(tab, recording, "--match", names[0])
    assert [tip(tab, 0.5, depth)[0] for depth in (1, 2, 3)] == [names[1], *names[:2]]
    tab.click(box(tab, 0.5, 3))
    tab.open(recording.path.with_suffix(".html"), address(tab))
    assert tab.text("#status-name") == f"{names[1]}:"
    tab.press("f", "n", "n")
    assert names[0] in tab.text("#filters")
    assert any(row.startswith(names[0]) for row in rows(tab))
    assert tab.evaluate("document.title") == names[0]
    assert tab.evaluate("[document.scripts.length, document.images.length]") == [3, 0]


def test_a_deep_stack_scrolls_to_its_end_and_escape_returns_to_the_top(
    tab: Browser, tmp_path: Path
) -> None:
    show(tab, fabricate(tmp_path / "deep.data", [stack(["again"] * 4000 + ["end"])]))
    tab.evaluate("scroller.scrollTop = 1e6")
    tab.settle()
    end = tab.point("#graph", 0.5, tab.evaluate("graph.clientHeight") - 18)
    tab.move(end)
    assert tab.text("#tip").startswith("end\n")
    tab.click(end)
    link = address(tab)
    assert len(link) < 40
    tab.press("Escape")
    assert (tab.evaluate("scroller.scrollTop"), address(tab)) == (0, "")
    tab.open(tmp_path / "deep.html", link)
    assert tab.evaluate("scroller.scrollTop") > 3900 * ROW
    tab.press("/", "e", "Escape")
    assert (tab.evaluate("scroller.scrollTop"), address(tab)) == (0, "")


def test_blocked_time_is_shown_as_time(tab: Browser, tmp_path: Path) -> None:
    stacks = [stack(["a_nap"], 1, weight=9 * 10**9), stack(["b_poll"], 100)]
    show(tab, fabricate(tmp_path / "off.data", stacks, event="off-cpu"))
    assert tip(tab, 0.8, 2)[:2] == ["a_nap", "9 s, 90.0% of all; self 90.0%"]
    pick_second_half(tab)
    assert tip(tab, 0.5, 2)[1].startswith("4 s")


def test_a_phone_keeps_the_figures_of_a_long_name(tab: Browser, tmp_path: Path) -> None:
    name = "com.example." + "VeryLong" * 20
    stacks = [stack([name, frame(tier, "java", tier)], 25) for tier in recordings.TIERS]
    tab.resize(390, 700)
    try:
        show(tab, fabricate(tmp_path / "x.data", stacks))
        tab.click(box(tab, 0.5, 2))
        tab.press("f", "n", "Escape", DOWN, DOWN, "Enter")
        assert tab.text("#status-figures") == "100 samples, 100.0% of all"
        for part in "#status-figures", "#legend", "#panel", "#keys":
            bounds = tab.bounds(part)
            assert bounds["left"] >= 0 and bounds["right"] <= 390 and bounds["bottom"] <= 700
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    finally:
        tab.resize(browser.WIDTH, browser.HEIGHT)


# ---- The address


def view(tab: Browser) -> list[object]:
    texts = [words(tab, part) for part in ("#status", "#range", "#matched", "#legend", "#notice")]
    pressed = "[...document.querySelectorAll('[aria-pressed=true]')].map(each => each.id)"
    listed = rows(tab) if tab.text("#count") else []
    return [*texts, listed, tab.evaluate(f"[search.value, {pressed}]")]


def test_back_forward_a_reload_and_a_link_restore_the_view(page: Browser, tmp_path: Path) -> None:
    views = [view(page)]
    for step in (
        lambda: page.press("r"),
        lambda: page.click(box(page, 0.1, 1)),
        lambda: page.click(box(page, 0.9, 2)),
        lambda: pick_second_half(page),
        lambda: page.click(page.point("#hide-kernel")),
        lambda: page.press(*"/er"),
        lambda: page.click(page.point("#sort-self")),
    ):
        step()
        assert view(page) != views[-1]
        views.append(view(page))
    link = address(page)
    fields = dict(parse_qsl(link[1:]))
    assert fields.pop("path")
    assert fields == {
        **{"zoom": "query", "from": "5", "to": "10", "search": "er"},
        **{"reverse": "1", "hide": "kernel", "sort": "self"},
    }
    for earlier in views[-2::-1]:
        page.go(-1)
        assert view(page) == earlier
    page.go(3)
    assert view(page) == views[3]
    page.open(tmp_path / "service.html", link)
    assert view(page) == views[-1]


def test_a_link_outlasts_a_page_that_is_made_again(
    page: Browser, service: harness.Recording
) -> None:
    page.click(box(page, 0.05, 5))
    page.drag(page.point("#timeline", 0.602, 30), page.point("#timeline", 0.798, 30))
    link = address(page)
    show(page, service, "--process", "db", "--from", "4", fragment=link)
    assert words(page, "#status").startswith("deflate: 20 samples")
    assert [tip(page, 0.5, depth)[0] for depth in (1, 4)] == ["db", "query"]
    assert (page.text("#range"), page.text("#notice")) == ("6 s to 8 s", "")
    show(page, service, "--threads", fragment=link)
    assert words(page, "#status").startswith("deflate: 120 samples")
    assert "largest place" in page.text("#notice")


def test_an_address_that_makes_no_sense_gives_the_whole_graph(page: Browser) -> None:
    for fragment, notice in {
        "%E0%A4%A&&=&from=x&to=NaN&sort=constructor&hide=__proto__&function=0&before=1": "",
        "zoom=%3Cb%3Enothing&path=%00": "The link zooms to <b>nothing, which has no samples here.",
        "from=1e999&to=-4": "The link's range of time is not on this page.",
    }.items():
        listen = "addEventListener('hashchange', () => done(), {once: true})"
        page.evaluate(f"new Promise(done => ({listen}, location.hash = '{fragment}'))")
        assert page.text("#notice") == notice
        assert cursor(page) == "all: 1,000 samples, 100.0% of all"


# ---- The keyboard and screen readers


def test_the_keyboard_reaches_reads_and_zooms_a_frame_that_is_not_drawn(hairlines: Browser) -> None:
    tab = hairlines
    tab.press(DOWN, DOWN, DOWN, RIGHT, DOWN)
    assert cursor(tab).startswith("write: 4,993 samples")
    tab.press(LEFT, DOWN)
    name, figures = "HashMap.put", "5 samples, 0.025% of all; self 0.025%"
    assert tab.text("#tip").splitlines()[:2] == [name, figures]
    assert tab.count_accessible("treeitem", f"{name}: {figures}. native") == 1
    assert max(colour(tab, 0.503, 5, down=1)[:3]) < 40  # the cursor's outline
    tab.press("Enter")
    assert words(tab, "#status") == f"{name}: {figures}"
    tab.press(UP, "Home")
    assert words(tab, "#status").startswith("HashMap.get: 2 samples")
    tab.press("Backspace")
    assert words(tab, "#status").startswith("save: 5,000 samples")


def test_a_screen_reader_finds_frames_in_a_tree_of_bounded_size(
    tab: Browser, tmp_path: Path
) -> None:
    stacks = [stack(["hot"], 500), *(stack([f"f{n:03}"]) for n in range(500))]
    show(tab, fabricate(tmp_path / "wide.data", stacks))
    assert tab.count_accessible("tree", "Flame graph") == 1
    assert tab.count_accessible("treeitem", "hot: 500 samples, 50.0% of all; self 50.0%. native")
    assert 100 < tab.count_accessible("treeitem") < 400
    tab.press(DOWN, DOWN, LEFT)
    assert tab.count_accessible("treeitem", "f499: 1 sample, 0.10% of all; self 0.10%. native")


def test_the_keyboard_picks_a_range(page: Browser) -> None:
    assert page.count_accessible("slider", "Start of the range") == 1
    page.press("Shift+Tab", *[LEFT] * 5, "Shift+Tab", *[RIGHT] * 5)
    assert page.text("#range") == "200 ms to 9.8 s"
    assert page.evaluate("getComputedStyle(timeline).outlineStyle") == "solid"
    page.press("End")
    assert page.text("#range") == "9.76 s to 9.8 s"
    page.go(-1)
    assert page.text("#range") == "0 s to 9.8 s"


# ---- Search


def test_search_marks_frames_and_counts_a_recursive_one_once(page: Browser) -> None:
    plain = colour(page, 0.1, 3)
    page.press(*"/QUERY")
    assert page.text("#matched") == "Matches: 29.0% of all"
    assert rows(page) == ["query 0% 29.0%"]
    assert colour(page, 0.1, 3) != plain
    page.press(*"|defl.*")
    assert page.text("#matched") == "Matches: 59.0% of all"
    page.click(box(page, 0.5, 1))
    assert page.text("#matched") == "Matches: 59.0% of all, 42.9% of the zoom"
    page.press("Escape")
    assert search(page, "r$Json") == "Matches: 40.0% of all"
    assert search(page, "[truncated: no unwind info]") == "Matches: 1.0% of all"
    assert search(page, "[stale]") == search(page, "r$Json(") == "No match"
    pick_second_half(page)
    assert search(page, "parse") == "No match in this range"


def test_search_lists_thin_matches_marks_where_they_hide_and_steps_to_each(
    hairlines: Browser,
) -> None:
    tab = hairlines
    for text in "hashmap ", " HashMap", "Hash[MS]", "Hash(Map|Set) ":
        assert search(tab, text) == "Matches: 0.050% of all"
    assert sorted(rows(tab)) == [
        "HashMap.get 0.025% 0.025%",
        "HashMap.put 0.025% 0.025%",
        "HashSet.add 0% 0.025%",
    ]
    load, save, think = (colour(tab, across, 3, down=16)[:3] for across in (0.4, 0.7, 0.9))
    assert load == save == [0xA8, 0x12, 0x8F] != think
    assert tip(tab, 0.4, 3)[-1] == "Matches below it: 0.015% of all"
    tab.press("/")
    visited = []
    for key in "Enter", "Enter", "Enter", "Enter", "Shift+Enter":
        tab.press(key)
        visited.append(cursor(tab).split(",")[0])
        assert tab.bounds("[aria-selected=true]")["width"] > 150
    assert visited == ["HashMap.get", "HashMap.put", "HashSet.add", "HashMap.get", "HashSet.add"]
    tab.press("Enter")
    assert tab.text("#place") == "Place 1 of 2: 0.015% of all"
    tab.click(tab.point("#next-place"))
    assert cursor(tab).startswith("HashMap.get, a match: 2 samples")


# ---- The table


def test_the_table_sorts_and_gives_callers_and_callees(page: Browser) -> None:
    page.press("f")
    assert rows(page)[:3] == [
        "Parser$Json.parse 40.0% 40.0%",
        "deflate 40.0% 40.0%",
        "vfs_read 19.0% 19.0%",
    ]
    page.click(page.point("#sort-total"))
    assert rows(page)[:2] == ["Server.run 0% 70.0%", "start 0% 70.0%"]
    page.press("Enter")
    assert rows(page)[0].endswith(" 1.0%")
    page.click(page.point("#sort-name"))
    page.press("Tab", "Tab", "Tab", "End", UP, UP, "Enter")
    assert page.text("#selected-name") == "query"
    assert rows(page, "#callers li") == ["main 29.0%", "query 10.0%"]
    assert rows(page, "#callees li") == ["vfs_read 19.0%", "deflate 10.0%", "query 10.0%"]
    page.click(page.point("#callees li:nth-child(2) button"))
    assert rows(page, "#callers li") == ["Server.run 30.0%", "query 10.0%"]
    assert rows(page, "#callees li") == ["None"]
    page.click(box(page, 0.1, 1))
    assert "deflate 40.0% 40.0% 34.5%" in rows(page)


def test_a_long_table_grows_on_request_and_the_keys_are_listed(
    tab: Browser, tmp_path: Path
) -> None:
    show(tab, fabricate(tmp_path / "x.data", [stack([f"f{n}" for n in range(120)])]))
    tab.press("f")
    assert len(rows(tab)) == 100
    tab.evaluate("more.focus()")
    tab.press("Enter")
    assert len(rows(tab)) == 120
    tab.press("/", "9", "Tab", "?")
    assert "Move from frame to frame" in tab.text("#help")
    tab.press("Escape")
    assert (tab.text("#help"), address(tab)) == ("", "#search=9&table=1")


# ---- Tiers and layers


def test_each_sample_counts_for_its_own_tier(tab: Browser, tmp_path: Path) -> None:
    slow, fast = (frame("work", "java", tier) for tier in ("interpreted", "optimized"))
    stacks = [
        stack(["a", slow], 100, during=(0, 5)),
        stack(["b", slow], 100, during=(5, 10)),
        stack(["b", fast], 700, during=(0, 5)),
        stack(["b", fast, "memcpy"], 100, during=(0, 5)),
    ]
    show(tab, fabricate(tmp_path / "x.data", stacks))
    whole = "Self, of all: native 10.0% compiled 70.0% interpreted 20.0%"
    assert words(tab, "#legend") == whole
    assert tip(tab, 0.5, 3)[2] == "java, compiled 88.9%, interpreted 11.1%"
    tab.click(box(tab, 0.5, 2))
    assert words(tab, "#legend").endswith("zoom: native 11.1% compiled 77.8% interpreted 11.1%")
    tab.press("r")
    assert words(tab, "#legend") == whole
    assert tip(tab, 0.5, 1)[2] == "java, compiled 77.8%, interpreted 22.2%"
    red, green, blue, _ = colour(tab, 0.5, 1)
    assert green > max(red, blue)
    tab.press("h")
    assert words(tab, "#legend") == "Self, of all: compiled 80.0% interpreted 20.0%"
    pick_second_half(tab)
    assert words(tab, "#legend") == "Self, of the range: interpreted 100.0%"
    assert tip(tab, 0.5, 1)[2] == "java, interpreted"


def test_hidden_layers_fold_into_their_callers(tab: Browser, tmp_path: Path) -> None:
    view_, helper = (frame(name, "python", "interpreted") for name in ("view", "helper"))
    call, evaluate = (frame(name, module="/usr/bin/python3.11") for name in ("call", "evaluate"))
    stacks = [
        stack([evaluate, view_, call, helper], 20),
        stack([evaluate, view_, evaluate, helper, "read", frame("vfs_read", "kernel")], 50),
        stack([evaluate, view_, "memcmp"], 30),
    ]
    recording = fabricate(tmp_path / "x.data", stacks)
    show(tab, recording)
    tab.click(box(tab, 0.5, 5))
    tab.click(tab.point("#hide-runtime"))
    assert words(tab, "#status") == "helper: 70 samples, 70.0% of all; self 20.0%"
    tab.click(tab.point("#hide-kernel"))
    assert tip(tab, 0.5, 4)[:2] == [
        "read",
        "50 samples, 50.0% of all, 71.4% of the zoom; self 50.0%",
    ]
    assert "hidden frames match" in search(tab, "vfs_read")
    show(tab, recording, "--hide", "kernel,native", fragment="#table=1")
    assert rows(tab) == ["helper 70.0% 70.0%", "view 30.0% 100.0%"]
    tab.press("h")
    assert rows(tab)[0] == "vfs_read 50.0% 50.0%"
    assert "hide=none" in address(tab)


# ---- Empty and filtered pages


def test_an_empty_profile_says_why(tab: Browser, tmp_path: Path) -> None:
    show(tab, fabricate(tmp_path / "empty.data", []))
    tab.press(DOWN, "Enter", "f", "n", "r")
    assert "off-cpu" in tab.text("#empty")


def test_a_filtered_page_says_so_and_keeps_the_times_of_the_run(
    tab: Browser, service: harness.Recording
) -> None:
    show(tab, service, "--from", "6", "--to", "8", "-l", "namespace=shop", "-x", "a|b$c")
    assert tab.text("#filters").startswith(
        "Filtered by --label namespace=shop --exclude 'a|b$c' --from 6s --to 8s, which keeps 0 of"
    )
    assert tab.text("#empty") == "No samples: none of the 1000 in the recording passes all filters."
    show(tab, service, "--from", "6", "--to", "8", "-p", "java")
    assert tab.text("#filters").endswith("keeps 120 of the 1000 samples of a run of 10.0 s.")
    assert tab.text("#range") == "6 s to 8 s"
    pick_second_half(tab)
    assert (tab.text("#range"), address(tab)) == ("7 s to 8 s", "#from=7&to=8")


# ---- Diffs


def test_a_diff_is_red_where_hotter_and_can_show_what_is_gone(tab: Browser, tmp_path: Path) -> None:
    before = fabricate(tmp_path / "a", [stack(["a"], 100), stack(["b"], 400), stack(["c"], 500)])
    stacks = [stack(["a"], 600), stack(["b"], 200)]
    after = fabricate(tmp_path / "b", stacks, duration=20 * SECOND)
    harness.unspool("diff", before.path, after.path, "-o", tmp_path / "diff.html")
    tab.open(tmp_path / "diff.html")
    assert tip(tab, 0.3, 2)[:2] == ["a", "before 10% of a CPU, after 30% of a CPU (+200.0%)"]
    hotter, colder = colour(tab, 0.3, 2), colour(tab, 0.9, 2)
    assert hotter[0] > hotter[2] + 40
    assert colder[2] > colder[0] + 40
    tab.click(tab.point("#before"))
    gone = "before 50% of a CPU, after 0% of a CPU (gone)"
    assert tip(tab, 0.9, 2)[:2] == ["c", gone]
    tab.press("b", "f")
    assert rows(tab) == ["c 50 0 -50 -50", "b 40 10 -30 -30", "a 10 30 +20 +20"]
    tab.press(*"/^c$")
    assert tab.text("#matched") == f"Matches: {gone}"
    tab.press("Enter")
    assert cursor(tab).startswith(f"c, a match: {gone}")
    assert "before=1" in address(tab)


def test_a_diff_gives_small_figures_their_digits(tab: Browser, tmp_path: Path) -> None:
    runs = ([stack(["rare"], count, weight=100)] for count in (200, 400))
    show_diff(tab, tmp_path, *runs)
    assert tip(tab, 0.5, 2)[1] == "before 0.0002% of a CPU, after 0.0004% of a CPU (+100.0%)"


def test_a_diff_calls_noise_what_its_text_leaves_out(tab: Browser, tmp_path: Path) -> None:
    counts = {f"new{n}": (0, n) for n in range(1, 30, 2)} | {"steady": (2000, 2050)}
    counts |= {f"less{n}": (200, n) for n in range(80, 200, 8)}
    before, after = (
        [stack([name], each[run]) for name, each in counts.items() if each[run]] for run in (0, 1)
    )
    show_diff(tab, tmp_path, before, after)
    assert tip(tab, 0.9, 2)[1].endswith("(within noise)")
    assert len(set(colour(tab, 0.9, 2)[:3])) == 1  # grey
    tab.press("f")
    changed = {row.split()[0] for row in rows(tab) if not row.endswith("~")}
    assert {"new29", "less80"} <= changed and not {"new1", "less192"} & changed
    text = harness.unspool("diff", tmp_path / "a", tmp_path / "b", "--min-percent", "0.001").stdout
    assert changed == set(text.split()) & set(counts)
    assert (
        search(tab, "^new1$") == "Matches: before 0% of a CPU, after 0.1% of a CPU (within noise)"
    )


def test_a_diff_that_filters_emptied_says_so(tab: Browser, tmp_path: Path) -> None:
    show_diff(tab, tmp_path, [stack(["old"], 50)], [stack(["new"], 60)], "--match", "old")
    assert "none of the 60 in the recording passes all filters" in tab.text("#empty")
    assert "--match old" in tab.text("#filters")
