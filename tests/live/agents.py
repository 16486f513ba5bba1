"""Runs `unspool agent` for its tests."""

import calendar
import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import backends
import harness
import recordings
from harness import Word

FABRICATED_START = 1_700_000_000  # of a recording with no delay, in seconds since 1970


@contextlib.contextmanager
def running(folder: Path, *options: Word) -> Iterator[tuple[harness.Process, str]]:
    """An agent that has begun to sample, and the address of its endpoints."""
    with harness.start(
        "agent", "--dir", folder, "--listen", 0, *options, env=backends.DIRECT
    ) as agent:
        yield agent, agent.wait_for(r"serving (http\S+)\n")[1]


@contextlib.contextmanager
def idle(folder: Path, *options: Word) -> Iterator[tuple[harness.Process, str]]:
    """The same for one that has nothing to sample, and so only pushes what is in its folder."""
    with harness.Process(["sleep", 600]) as target:
        harness.wait_until(lambda: harness.thread_states(target.pid) == ["S"], "it slept")
        with running(folder, "-p", target.pid, *options) as started:
            yield started


def replay(folder: Path, backend: str, *options: Word) -> tuple[dict[str, float], str]:
    """The metrics and messages of an agent that has nothing to sample, once its folder is empty."""
    with idle(folder, backend, *options) as (process, url):
        process.wait_until(lambda: not backends.metrics(url)["unspool_folder_bytes"], "it pushed")
        return backends.metrics(url), process.stderr


def dropped(metrics: Mapping[str, float], reason: str) -> float:
    return metrics[f'unspool_dropped_samples_total{{reason="{reason}"}}']


def queue(folder: Path, stacks: Sequence[recordings.Fields], age: int = 60, **info: Any) -> int:
    """Leaves an interval that began `age` seconds ago in a folder, and returns its samples."""
    start, samples = int(time.time()) - age, sum(stack["count"] for stack in stacks)
    name = time.strftime(f"queued-%Y%m%dT%H%M%S.000000000Z-{samples}.data", time.gmtime(start))
    delay = (start - FABRICATED_START) * recordings.SECOND
    recordings.fabricate(folder / name, stacks, delay=delay, **info)
    return samples


def service(name: str, stacks: int = 1, count: int = 1, **fields: Any) -> list[recordings.Fields]:
    """A series of `count` samples in each of so many stacks."""
    return [
        recordings.stack(["main", f"{name}_{i}"], count, labels={"service": name}, **fields)
        for i in range(stacks)
    ]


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
