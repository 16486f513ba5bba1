"""Folded stacks as data, and their score against a call chain that is known beforehand."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from types import EllipsisType

import chance

# One frame of a chain: an exact name, a pattern for the whole name, or `...` for any run of
# frames. `...` never stands for a frame that the chain names exactly, so a frame that is doubled
# or out of place cannot hide in it.
Link = str | re.Pattern[str] | EllipsisType
Chain = Sequence[Link]

_KIND = re.compile(r"_\[([kj01i])\](?=$| \()")
_TRUNCATED = re.compile(r"\[truncated: (.*)\]")


@dataclass(frozen=True)
class Stack:
    """One line of folded output. Frames run from the root to the leaf."""

    process: str
    thread: str
    frames: tuple[str, ...]  # user space only, without kind suffixes or the truncation marker
    kinds: tuple[str, ...]  # for each of `frames`: "j", "1", "0", "i" or ""
    kernel: tuple[str, ...]
    truncated: str | None  # why the walk stopped early
    count: int

    @property
    def marked(self) -> bool:
        """Whether the stack says that it is incomplete."""
        return self.truncated is not None or "[stale]" in self.frames

    def __str__(self) -> str:
        marker = [f"[truncated: {self.truncated}]"] if self.truncated else []
        names = [self.process, *marker, *self.frames, *self.kernel[:1]]
        if len(names) > 40:
            names[15:-24] = [f"({len(names) - 39} more)"]
        return f"{';'.join(names)} {self.count}"


def _parse_line(line: str, threads: bool) -> Stack:
    path, count = line.rsplit(" ", 1)
    process, *names = path.split(";")
    truncated = None
    for position, name in enumerate(names[:2]):
        if marker := _TRUNCATED.fullmatch(name):
            truncated = marker[1]
            del names[position]
            break
    thread = names.pop(0) if threads else ""
    frames, kinds, kernel = [], [], []
    for name in names:
        kind = suffix[1] if (suffix := _KIND.search(name)) else ""
        if kind == "k":
            kernel.append(_KIND.sub("", name))
        else:
            assert not kernel, f"a user frame is called by a kernel frame: {line}"
            frames.append(_KIND.sub("", name))
            kinds.append(kind)
    return Stack(process, thread, tuple(frames), tuple(kinds), tuple(kernel), truncated, int(count))


def matches(frames: Sequence[str], chain: Chain, *, prefixes: bool = False) -> bool:
    """Whether `frames` is `chain` or, with `prefixes`, ends at one of its named links."""
    named = {link for link in chain if isinstance(link, str)}

    def with_empty_gaps(positions: Iterable[int]) -> set[int]:
        reached = set()
        for position in positions:
            reached.add(position)
            while position < len(chain) and chain[position] is ...:
                position += 1
                reached.add(position)
        return reached

    positions = with_empty_gaps([0])
    advanced: list[int] = []
    for frame in frames:
        advanced, stayed = [], []
        for position in positions - {len(chain)}:
            link = chain[position]
            if isinstance(link, EllipsisType):
                if frame not in named:
                    stayed.append(position)
            elif frame == link if isinstance(link, str) else link.fullmatch(frame):
                advanced.append(position + 1)
        positions = with_empty_gaps(advanced + stayed)
    return len(chain) in positions or (prefixes and bool(advanced))


@dataclass(frozen=True)
class Profile:
    """A set of stacks. `samples` is their total count; iterating gives each distinct one."""

    stacks: tuple[Stack, ...]

    @staticmethod
    def parse(folded: str, *, threads: bool = False) -> Profile:
        """Kernel frames are told from user frames only in text that was written with --kinds."""
        return Profile(tuple(_parse_line(line, threads) for line in folded.split("\n") if line))

    def __iter__(self) -> Iterator[Stack]:
        return iter(self.stacks)

    def __str__(self) -> str:
        hottest = sorted(self.stacks, key=lambda stack: -stack.count)[:8]
        return "\n".join(f"  {stack}" for stack in hottest)

    __repr__ = __str__

    @property
    def samples(self) -> int:
        return sum(stack.count for stack in self.stacks)

    def where(self, keep: Callable[[Stack], object]) -> Profile:
        return Profile(tuple(stack for stack in self.stacks if keep(stack)))

    def process(self, name: str) -> Profile:
        return self.where(lambda stack: stack.process == name)

    def thread(self, name: str) -> Profile:
        return self.where(lambda stack: stack.thread == name)

    def containing(self, name: str) -> Profile:
        return self.where(lambda stack: name in stack.frames or name in stack.kernel)

    def share(self, keep: Callable[[Stack], object]) -> float:
        """The fraction of the samples that `keep` accepts. `require_share` judges one."""
        assert self.samples, "there are no samples"
        return self.where(keep).samples / self.samples

    def require_share(
        self,
        keep: Callable[[Stack], object],
        *,
        above: float | None = None,
        below: float | None = None,
        usual: float | None = None,
    ) -> float:
        """Return the share that `keep` accepts, and fail unless it lies between the limits.

        `usual` is its average over many runs, by the workload's design or as measured. Leave it out
        for a share of nearly all samples. There must be so many samples that chance cannot carry
        the share from there to a limit.
        """
        __tracebackhide__ = True
        share = self.share(keep)
        detail = f"{share:.2%} of {self.samples} samples:\n{self}"
        if usual is None:
            assert above is not None and below is None, "say what share is usual"
            needed = chance.samples_to_tolerate(1 - above)
        else:
            limits = [limit for limit in (above, below) if limit is not None]
            needed = max(chance.samples_needed(limit, usual) for limit in limits)
        assert above is None or share > above, f"not above {above:.2%}: {detail}"
        assert below is None or share < below, f"not below {below:.2%}: {detail}"
        chance.require_samples(self.samples, needed, detail)
        return share

    def score(self, *chains: Chain, prefixes: bool = False) -> Score:
        """Judge every sample's user frames. It is right if it matches any of `chains`.

        `prefixes` is for workloads that also spend time in the outer functions of a chain.
        """
        return self.judge(
            lambda stack: any(matches(stack.frames, chain, prefixes=prefixes) for chain in chains)
        )

    def judge(self, is_right: Callable[[Stack], object]) -> Score:
        """Like `score`, for a truth that chains cannot express."""
        right: list[Stack] = []
        marked: list[Stack] = []
        wrong: list[Stack] = []
        for stack in self.stacks:
            (marked if stack.marked else right if is_right(stack) else wrong).append(stack)
        return Score(Profile(tuple(right)), Profile(tuple(marked)), Profile(tuple(wrong)))


@dataclass(frozen=True)
class Score:
    """Every sample of a profile, sorted into right, marked as incomplete, and wrong."""

    right: Profile = field(repr=False)
    marked: Profile = field(repr=False)
    wrong: Profile = field(repr=False)

    @property
    def samples(self) -> int:
        return self.right.samples + self.marked.samples + self.wrong.samples

    def __str__(self) -> str:
        right, marked, wrong = (
            part.samples / max(self.samples, 1) for part in (self.right, self.marked, self.wrong)
        )
        reasons: Counter[str] = Counter()
        for stack in self.marked:
            reasons[stack.truncated or "stale"] += stack.count
        why = "".join(f"; {reason}: {count}" for reason, count in reasons.most_common())
        return f"{right:.2%} right, {marked:.2%} marked, {wrong:.2%} wrong of {self.samples}{why}"

    def require(self, *, right: float, wrong: float = 1.0, samples: int = 100) -> None:
        """Fail unless there are `samples`, at least `right` are right and at most `wrong` wrong.

        It also fails if there are too few samples for these limits, as chance.py counts them.
        """
        __tracebackhide__ = True
        detail = f"{self}\nwrong:\n{self.wrong}\nmarked:\n{self.marked}"
        assert self.samples >= samples, f"fewer than {samples} samples: {detail}"
        assert self.right.samples / self.samples >= right, f"under {right:.2%} right: {detail}"
        assert self.wrong.samples / self.samples <= wrong, f"over {wrong:.2%} wrong: {detail}"
        needed = max(map(chance.samples_to_tolerate, (1 - right, wrong)))
        chance.require_samples(self.samples, needed, self)
