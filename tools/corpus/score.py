"""A program's figures, and how they are printed."""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from corpus.recording import Recording, Stack
from corpus.verdict import Finding

LEAST_WHOLE = 0.995
MOST_FAILING = 0.0005
LEAST_SAMPLES = 2000  # with fewer, one sample is more than MOST_FAILING

Check = Callable[[Stack], Iterable[Finding]]


@dataclass
class Score:
    lost: int
    samples: int = 0
    frames: int = 0
    named_frames: int = 0
    checked_frames: int = 0
    confirmed_frames: int = 0
    # By reason, each stack with the index of the frame that is at fault.
    marked: dict[str, list[tuple[Stack, int]]] = field(default_factory=lambda: defaultdict(list))
    failed: dict[str, list[tuple[Stack, int]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def unmarked(self) -> int:
        return self.samples - _counts(self.marked).total()

    @property
    def whole(self) -> float:
        return self.unmarked / max(self.samples + self.lost, 1)

    @property
    def failing(self) -> float:
        return _counts(self.failed).total() / max(self.unmarked, 1)

    @property
    def named(self) -> float:
        return self.named_frames / max(self.frames, 1)

    @property
    def confirmed(self) -> float:
        return self.confirmed_frames / max(self.checked_frames, 1)

    @property
    def shortfalls(self) -> list[str]:
        tests = {
            f"under {LEAST_WHOLE:.1%} whole": self.whole < LEAST_WHOLE,
            f"over {MOST_FAILING:.2%} failing": self.failing > MOST_FAILING,
            f"under {LEAST_SAMPLES} samples": self.samples < LEAST_SAMPLES,
        }
        return [text for text, applies in tests.items() if applies]


def _counts(groups: Mapping[str, list[tuple[Stack, int]]]) -> Counter[str]:
    return Counter({why: sum(stack.samples for stack, _ in group) for why, group in groups.items()})


def judge(recording: Recording, checks: Sequence[Check]) -> Score:
    score = Score(recording.lost)
    for stack in recording.stacks:
        score.samples += stack.samples
        score.frames += stack.samples * len(stack.frames)
        score.named_frames += stack.samples * sum(frame.is_named for frame in stack.frames)
        if stack.mark:
            names = [frame.name for frame in stack.frames]
            score.marked[stack.mark].append(
                (stack, names.index("[stale]") if stack.mark == "stale" else 0)
            )
            continue
        findings = [finding for check in checks for finding in check(stack)]
        confirmed = {finding.position for finding in findings if finding.confirmed}
        score.checked_frames += stack.samples * max(len(stack.frames), 1)
        score.confirmed_frames += stack.samples * len(confirmed)
        if failure := next((finding for finding in findings if finding.fault), None):
            score.failed[failure.fault].append((stack, failure.position))
    return score


def _line(name: str, figures: Sequence[object], reasons: str = "") -> str:
    return f"| {name:15} | {' | '.join(f'{each:>9}' for each in figures)} | {reasons} |"


def heading() -> str:
    titles = "Samples", "Lost", "Whole", "Failing", "Confirmed", "Named"
    return f"{_line('Program', titles, 'Stop reasons')}\n|---|{'--:|' * len(titles)}---|"


def _shares(whole: float, failing: float, confirmed: float, named: float) -> list[str]:
    whole = math.floor(round(whole * 10_000, 6)) / 10_000  # so that only all is 100.00%
    return [f"{whole:.2%}", f"{failing:.3%}", f"{confirmed:.0%}", f"{named:.1%}"]


def row(name: str, score: Score) -> str:
    reasons = ", ".join(f"{why} {count}" for why, count in _counts(score.marked).most_common(3))
    shares = _shares(score.whole, score.failing, score.confirmed, score.named)
    return _line(name, [score.samples, score.lost, *shares], reasons)


def broken_row(name: str) -> str:
    return _line(name, [""] * 6, "did not run")


def summary(scores: Sequence[Score]) -> str:
    columns = [[s.whole, s.failing, s.confirmed, s.named] for s in scores]
    whole, failing, confirmed, named = zip(*columns, strict=True)
    worst = _shares(min(whole), max(failing), min(confirmed), min(named))
    median = _shares(*[statistics.median(each) for each in (whole, failing, confirmed, named)])
    return f"{_line('Worst', ['', '', *worst])}\n{_line('Median', ['', '', *median])}"


def _example(stack: Stack, index: int) -> Iterator[str]:
    """The root, the frames around the one at fault, and the innermost ones."""
    last = len(stack.frames) - 1
    managed = [at for at in range(index) if stack.frames[at].language != "native"]
    shown = {0, *managed[-2:], *range(index - 3, index + 3), last - 2, last - 1, last}
    for at, frame in enumerate(stack.frames):
        if at in shown:
            yield f"    {'>' if at == index else ' '} {frame}"
        elif at - 1 in shown:
            yield "      ..."
    if stack.kernel:
        yield f"      kernel: {' > '.join(stack.kernel[:4])}"


def examples(name: str, score: Score, count: int) -> Iterator[str]:
    """For each reason, the `count` places that have most samples, with one stack of each."""
    for kind, groups in ("marked", score.marked), ("failing", score.failed):
        for why, total in _counts(groups).most_common():
            places: dict[str, list[tuple[Stack, int]]] = defaultdict(list)
            for stack, index in groups[why]:
                around = stack.frames[max(index - 1, 0) : index + 1]
                places[";".join(frame.name for frame in around)].append((stack, index))
            for place, samples in _counts(places).most_common(count):
                stack, index = places[place][0]
                yield f"\n{name}: {kind}, {why}: {samples} of {total} samples are like this one"
                yield f"      process {stack.process}, thread {stack.thread}"
                yield from _example(stack, index)
