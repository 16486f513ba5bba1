"""The flame graph as an SVG, which must be readable with no script."""

import xml.etree.ElementTree as ET
from pathlib import Path

import browser
import exports
import harness
import pytest
import recordings
from exports import SVG, boxes, captions, export, folded
from harness import Recording, unspool
from recordings import SECOND, fabricate, frame, stack


@pytest.fixture(scope="module")
def service(tmp_path_factory: pytest.TempPathFactory) -> Recording:
    return recordings.service(tmp_path_factory.mktemp("svg") / "service.data")


def test_it_explains_itself_without_a_script(service: Recording) -> None:
    path = export(service, ".svg")
    elements = {element.tag.removeprefix(SVG) for element in ET.parse(path).iter()}
    assert elements == {"svg", "g", "rect", "text", "title"}
    text = captions(path)
    assert text[:2] == [
        "app --serve",
        "1000 samples of cpu-clock in 10.0 s, 99.0% complete, 3 lost",
    ]
    assert {"native 41.0%", "kernel 19.0%", "inlined 40.0%", "interpreted 0.0%"} <= set(text)
    whole, *frames = boxes(path)
    for box in frames:
        count = int(box.figures.split()[0])
        assert box.figures == f"{count} samples, {count / 10:.2f}%"
        assert box.width == pytest.approx(whole.width * count / 1000, abs=0.6)
        assert box.label == box.path[-1] or count == 10
    assert captions(export(service, ".svg", "--title", "a <b> & c"))[0] == "a <b> & c"


@pytest.mark.parametrize(
    "options",
    ["--lines --kinds --hidden", "--threads -g pod", "--merge --qualified", "--hide kernel,native"],
)
def test_it_heeds_the_options_for_names(service: Recording, options: str) -> None:
    path = export(service, ".svg", *options.split())
    assert exports.svg_stacks(path) == folded(service, *options.split())


def test_reversed_it_starts_from_the_innermost_frames(service: Recording) -> None:
    stacks = {";".join(names.split(";")[::-1]): n for names, n in folded(service).items()}
    assert exports.svg_stacks(export(service, ".svg", "--reverse")) == stacks


def test_waits_are_drawn_by_their_time(tmp_path: Path) -> None:
    stacks = [stack(["long"], 1, weight=3 * SECOND), stack(["short"], 100)]
    path = export(fabricate(tmp_path / "waits.data", stacks, event="off-cpu"), ".svg")
    figures = {box.path: box.figures for box in boxes(path)}
    assert figures["app", "long"] == "3.00 s, 75.00%"


def test_the_legend_counts_each_tier_of_one_function(tmp_path: Path) -> None:
    stacks = [
        stack([frame("A.run", "java", tier)], count)
        for tier, count in (("interpreted", 3), ("optimized", 7))
    ]
    text = captions(export(fabricate(tmp_path / "tiers.data", stacks), ".svg"))
    assert {"interpreted 30.0%", "compiled 70.0%"} <= set(text)


def test_an_empty_picture_says_why(tmp_path: Path) -> None:
    path = export(fabricate(tmp_path / "empty.data", [], lost=4), ".svg")
    assert "all 4 samples were lost" in captions(path)[-1]


def test_a_picture_that_filters_emptied_names_them(service: Recording, tmp_path: Path) -> None:
    service.report("-p", "db", "-m", "Server", "-o", tmp_path / "none.svg")
    text = " ".join(" ".join(ET.parse(tmp_path / "none.svg").getroot().itertext()).split())
    assert "Filtered by --process db --match Server, which keeps 0 of the 1000" in text
    assert "none of the 1000 in the recording passes all filters" in text


def test_a_browser_shows_it_as_an_image_with_every_name_inside_its_frame(tmp_path: Path) -> None:
    names = ["W" * 300, "org.example.shop.billing.Invoice.add", *exports.AWKWARD_NAMES]
    stacks = [stack([name], count) for name, count in zip(names, [9, 9] + [4] * 20, strict=False)]
    path = export(fabricate(tmp_path / "names.data", stacks, target="M" * 250), ".svg")
    assert "Invoice.add" in [box.label for box in boxes(path)]
    (tmp_path / "page.html").write_text(f'<img src="{path.name}">')
    with browser.chromium() as tab:
        tab.open(tmp_path / "page.html")
        width = tab.evaluate("(i => i.decode().then(() => i.naturalWidth))(document.images[0])")
        assert width == int(ET.parse(path).getroot().attrib["width"])
        tab.open(path)
        room = tab.evaluate("""[...document.querySelectorAll("text")].map(text => {
            const own = text.getBBox(), frame = text.parentNode.querySelector("rect").getBBox();
            return frame.x + frame.width - own.x - own.width;
        })""")
    assert len(room) > len(names) and min(room) >= 0


@pytest.mark.parametrize("options", ["", "--reverse"])
def test_a_huge_profile_keeps_its_widest_frames(tmp_path: Path, options: str) -> None:
    thin = [stack([f"thin{i}", *["down"] * 30, f"end{i}"]) for i in range(1500)]
    recording = fabricate(tmp_path / "wide.data", [*thin, stack(["hot"] * 60, 500)])
    path = export(recording, ".svg", *options.split())
    titles = [title.text or "" for title in ET.parse(path).iter(f"{SVG}title")]
    assert len(titles) <= 20_000 and path.stat().st_size < 4 << 20
    assert titles.count("hot (500 samples, 25.00%)") == 60
    assert "Frames of up to 0.050% are left out" in captions(path)[-1]


def test_the_deepest_stack_still_renders(tmp_path: Path) -> None:
    path = export(fabricate(tmp_path / "deep.data", [stack(["again"] * 2200)]), ".svg")
    assert int(ET.parse(path).getroot().attrib["height"]) < 32768
    assert captions(path)[-1] == "Rows past the first 2000 are left out."


def hue(box: exports.Box) -> str:
    red, _, blue = bytes.fromhex(box.colour[1:])
    return "red" if red > blue else "blue" if blue > red else "grey"


@pytest.mark.parametrize("options", ["", "--reverse"])
def test_a_diff_colours_only_what_is_beyond_noise(tmp_path: Path, options: str) -> None:
    counts = {
        "before": {"steady": 300, "slower": 100, "fixed": 400, "rare": 4},
        "after": {"steady": 310, "slower": 300, "added": 200, "chance": 4},
    }
    before, after = (
        fabricate(tmp_path / f"{run}.data", [stack(["main", name], n) for name, n in own.items()])
        for run, own in counts.items()
    )
    path = tmp_path / "diff.svg"
    unspool("diff", before.path, after.path, "-o", path, *options.split())
    exports.run(harness.program("rsvg-convert"), path, "-o", tmp_path / "diff.png")

    drawn = boxes(path)
    split = [box.y for box in drawn if not box.path][1]
    depth = 1 if options else 3
    leaves = [box for box in drawn if len(box.path) == depth]
    later = {box.path[-1]: (hue(box), box.figures) for box in leaves if box.y < split}
    earlier = {box.path[-1]: hue(box) for box in leaves if box.y > split}
    assert later == {
        "added": ("red", "0.0 to 20.0 % of a CPU, only after"),
        "chance": ("grey", "0.0 to 0.40 % of a CPU, within noise"),
        "slower": ("red", "10.0 to 30.0 % of a CPU, +200%"),
        "steady": ("grey", "30.0 to 31.0 % of a CPU, within noise"),
    }
    assert earlier == {"fixed": "blue", "rare": "grey", "slower": "red", "steady": "grey"}
    assert {"After", "Before", "within noise"} <= set(captions(path))


def test_a_diff_with_an_empty_run_still_shows_the_other(service: Recording, tmp_path: Path) -> None:
    empty = fabricate(tmp_path / "empty.data", [])
    unspool("diff", service.path, empty.path, "-o", tmp_path / "diff.svg")
    assert "This run has no samples." in captions(tmp_path / "diff.svg")
    assert hue(boxes(tmp_path / "diff.svg")[0]) == "blue"
