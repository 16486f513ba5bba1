"""`-e exception` on HotSpot. Throw.java throws in each way once a round, so counts are exact."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import harness
import hotspot_truth as truth
import pytest
from harness import Process, Profile
from hotspot_truth import case, java, jdk

VERSIONS = (8, 11, 17, 21, 25)
# Each class, and the frames between Throw.attempt and it that are Throw.java's own.
WITH_TRACE = {
    "Throw$Plain": ("Throw.explicit",),
    "java.lang.IllegalArgumentException": ("Throw.local",),
    "java.lang.SecurityException": ("Throw.deep",) * 4,
    "java.lang.NumberFormatException": ("Throw.wrapped",),
    "java.lang.IllegalMonitorStateException": ("Throw.wrapped",),
    "java.lang.UnsupportedOperationException": ("Throw$Fragile.<init>",),
    "java.lang.ArrayStoreException": ("Throw.inNative",),
}
IMPLICIT = dict.fromkeys(
    [
        f"java.lang.{name}Exception"
        for name in ("NullPointer", "ArrayIndexOutOfBounds", "Arithmetic")
    ],
    ("Throw.implicit",),
)
UNTRACED = {
    "Throw$Traceless": ("Throw.cleanUpAfter", "Throw.traceless"),
    "Throw$Reused": ("Throw.cleanUpAfter", "Throw.reused"),
}
ALL = {**WITH_TRACE, **IMPLICIT, **UNTRACED}
GONE = "[compiled callee]"
# With -Xbatch, so many rounds take each method through all tiers, however loaded the machine is.
EARLY_TIERS = ["-Xbatch", "-XX:Tier3InvocationThreshold=50", "-XX:Tier4InvocationThreshold=300"]
ROUNDS = 1000
MODES = {
    "interpreter": ["-Xint"],
    "c1": ["-XX:TieredStopAtLevel=1"],
    # C2 then neither inlines a thrower into its handler, nor throws ready-made exceptions.
    "calls": ["-XX:-Inline", "-XX:-OmitStackTraceInFastThrow"],
}


def record(version: int, flags: Sequence[str]) -> harness.Recording:
    command = java(jdk(version), [*EARLY_TIERS, *flags], "Throw", ROUNDS)
    return truth.record_to_the_end("exception", command, "caught")


def count_throws(profile: Profile) -> Counter[str]:
    """By class, once each stack has been checked."""
    counts: Counter[str] = Counter()
    for stack in profile.containing("Throw.attempt"):
        *frames, name = stack.frames[stack.frames.index("Throw.attempt") + 1 :]
        if name == "java.lang.ClassNotFoundException":  # within class loaders
            continue
        own = tuple(frame for frame in frames if frame.startswith("Throw"))
        if frames[-1] == GONE:
            assert name not in WITH_TRACE and ALL[name][: len(own)] == own, stack
        else:
            assert own == ALL[name], stack
        assert not any("fillInStackTrace" in frame or "::" in frame for frame in frames), stack
        counts[name] += stack.count
    return counts


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        case(version, flags, name=mode, quick=mode == "calls")
        for version in VERSIONS
        for mode, flags in MODES.items()
    ]
    + [
        case(25, [*MODES["calls"], "-XX:+UseZGC", "-XX:+UseCompactObjectHeaders"], name="zgc"),
        case(21, [*MODES["calls"], "-XX:-UseCompressedClassPointers"], name="whole"),
    ],
)
@pytest.mark.arm64_matrix
def test_each_throw_is_counted_once(version: int, flags: list[str]) -> None:
    assert count_throws(record(version, flags).profile) == dict.fromkeys(ALL, ROUNDS)


@pytest.mark.parametrize("version", [case(version, quick=False) for version in VERSIONS])
def test_a_throw_that_c2_makes_a_jump_is_counted_if_it_has_a_trace(version: int) -> None:
    recording = record(version, [])
    counts = count_throws(recording.profile)
    assert {name: counts[name] for name in WITH_TRACE} == dict.fromkeys(WITH_TRACE, ROUNDS)
    assert all(0 < counts[name] <= ROUNDS for name in ALL)
    leaves = {stack.frames[-2] for stack in recording.folded("--lines").containing("Throw$Plain")}
    assert leaves == {f"Throw.explicit {truth.line_of('Throw.java', 'explicit')}"}
    assert any("j" in stack.kinds for stack in recording.profile.containing("Throw.local"))


@pytest.mark.matrix
def test_a_running_jvm_gives_throws_and_allocations_at_once() -> None:
    command = java(jdk(truth.DEBIAN), ["-Xint", "-Xmx64m"], "Throw", ROUNDS, "wait")
    with Process(command, ready="ready") as target:
        with harness.recording("-e", "exception", "-e", "alloc", "-p", target.pid) as recording:
            target.send()
            target.wait_for("caught")
        assert count_throws(recording.profile) == dict.fromkeys(ALL, ROUNDS)
        assert recording.folded("--event", "alloc").containing("Throw.attempt").samples
