"""What `-e alloc` costs in Go and V8, and `-e exception` in C++ and Python.

Each figure is the CPU time of the target alone, in which the probes and the walks run.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import harness
from harness import workload

ROUNDS = 3


def cpu_seconds(prefix: list[harness.Word], command: list[harness.Word]) -> float:
    timed = ["bash", "-c", 'TIMEFORMAT="took %U %S"; time "$@"', "bash", *command]
    words = [str(word) for word in [*prefix, *timed]]
    said = subprocess.run(words, capture_output=True, check=True, text=True).stderr
    return sum(map(float, re.findall(r"took (\S+) (\S+)", said)[0]))


def main() -> None:
    go = [workload(f"object/go-allocates-{build}") for build in ("profiled", "unprofiled")]
    node: list[harness.Word] = [
        harness.program("node"),
        workload("v8/allocates.js"),
        "mixed",
        "free",
    ]
    python = "for _ in range(100_000):\n try: raise KeyError\n except KeyError: pass"
    # The event, the command, and how much it does in which unit.
    programs: dict[str, tuple[str, list[harness.Word], int, str]] = {
        "Go, profile on": ("alloc", [go[0], "classes", 1024], 1024, "MiB"),
        "Go, profile off": ("alloc", [go[1], "classes", 1024], 1024, "MiB"),
        "Node.js": ("alloc", [*node, 2000], 2000, "MiB"),
        "C++": ("exception", [workload("exceptions/throws-gnu-shared"), 12_500], 100_000, "throw"),
        "Python": ("exception", [harness.program("python3"), "-c", python], 100_000, "raise"),
    }
    print(f"\nThe target's CPU time, the least of {ROUNDS}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, (event, command, amount, unit) in programs.items():
            record: list[harness.Word] = [
                harness.UNSPOOL,
                "record",
                "-e",
                event,
                "-o",
                Path(scratch) / "out",
                "--",
            ]
            prefixes: list[list[harness.Word]] = [[], record]
            alone, probed = (
                min(cpu_seconds(prefix, command) for _ in range(ROUNDS)) for prefix in prefixes
            )
            each = (probed - alone) / amount * 1e6
            print(f"{name:<16} {alone:5.2f} s, probed {probed:5.2f} s: {each:6.1f} µs a {unit}")
