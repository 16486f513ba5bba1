"""Scores an interpreter's stacks, in which the functions of our extensions are named native_*."""

import math
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import NormalDist

import chains
import harness
import pytest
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


def rate_for(mode: Sequence[harness.Word]) -> int:
    """A timer skips the ticks that fall in a walk, and a deep walk can outlast a short period."""
    return harness.HZ if "deep" in mode else harness.FAST_HZ


def require_cut_at_depth_limit(profile: Profile, *innermost: str) -> None:
    def is_cut(stack: Stack) -> bool:
        return stack.truncated == "depth limit"

    profile.require_share(is_cut, above=0.95)
    cut = profile.where(is_cut)
    assert {tuple(woven(stack)[-len(innermost) :]) for stack in cut} == {innermost}


def probe_once(target: harness.Process, extension: Path) -> str:
    """The whole stack of the one call of native_outer that a line of input brings about."""
    script = f"uprobe:{extension}:native_outer {{ print(ustack); exit(); }}"
    with harness.start("trace", "-p", target.pid, "-e", script, ready="Attaching") as tracer:
        target.send()
        assert tracer.wait() == 0, tracer.stderr
        assert "truncated" not in tracer.stdout
        return tracer.stdout


def require_committed_offsets(runtime: str, headers: str, folder: Path) -> None:
    """The rows that the generator makes of these headers are in the runtime's table."""
    if harness.CROSS:
        pytest.skip("this guest has no compiler")
    generator = harness.ROOT / f"tools/offsets/{runtime}_offsets.py"
    subprocess.run([generator, headers, "-o", folder / "releases.c"], check=True)
    rows = re.findall(r"^\t\{.*?^\t\},", (folder / "releases.c").read_text(), re.S | re.M)
    committed = (harness.ROOT / f"user/runtime/{runtime}/releases.c").read_text()
    assert rows and all(row in committed for row in rows)


def arm64_usr() -> Path:
    """The /usr of Debian for arm64 that a cross build uses. Without its compiler, it skips."""
    harness.program("aarch64-linux-gnu-gcc")
    lists = [harness.ROOT / f"tools/packages/{name}.txt" for name in ("cpython", "ruby")]
    command = [harness.ROOT / "tools/sysroot.py", "arm64", *lists]
    return Path(subprocess.check_output(command, text=True).strip()) / "usr"


def standard_error(name: str, ours: Counter[str], theirs: Counter[str]) -> float:
    """Of the difference between a function's shares in two profiles."""
    pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
    return math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))


def exact_deviation(name: str, ours: Counter[str], theirs: Counter[str]) -> float:
    """How many standard errors are as unlikely as the difference between a function's shares.

    A slow peer has only a few samples of most functions, and those are not normally distributed.
    So this is Fisher's exact test.
    """
    both, total, drawn = ours[name] + theirs[name], ours.total() + theirs.total(), theirs.total()
    ways = [
        math.comb(both, count) * math.comb(total - both, drawn - count)
        for count in range(min(both, drawn) + 1)
    ]
    tail = min(sum(ways[: theirs[name] + 1]), sum(ways[theirs[name] :])) / sum(ways)
    return -NormalDist().inv_cdf(min(tail, 0.5)) if tail else math.inf


def require_agreement(program: str, ours: Counter[str], peer: str, theirs: Counter[str]) -> None:
    """The ten hottest functions of each profiler have the same shares in the other."""
    deviations = {
        name: exact_deviation(name, ours, theirs)
        for name, _ in ours.most_common(10) + theirs.most_common(10)
    }
    harness.figure(f"{program}, samples of unspool and {peer}", f"{ours.total()}, {theirs.total()}")
    worst = harness.figure(f"{program}, most standard errors from {peer}", max(deviations.values()))
    assert worst < 4, "\n".join(
        f"{name}: {ours[name]}, {theirs[name]}, {errors:.1f}" for name, errors in deviations.items()
    )
