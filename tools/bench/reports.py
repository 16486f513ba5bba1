"""Reports of a million samples and 100,000 distinct stacks, 30 to 60 frames deep."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import browser
import harness
import scaling

SAMPLES, STACKS = 1_000_000, 100_000
REPORTS: dict[str, list[str]] = {
    "text": [],
    "text, reversed": ["--reverse"],
    "folded": ["--format", "folded"],
    "html": ["--format", "html"],
    "svg": ["--format", "svg"],
    "svg, reversed": ["--format", "svg", "--reverse"],
    "pprof": ["--format", "pprof"],
    "jfr": ["--format", "jfr"],
    "speedscope": ["--format", "speedscope"],
    "firefox": ["--format", "firefox"],
    "json": ["--format", "json"],
    "json-tables": ["--format", "json-tables"],
}


def time_reports(recording: Path) -> None:
    for name, options in REPORTS.items():
        began = time.monotonic()
        cpu, peak = scaling.run_unspool("report", recording, *options, "-o", "/dev/null")
        print(f"  {name:<24} {time.monotonic() - began:7.2f} {cpu:7.2f} {peak:8.0f}")


def time_page(page: Path) -> None:
    with browser.chromium() as tab:
        tab.call("Performance.enable")

        def page_cpu() -> float:
            metrics = tab.call("Performance.getMetrics")["metrics"]
            return float(next(each["value"] for each in metrics if each["name"] == "ProcessTime"))

        steps: dict[str, Callable[[], None]] = {
            "flame graph: open": lambda: tab.open(page),
            "flame graph: zoom": lambda: tab.click(tab.point("#graph", 0.5, 200)),
            "flame graph: reverse": lambda: tab.press("r"),
            "flame graph: search": lambda: tab.press("/", "7"),
            "flame graph: next match": lambda: tab.press("Enter"),
            "flame graph: reset": lambda: tab.press("Escape"),
            "flame graph: arrow key": lambda: tab.press("ArrowDown"),
        }
        for number, (name, step) in enumerate(steps.items()):
            wall, cpu = time.monotonic(), page_cpu() if number else 0  # it gets a new process
            step()
            tab.settle()
            print(f"  {name:<24} {time.monotonic() - wall:7.2f} {page_cpu() - cpu:7.2f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        recording, page = Path(folder, "large.data"), Path(folder, "large.html")
        command = [str(harness.workload("export/fabricate")), str(recording)]
        subprocess.run([*command, str(SAMPLES), str(STACKS)], check=True, capture_output=True)
        harness.unspool("report", recording, "-o", page)
        sizes = (
            f"{recording.stat().st_size / 1e6:.1f} MB, as HTML {page.stat().st_size / 1e6:.1f} MB"
        )
        print(f"\nreports: {SAMPLES:,} samples, {STACKS:,} stacks, {sizes}")
        print(f"  {'':<24} {'wall s':>7} {'CPU s':>7} {'peak MB':>8}")
        time_reports(recording)
        time_page(page)
        subprocess.run(
            [*command, str(SAMPLES), str(STACKS), "labels"], check=True, capture_output=True
        )
        print(f"with a label value for each sample: {recording.stat().st_size / 1e6:.1f} MB")
        time_reports(recording)
