"""`-e wall --tasks` on 100,000 parked tasks: what it costs unspool and the target."""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import harness
import measure

PROGRAMS = Path(__file__).with_name("parked")
TASKS = 100_000
DEFAULT_HZ = 99
SETTLE = 1.0  # seconds
WINDOW = 2.0
ROUNDS = 9


def work_so_far(target: harness.Process) -> int:
    def answers() -> list[str]:
        return re.findall(r"^work (\d+)\n", target.stdout, re.MULTILINE)

    before = len(answers())
    target.send()
    return int(target.wait_until(lambda: answers()[before:], "it answered")[0])


def throughput(target: harness.Process) -> float:
    before, began = work_so_far(target), time.monotonic()
    time.sleep(WINDOW)
    return (work_so_far(target) - before) / (time.monotonic() - began)


def own_seconds(recorder: int) -> float:
    return harness.cpu_seconds(recorder) + measure.bpf_nanoseconds(recorder) / 1e9


def profiled(target: harness.Process) -> tuple[float, float, float]:
    """The target's throughput, unspool's share of a core, and the mean number of tasks it found."""
    with harness.recording("-p", target.pid, "-e", "wall", "--tasks", hz=DEFAULT_HZ) as recording:
        time.sleep(SETTLE)
        with measure.bpf_statistics():
            before, began = own_seconds(recording.recorder), time.monotonic()
            work = throughput(target)
            share = (own_seconds(recording.recorder) - before) / (time.monotonic() - began)
    return work, share, recording.stats["weight"] / 1e9 / recording.stats["seconds"]


def commands(folder: Path) -> Iterator[tuple[str, Sequence[harness.Word]]]:
    go = harness.program("go")
    subprocess.run([go, "build", "-o", folder / "parked", PROGRAMS / "parked.go"], check=True)
    yield "Go", [folder / "parked"]
    yield "Java 21", [harness.matrix("jdk-21") / "bin/java", PROGRAMS / "Parked.java"]
    for release in "3.12", "3.14":
        python = harness.matrix(f"python-{release}") / "bin/python3"
        yield f"Python {release}", [python, PROGRAMS / "parked.py"]


def main() -> None:
    print(f"\n{TASKS:,} tasks   found  share of a core  throughput: median, lowest, highest")
    with tempfile.TemporaryDirectory() as folder:
        for name, command in commands(Path(folder)):
            with harness.Process([*command, TASKS], ready="ready") as target:
                throughput(target)
                rounds = [(throughput(target), *profiled(target)) for _ in range(ROUNDS)]
            changes = sorted(with_us / alone - 1 for alone, with_us, _, _ in rounds)
            share, found = (statistics.median(each[i] for each in rounds) for i in (2, 3))
            print(
                f"{name:<13} {found:7.0f}  {share:15.1%}  {statistics.median(changes):+18.1%}"
                f"  {changes[0]:+6.1%}  {changes[-1]:+7.1%}",
                flush=True,
            )
