"""Time and memory at ten times the processes, the mappings and the length of a recording."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import harness
import nodes

FOR_EVER = 10**9

Usage = tuple[float, float]  # seconds of CPU time, and peak megabytes


def run_unspool(*args: harness.Word) -> Usage:
    words = [str(word) for word in (harness.UNSPOOL, *args)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        # The kernel's own peak would count this process's memory, which the child began with.
        while not (ended := os.wait4(run.pid, os.WNOHANG))[0]:
            with contextlib.suppress(IndexError):
                peak = harness.peak_megabytes(run.pid)
            time.sleep(0.01)
    _, status, usage = ended
    assert status == 0, f"{words} failed"
    return usage.ru_utime + usage.ru_stime, peak


def record(*options: harness.Word) -> Usage:
    return run_unspool("record", "-o", "/dev/null", *options)


def processes(count: int) -> Usage:
    """Each is sampled as it wakes, so each needs its tables."""
    with nodes.Node() as node:
        loop = "while :; do read -t 1 <&3; done"
        node.start_in(
            "",
            [
                "bash",
                "-c",
                f"exec 3<&0; for i in {{1..{count}}}; do {loop} & done; echo ready; wait",
            ],
        )
        time.sleep(1)
        return record("-e", "off-cpu", "-d", 4, "--cgroup", node.cgroup)


def mappings(count: int) -> Usage:
    command: Sequence[harness.Word] = [
        harness.workload("core/hostile"),
        "mappings",
        FOR_EVER,
        count,
    ]
    with harness.Process(command, ready="ready") as target:
        return record("-d", 2, "-p", target.pid)


def seconds(count: int) -> Usage:
    java, classes = harness.program("java"), harness.workload("agent")
    with harness.Process([java, "-cp", classes, "Shop"], ready="ready") as target:
        return record("-F", 999, "-d", count, "-p", target.pid)


def reported_samples(count: int) -> Usage:
    with tempfile.NamedTemporaryFile() as file:
        command = [
            str(harness.workload("export/fabricate")),
            file.name,
            str(count),
            str(count // 10),
        ]
        subprocess.run(command, check=True, capture_output=True)
        return run_unspool("report", Path(file.name), "--format", "folded")


def main() -> None:
    works: list[tuple[str, Callable[[int], Usage], int]] = [
        ("processes", processes, 100),
        ("mappings", mappings, 3000),
        ("seconds recorded", seconds, 3),
        ("samples reported", reported_samples, 100_000),
    ]
    print("\nat ten times the work")
    for name, measure, count in works:
        (cpu, memory), (more_cpu, more_memory) = measure(count), measure(10 * count)
        print(
            f"  {count:,} to {10 * count:,} {name}:"
            f" {cpu:.2f} to {more_cpu:.2f} s of CPU ({more_cpu / cpu:.1f}x),"
            f" {memory:.0f} to {more_memory:.0f} MB ({more_memory / memory:.1f}x)",
            flush=True,
        )
