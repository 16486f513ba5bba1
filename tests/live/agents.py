"""Runs `unspool agent` for its tests."""

import calendar
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import backends
import harness
from harness import Word


@contextlib.contextmanager
def running(folder: Path, *options: Word) -> Iterator[tuple[harness.Process, str]]:
    """An agent that has begun to sample, and the address of its endpoints."""
    with harness.start(
        "agent", "--dir", folder, "--listen", 0, *options, env=backends.DIRECT
    ) as agent:
        yield agent, agent.wait_for(r"serving (http\S+)\n")[1]


def intervals(folder: Path, prefix: str = "queued") -> dict[int, int]:
    """The number of samples in each recording of a folder, by its start in nanoseconds."""
    found = {}
    for path in folder.glob(f"{prefix}-*.data"):
        _, start, samples = path.stem.split("-")
        seconds = calendar.timegm(time.strptime(start[:15], "%Y%m%dT%H%M%S"))
        found[seconds * 10**9 + int(start[16:-1])] = int(samples)
    return found


def stacks(folder: Path, *options: Word) -> harness.Profile:
    """Those of all intervals that the agent has finished, under these options of `report`."""
    files = sorted(folder.glob("*.data"))
    arguments = "--format", "folded", "--kinds", *options
    text = harness.unspool("report", *files, *arguments, status=None).stdout if files else ""
    return harness.Profile.parse(text)
