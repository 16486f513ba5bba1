"""Measures all that one profiler costs on one warm program, from its start to its end."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import harness
import measure
import memory
from corpus.warm import Target


@dataclass(frozen=True)
class Counts:
    samples: int
    whole: int
    lost: int


class Profiler(Protocol):
    name: str

    def sampling(
        self, pid: int, hz: int, folder: Path
    ) -> contextlib.AbstractContextManager[harness.Process]:
        """Start it, with `folder` for its files, and wait until it samples."""

    def counts(self, folder: Path) -> Counts | None:
        """What it has recorded, if it can tell. If not, it is taken to have missed no sample."""


@dataclass
class Unspool:
    name: str
    binary: Path

    @contextlib.contextmanager
    def sampling(self, pid: int, hz: int, folder: Path) -> Iterator[harness.Process]:
        with harness.Process([self.binary, "record", "-F", hz, "-p", pid], cwd=folder) as process:
            process.wait_until(lambda: harness.is_sampling(process.pid), "sampling began")
            yield process

    def counts(self, folder: Path) -> Counts:
        report = [str(self.binary), "report", "--stats", str(folder / "unspool.data")]
        stats = json.loads(subprocess.run(report, stdout=subprocess.PIPE, check=True).stdout)
        return Counts(stats["samples"], stats["complete"], stats["lost"])


@dataclass(frozen=True)
class Cost:
    samples: float  # in the window
    kernel: float  # microseconds for each of those
    user: float
    start: float  # seconds of the profiler's CPU time before the window
    end: float  # and after it
    megabytes: float
    whole: float | None  # the share of whole stacks, out of all samples and the lost ones
    speed: float  # the program's rounds a second in the window


def _microseconds_to_turn_away(profiler: int, target: Target) -> float:
    """The timers are the CPUs', so a profiler's program also runs for other processes."""
    os.kill(target.pid, signal.SIGSTOP)
    try:
        time.sleep(0.02)
        microseconds, runs = measure.time_spent(profiler, lambda: time.sleep(0.2))
    finally:
        os.kill(target.pid, signal.SIGCONT)
    return microseconds / max(runs, 1)


def _end(process: harness.Process) -> tuple[float, float]:
    """Interrupt a profiler. Returns all its CPU seconds, and its peak megabytes with BPF maps."""
    unmapped = memory.unmapped_megabytes(process.pid)
    peak = memory.peak_resident_megabytes(process.pid)

    def has_ended() -> bool:
        nonlocal peak
        peak = max(peak, memory.peak_resident_megabytes(process.pid))
        # Its CPU clock can be read for as long as nobody collects its status.
        return bool(os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    process.popen.send_signal(signal.SIGINT)
    harness.wait_until(has_ended, "the profiler to end")
    seconds = harness.cpu_seconds(process.pid)
    assert process.wait() == 0, process.stderr
    return seconds, peak + unmapped


def cost(profiler: Profiler, target: Target, hz: int, settle: float, window: float) -> Cost:
    """The window begins `settle` seconds after sampling does, and holds whole rounds of work."""
    with (
        tempfile.TemporaryDirectory() as folder,
        profiler.sampling(target.pid, hz, Path(folder)) as process,
    ):
        attached = target.cpu_seconds()
        time.sleep(settle)
        target.finish_round()

        speeds: list[float] = []
        began, start = target.cpu_seconds(), harness.cpu_seconds(process.pid)
        kernel, runs = measure.time_spent(
            process.pid, lambda: speeds.append(target.rounds_per_second(window))
        )
        ended, user = target.cpu_seconds(), harness.cpu_seconds(process.pid) - start

        turning_away = _microseconds_to_turn_away(process.pid, target)
        sampled = target.cpu_seconds() - attached
        total, megabytes = _end(process)
        counts = profiler.counts(Path(folder))
    samples = min(runs, (counts.samples / sampled if counts else hz) * (ended - began))
    return Cost(
        samples=samples,
        kernel=(kernel - (runs - samples) * turning_away) / samples,
        user=user * 1e6 / samples,
        start=start,
        end=total - start - user,
        megabytes=megabytes,
        whole=counts.whole / (counts.samples + counts.lost) if counts else None,
        speed=speeds[0],
    )
