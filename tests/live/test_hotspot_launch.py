"""HotSpot from its launch, and while the recorder gets no CPU, as on a loaded machine."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import harness
import hotspot_truth as truth
import pytest
from harness import Process, Profile, Stack, Word
from hotspot_truth import LONG_TERM, MODES, case, java, jdk

HZ = 1999
RETURN_BARRIERS = {"cont_returnBarrier", "Cont thaw return barrier"}


def from_launch(command: Sequence[Word], samples: int) -> Profile:
    return harness.record_from_launch(command, samples, hz=HZ).profile


@contextlib.contextmanager
def asleep(recording: harness.Recording) -> Iterator[None]:
    harness.wait_until_idle(recording.recorder)
    os.kill(recording.recorder, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(recording.recorder, signal.SIGCONT)


def blocking_is_right(stack: Stack, depth: int) -> bool:
    """The threads of Blocking.java never leave the bottom, so none has fewer frames once frozen."""
    frames = stack.frames
    own = [f.removeprefix("Blocking.") for f in frames if f.startswith("Blocking.")]
    whole = ["run", *["descend"] * depth, "bottom"]
    if own and "main" not in own:
        on_carrier = frames[: frames.index(f"Blocking.{own[0]}")]
        return (
            on_carrier[0] in truth.THREAD_ROOTS
            and on_carrier.count("jdk.internal.vm.Continuation.run") == 1
            and frames.count("jdk.internal.vm.Continuation.yield") <= 1
            and (
                own in (whole, [*whole, "spin"], [*whole, "block"])
                or (own == whole[: len(own)] and not RETURN_BARRIERS & set(frames))
            )
        )
    return True


@pytest.mark.parametrize("version", [case(version) for version in LONG_TERM])
@pytest.mark.arm64_matrix
def test_a_chain_and_the_vms_own_threads_are_whole_from_launch(version: int) -> None:
    profile = from_launch(java(jdk(version), [], "Chain", 1000), 3000)

    def is_right(stack: Stack) -> bool:
        """The VM calls a class loader from wherever it first needs a class or a native method."""
        frames = list(takewhile(lambda f: not f.startswith("java.lang.ClassLoader."), stack.frames))
        return "Chain.round" not in frames or truth.chain_is_right(frames)

    score = harness.figure(f"JDK {version} from launch", profile.judge(is_right))
    score.require(right=0.995, wrong=0.002)
    assert score.right.containing("Chain.round").samples


@pytest.mark.parametrize(
    ("version", "how", "depth", "work"),
    [
        case(version, how, depth, work, name=f"{how}-{depth}-{work}")
        for version in (21, 25)
        for how, depth, work in [
            ("yield", 200, 20_000),
            ("yield", 20, 2000),
            ("yield", 1000, 2000),
            ("park", 200, 20_000),
            ("sleep", 200, 20_000),
            ("wait", 200, 20_000),
            ("socket", 200, 20_000),
        ]
    ],
)
def test_virtual_threads_that_block_often_are_right_from_launch(
    version: int, how: str, depth: int, work: int
) -> None:
    profile = from_launch(java(jdk(version), [], "Blocking", how, depth, work), 5000)
    score = profile.judge(lambda stack: blocking_is_right(stack, depth))
    harness.figure(f"JDK {version} {how}, {depth} deep, {work} of work", score)
    score.require(right=0.995, wrong=0.002)
    assert score.right.containing("Blocking.bottom").samples > 100


def unattended_virtual_threads(version: int, ring_megabytes: int) -> harness.Recording:
    """Nearly each of the 1,300 samples may come with 27 KB of copies, in half of the ring."""
    command = java(jdk(version), [], "Blocking", "yield", 200, 20_000, "wait")
    with Process(command, ready="ready") as target:
        with harness.recording("-p", target.pid, "--buffer", ring_megabytes, hz=499) as recording:
            with asleep(recording):
                target.send()
                harness.wait_for_samples(target.pid, 1000, hz=499)
    return recording


@pytest.mark.parametrize("version", [case(25)])
def test_new_compiled_code_is_walked_when_the_ring_has_no_room_for_copies(version: int) -> None:
    """JDK 21 needs the copies until the recorder has seen a virtual thread."""
    profile = unattended_virtual_threads(version, 16).profile
    score = profile.judge(lambda stack: blocking_is_right(stack, 200))
    harness.figure(f"JDK {version} virtual threads, small ring", score).require(right=0.98)


@pytest.mark.parametrize("version", [case(21), case(25)])
def test_the_first_virtual_threads_need_no_help_from_the_recorder(version: int) -> None:
    recording = unattended_virtual_threads(version, 128)
    score = recording.profile.judge(lambda stack: blocking_is_right(stack, 200))
    harness.figure(f"JDK {version} virtual threads, unattended", score).require(right=0.995)
    score.right.require_share(lambda stack: "Blocking.bottom" in stack.frames, above=0.4, usual=0.8)
    assert "[no " not in "".join(
        line
        for line in recording.report("--format", "folded", "--group-by", "virtual_thread").split(
            "\n"
        )
        if ";Blocking.spin" in line and "[truncated" not in line
    )


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        case(version, MODES[mode], name=mode, quick=mode == "default")
        for version in (*LONG_TERM, *truth.SHORT_TERM)
        for mode in ("default", "interpreter")
        if version in LONG_TERM or mode == "default"
    ],
)
def test_classes_that_are_gone_before_the_recorder_wakes_keep_their_names(
    version: int, flags: list[str]
) -> None:
    with Process(java(jdk(version), flags, "Twins", "wait"), ready="ready") as target:
        with harness.recording("-p", target.pid, hz=HZ) as recording:
            target.send()
            target.wait_for("^unloaded 4$")
            with asleep(recording):
                target.wait_for("^unloaded 16$")
                os.kill(target.pid, signal.SIGSTOP)
    score = recording.profile.where(truth.runs_twin).judge(truth.twin_is_right)
    harness.figure(f"JDK {version} {' '.join(flags)} look-alike classes, unattended", score)
    score.require(right=0.98, wrong=0)


@pytest.mark.parametrize("version", [case(version, quick=False) for version in LONG_TERM])
def test_frames_that_deoptimisation_has_not_filled_in_yet_are_right(version: int) -> None:
    flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Rebuilt::main"]
    flags += ["-XX:CompileCommand=dontinline,Rebuilt::change"]
    with Process(java(jdk(version), flags, "Rebuilt"), ready="ready") as target:
        maps = Path(f"/proc/{target.pid}/maps").read_text().split()
        library = next(word for word in maps if word.endswith("/libjvm.so"))
        event = f"uprobe:{library}:_ZN11vframeArray15unpack_to_stackER5frameii"
        with harness.recording("-p", target.pid, "-e", event) as recording:
            target.wait_until(lambda: recording.so_far().samples >= 20, "deoptimisations")
    whole = [f"Rebuilt.{name}" for name in ("main", "outer", "middle", "inner")]

    def is_right(stack: Stack) -> bool:
        own = [frame for frame in stack.frames if frame.startswith("Rebuilt.")]
        return stack.frames[0] in truth.THREAD_ROOTS and own in (whole, [*whole, "Rebuilt.change"])

    score = recording.profile.judge(is_right)
    assert score.right.samples >= 10 and not score.wrong.samples, f"{score}\n{score.wrong}"


def has_debug_flag(home: Path, pid: int) -> bool:
    command = [home / "bin/jinfo", "-flag", "DebugNonSafepoints", str(pid)]
    return "+" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("version", [case(version) for version in LONG_TERM])
@pytest.mark.parametrize("asked", [False, True])
def test_jvm_debug_info_shows_an_inlined_method_and_is_undone(version: int, asked: bool) -> None:
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+UseSerialGC", "-XX:-TieredCompilation"]
    options = ["--jvm-debug-info"] * asked
    with Process(java(jdk(version), flags, "Inlined"), ready="ready") as target:
        with harness.recording("-p", target.pid, *options, hz=HZ) as recording:
            assert has_debug_flag(jdk(version), target.pid) == asked
            target.send()
            harness.wait_for_samples(target.pid, 1000, hz=HZ)
        assert not has_debug_flag(jdk(version), target.pid)
    running = recording.profile.containing("Inlined.main")
    if asked:
        running.require_share(lambda stack: "Inlined.small" in stack.frames, above=0.8, usual=0.97)
        assert recording.stats.get("uncertain_inlining", 0) < running.samples / 10
    else:
        assert recording.stats["uncertain_inlining"] > running.samples / 2
        assert "inlined Java frames are uncertain" in recording.stderr
        assert "inlined Java frames are uncertain" in recording.report()
