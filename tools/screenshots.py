#!/usr/bin/python3
"""Make the pictures in docs/images/ from a real run of the demo program."""

import html
import re
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests/live"))

import browser  # noqa: E402
import harness  # noqa: E402
import terminal  # noqa: E402

IMAGES = ROOT / "docs/images"
PAPER, INK = "#14171c", "#dfe3ea"
COLUMNS, LINES = 110, 24


def palette(index: int) -> str:
    """A colour of xterm's cube or grey ramp."""
    if index >= 232:
        return "#" + f"{8 + 10 * (index - 232):02x}" * 3
    levels = [(index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6]
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


def as_html(screen: str) -> str:
    """Turn what `tmux capture-pane -e` gives into spans."""
    flags: set[int] = set()
    spans, colours = [], {38: INK, 48: PAPER}
    for codes, text in re.findall(r"(?:\x1b\[([\d;]*)m|^)([^\x1b]*)", screen):
        numbers = iter(int(code or 0) for code in codes.split(";"))
        for number in numbers:
            if number == 0:
                flags, colours = set(), {38: INK, 48: PAPER}
            elif number in (38, 48):
                colours[number] = palette([next(numbers), next(numbers)][1])
            elif number in (39, 49):
                colours[number - 1] = INK if number == 39 else PAPER
            else:
                flags.add(number)
        ink, paper = (colours[48], colours[38]) if 7 in flags else (colours[38], colours[48])
        looks = {1: "font-weight:bold", 2: "opacity:.6", 4: "text-decoration:underline"}
        style = ";".join(looks.get(flag, "") for flag in flags)
        spans.append(
            f'<span style="color:{ink};background:{paper};{style}">{html.escape(text)}</span>'
        )
    font = "font:14px/17px 'DejaVu Sans Mono';margin:12px"
    head = f'<meta charset="utf-8"><body style="background:{PAPER};margin:0"><pre style="{font}">'
    return head + "".join(spans)


def shoot_top(tab: browser.Browser, pid: int, folder: Path) -> None:
    command: list[harness.Word] = [harness.UNSPOOL, "top", "-F", 999, "-p", pid]
    with terminal.running(command, COLUMNS, LINES) as screen:
        screen.wait_for("over 10 s")
        (folder / "top.html").write_text(as_html(screen.screen("-e", "-N").rstrip("\n")))
    tab.resize(round(COLUMNS * 8.43) + 24, LINES * 17 + 24)
    tab.open(folder / "top.html")
    tab.screenshot(IMAGES / "top.png")


def shoot_flame_graph(tab: browser.Browser, pid: int, folder: Path) -> None:
    recording = harness.record_pid(pid, cpu=6, hz=1999)
    title = "Java, C and the kernel in one stack, on a stock JVM"
    recording.report("--title", title, "--match", "Demo.*InC", "-o", folder / "flame.html")
    tab.resize(1280, 820)
    tab.open(folder / "flame.html")
    tab.move(tab.point("#graph", 0.6, 240))
    tab.screenshot(IMAGES / "flamegraph.png")


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    classes = harness.workload("hotspot/Demo.class").parent
    command = [str(harness.program("java")), "-cp", str(classes), f"-Djava.library.path={classes}"]
    with tempfile.TemporaryDirectory() as name, browser.chromium() as tab:
        folder = Path(name)
        with harness.Process([*command, "Demo", 600]) as java:
            harness.wait_for_cpu(java.pid, 1)
            shoot_flame_graph(tab, java.pid, folder)
            shoot_top(tab, java.pid, folder)


if __name__ == "__main__":
    main()
