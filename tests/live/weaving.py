"""Scores an interpreter's stacks, in which the functions of our extensions are named native_*."""

import re
from collections.abc import Callable, Sequence

import chains
import harness
from harness import Profile, Stack

_MANAGED = ("0", "1")
# In full, since Ruby has functions of its own with that prefix.
_OURS = re.compile("native_(outer|inner|spin|each|release|unlocked|thread|subinterpreter|host)")


def managed(stack: Stack) -> list[str]:
    return [name for name, kind in zip(stack.frames, stack.kinds, strict=True) if kind in _MANAGED]


def woven(stack: Stack) -> list[str]:
    """The managed frames and those of our extension, without the interpreter's own between them."""
    frames = zip(stack.frames, stack.kinds, strict=True)
    return [name for name, kind in frames if kind in _MANAGED or _OURS.fullmatch(name)]


def is_one_of(*expected: Sequence[str]) -> Callable[[Stack], bool]:
    def is_right(stack: Stack) -> bool:
        roots = [*chains.LIBC_START, ...], [*chains.THREAD, ...]
        rooted = any(harness.matches(stack.frames[:4], root) for root in roots)
        return rooted and woven(stack) in [list(chain) for chain in expected]

    return is_right


def beginnings(chain: Sequence[str], shortest: int) -> list[Sequence[str]]:
    return [chain[:length] for length in range(shortest, len(chain) + 1)]


def require(name: str, profile: Profile, *expected: Sequence[str]) -> None:
    harness.figure(name, profile.judge(is_one_of(*expected))).require(right=0.99, wrong=0.002)
