"""Runs `unspool agent` for its tests."""

import calendar
import contextlib
import re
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


def memory_events(service: str = "web") -> tuple[list[recordings.Fields], dict[str, Any]]:
    """The stacks and the info of a recording with CPU time and each event of hooks.

    `alloc` has 40 KiB in 2,560 objects, `malloc` 18,000 bytes in 8, and `leak` 6,000 bytes in 60.
    """

    def of(event: int, leaf: str, count: int, weight: int, size: int = 0) -> recordings.Fields:
        own = {"bytes": str(size)} if size else {}
        fields: dict[str, Any] = {"event": event, "weight": weight, "sample_labels": own}
        return recordings.stack(["main", leaf], count, labels={"service": service}, **fields)

    stacks = [
        of(0, "spin", 7, 10**7),
        of(1, "long[]", 10, 4096, size=16),
        of(2, "parse", 3, 2000, size=1000),
        of(2, "parse", 2, 6000, size=6000),
        of(3, "Refusal", 5, 1),
        of(4, "remember", 2, 3000, size=100),
    ]
    units = {"alloc": "bytes", "malloc": "bytes", "exception": "count", "leak": "bytes"}
    return stacks, {"later_events": [{"event": name, "unit": units[name]} for name in units]}


class Errands:
    """Gives commands to a process that runs agent/errands, and waits until each is done."""

    def __init__(self, process: harness.Process) -> None:
        self.process, self.pid = process, int(process.wait_for(r"^ready (\d+)$")[1])

    def _answers(self) -> int:
        return len(re.findall(r"(?m)^(?:ready|done) \d+$", self.process.stdout))

    def do(self, *commands: str) -> None:
        for command in commands:
            goal = self._answers() + 1
            self.process.send(command)
            harness.wait_until(lambda: self._answers() >= goal, command)  # noqa: B023


@contextlib.contextmanager
def errands(program: Word = "", **options: Any) -> Iterator[Errands]:
    """Takes the keywords of `harness.Process`."""
    with harness.Process([program or harness.workload("agent/errands")], **options) as process:
        yield Errands(process)
