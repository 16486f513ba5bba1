"""HotSpot, on Debian's JDK 17 and, in `make matrix`, on the others."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import harness
import hotspot_truth as truth
import pytest
from harness import Process, Profile, Score, Stack
from hotspot_truth import DEBIAN, HZ, LONG_TERM, MODES, SAMPLES, SHORT_TERM, case, chain, java, jdk

ALL = LONG_TERM + SHORT_TERM


def on(versions: Iterable[int]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("version", [case(version) for version in versions])


def of_worker(profile: Profile) -> Profile:
    """The JVM names its threads for the kernel too, in 15 bytes."""
    return profile.where(lambda stack: stack.thread.startswith("the worker"))


def record_worker(target: Process, samples: int = harness.SAMPLES) -> harness.Recording:
    worker = harness.thread_named(target.pid, "the worker")
    return harness.record_pid(target.pid, samples=samples, thread=worker, hz=HZ)


def gather(samples: int, record: Callable[[], Profile]) -> Profile:
    """The stacks of one recording, or of two if the first has too few to judge.

    A timer may miss many ticks, and the JVM's own threads may take much of its CPU time.
    """
    first = record()
    return first if first.samples >= samples else Profile(first.stacks + record().stacks)


def score_chain(target: Process, samples: int = SAMPLES) -> Score:
    def record() -> Profile:
        recording = record_worker(target, samples)
        # At this rate a timer may skip ticks, which count as lost and come with this advice.
        assert recording.stats["lost"] == 0 or "lower -F" in recording.stderr, recording.stderr
        return of_worker(recording.profile)

    return gather(samples, record).judge(lambda stack: truth.chain_is_right(stack.frames))


def single_step(target: Process, thread: str, steps: int) -> Profile:
    """One stack for each distinct instruction that the thread runs under distinct callers.

    The JVM may die afterwards: it can have saved the trap flag, and restore it with no tracer.
    """
    command = [harness.workload("hotspot/single_step"), str(target.pid), thread, str(steps)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=harness.TIMEOUT)
    assert result.returncode == 0, result.stderr
    return Profile.parse(result.stdout)


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        case(version, flags, name=mode)
        for version in ALL
        for mode, flags in MODES.items()
        if (version, mode) != (8, "zgc") and (version in LONG_TERM or mode == "default")
    ]
    + [truth.signed_case(version, [], "default") for version in (21, 25)],
)
@pytest.mark.arm64_matrix
def test_a_chain_through_jni_stubs_and_exceptions_is_right(version: int, flags: list[str]) -> None:
    # Beside interpreted code, the leaf would get one sample in some thousands.
    longer_leaf = ["-Dleaf=400"] if "-Xint" in flags else []
    with chain(jdk(version), flags + longer_leaf) as target:
        score = score_chain(target)
    harness.figure(f"JDK {version} {' '.join(flags[-1:])} chain", score)
    score.require(right=0.999, wrong=0.0002)
    assert score.right.containing("native_leaf").samples


@pytest.mark.vm
@pytest.mark.arm64
def test_java_and_jni_frames_are_woven_on_every_kernel() -> None:
    with chain(jdk(DEBIAN), ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]) as target:
        score_chain(target, 500 if harness.IN_GUEST else 1000).require(right=0.98, wrong=0.005)


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        case(version, flags.split(), name=name, quick=False)
        for version, name, flags in [
            (8, "cms", "-XX:+UseConcMarkSweepGC"),
            (8, "wide-pointers", "-XX:+UseG1GC -XX:-UseCompressedOops"),
            (11, "no-sharing", "-Xshare:off -XX:+UseParallelGC -XX:-TieredCompilation"),
            (17, "shenandoah", "-XX:+UseShenandoahGC"),
            (17, "wide-pointers", "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers"),
            (17, "frame-pointers", "-XX:+PreserveFramePointer -XX:+UseSerialGC -XX:-UsePerfData"),
            (21, "generational-zgc", "-XX:+UseZGC -XX:+ZGenerational"),
            (21, "all-pcs", "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"),
            (25, "compact-headers", "-XX:+UseCompactObjectHeaders"),
            (25, "wide-pointers", "-XX:-UseCompressedClassPointers -XX:+UseShenandoahGC"),
        ]
    ],
)
def test_collectors_and_object_layouts_change_nothing(version: int, flags: list[str]) -> None:
    with chain(jdk(version), flags) as target:
        score = score_chain(target)
    score.require(right=0.999, wrong=0.0002)
    named = score.right.thread(truth.WORKER).samples
    if "-XX:-UsePerfData" in flags:
        # If the first reading falls in a pause, the kernel's name stands for one second of three.
        assert named > score.right.samples / 2
    # Generational ZGC can leave the way to a name unmended for a whole cycle.
    elif "-XX:+ZGenerational" not in flags:
        assert named == score.right.samples


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        case(version, MODES[mode], name=mode, quick=mode != "c1")
        for version in ALL
        for mode in ("no-inline", "interpreter", "c1")
        if version in LONG_TERM or mode == "no-inline"
    ]
    + [truth.signed_case(25, MODES[mode], mode) for mode in ("no-inline", "interpreter")],
)
@pytest.mark.arm64_matrix
def test_every_instruction_has_its_true_callers(version: int, flags: list[str]) -> None:
    with chain(jdk(version), flags) as target:
        profile = single_step(target, "the worker", 50_000 if "-Xint" in flags else 25_000)
    score = profile.judge(lambda stack: truth.chain_is_right(stack.frames))
    harness.figure(f"JDK {version} {flags[0]} single steps", score)
    score.require(right=1, samples=2000)
    assert all(profile.containing(name).samples for name in ("Chain.thrower", "native_leaf"))


@on(LONG_TERM)
@pytest.mark.arm64_matrix
def test_deoptimisation_and_safepoints_leave_stacks_right_or_marked(version: int) -> None:
    with chain(jdk(version), [], "storm") as target:
        score = score_chain(target, 10_000)
    harness.figure(f"JDK {version} under deoptimisation", score).require(right=0.99, wrong=0.001)


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        case(version, flags.split(), name=name)
        for version, name, flags in [
            *((version, "default", "") for version in ALL if version >= 21),
            (21, "interpreter", "-Xint"),
            (21, "zgc", "-XX:+UseZGC"),
            (25, "interpreter", "-Xint"),
            (25, "zgc", "-XX:+UseZGC"),
            (25, "compact-headers", "-XX:+UseCompactObjectHeaders -XX:+UseParallelGC"),
        ]
    ]
    + [truth.signed_case(25, [], "default")],
)
def test_a_virtual_thread_has_its_frozen_frames_and_its_id(version: int, flags: list[str]) -> None:
    work = 40_000 if "-Xint" in flags else 400_000
    # Some collectors need no safepoint in a loop. Once inlined, the loop would then leave no trace
    # of its methods in the JVM's records, and whether it is inlined differs from run to run.
    apart = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Virtual::spin"]
    command = java(jdk(version), flags + apart, "Virtual", 200, work)
    seen: set[str] = set()

    def record() -> Profile:
        recording = harness.record_pid(target.pid, samples=SAMPLES, hz=HZ)
        seen.update(truth.virtual_ids(recording))
        return recording.profile.where(lambda stack: "-worker-" in stack.thread)

    with Process(command, ready="ready.*\n") as target:
        carriers = gather(SAMPLES, record)
    score = carriers.judge(lambda stack: truth.virtual_is_right(stack.frames, 200))
    harness.figure(f"JDK {version} {' '.join(flags)} virtual threads", score)
    score.require(right=0.995, wrong=0.0002)
    score.right.require_share(lambda stack: "Virtual.bottom" in stack.frames, above=0.9)
    # The scheduler is not fair: a thread that yields may get its carrier straight back.
    assert seen and seen <= set(target.stdout.split()[1:])


@on([21, 25])
@pytest.mark.arm64_matrix
def test_each_instruction_of_a_yield_and_a_mount_is_right_or_marked(version: int) -> None:
    flags = ["-Djdk.virtualThreadScheduler.parallelism=1"]
    do_yield = "jdk.internal.vm.Continuation.doYield"
    rounds: list[Profile] = []

    def has_stepped_through_yields() -> bool:
        """Where the steps begin is chance, so one round of them may hold no yield, or only part."""
        with Process(java(jdk(version), flags, "Virtual", 20, 10), ready="ready") as target:
            rounds.append(single_step(target, "ForkJoinPool", 20_000))
        whole = [each.where(lambda stack: not stack.marked) for each in rounds]
        return sum(each.containing(do_yield).samples > 0 for each in whole) == 3

    harness.wait_until(has_stepped_through_yields, "three rounds had stepped through a yield")
    stacks = [stack for each in rounds for stack in each]
    score = Profile(tuple(stacks)).judge(lambda stack: truth.virtual_is_right(stack.frames, 20))
    harness.figure(f"JDK {version} virtual single steps", score).require(right=0.99, wrong=0)
    assert score.right.containing(do_yield).samples


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        case(version, MODES[mode], name=mode, quick=mode == "default")
        for version in LONG_TERM
        for mode in ("default", "interpreter")
    ],
)
def test_short_lived_classes_at_one_address_keep_their_names(
    version: int, flags: list[str]
) -> None:
    with Process(java(jdk(version), flags, "Twins", "wait"), ready="ready") as target:
        with harness.recording("-p", target.pid, hz=3499) as recording:
            target.send()
            target.wait_for("^unloaded 30$")
    score = recording.profile.where(truth.runs_twin).judge(truth.twin_is_right)
    harness.figure(f"JDK {version} {' '.join(flags)} look-alike classes", score)
    score.require(right=0.995, wrong=0)


@on(LONG_TERM)
def test_a_redefined_class_is_named_by_the_version_that_ran(version: int) -> None:
    with Process(java(jdk(version), [], "Mishaps", "redefine"), ready="ready") as target:
        profile = harness.record_pid(target.pid, cpu=1).folded("--lines")

    def files(stack: Stack) -> set[str]:
        return set(re.findall(r"Mutant\.\w+ \((V\d+)\.java", ";".join(stack.frames)))

    running = profile.where(lambda stack: files(stack) or "[stale]" in stack.frames)
    running.judge(lambda stack: len(files(stack)) == 1).require(right=0.95, wrong=0)
    assert len(set().union(*map(files, running))) > 3


@pytest.mark.parametrize(
    ("version", "tool"),
    [
        case(version, tool, name=tool, quick=tool == "javac")
        for version in LONG_TERM
        for tool in ("javac", "javadoc")
        if tool == "javac" or version in (DEBIAN, 25)
    ],
)
@pytest.mark.arm64_matrix
def test_large_programs_have_complete_stacks(version: int, tool: str, tmp_path: Path) -> None:
    sources = truth.write_sources(tmp_path, 1)
    quiet = ["-quiet", "-Xdoclint:none"] if tool == "javadoc" else []
    command = [jdk(version) / "bin" / tool, *quiet, "-d", tmp_path, *sources]
    profile = harness.record(command).profile
    score = profile.judge(bool)
    harness.figure(f"JDK {version} {tool}, complete", score).require(right=0.995, samples=1000)
    profile.require_share(lambda s: any("tools.java" in f for f in s.frames), above=0.1, usual=0.4)


def java_lines(dump: str, header: str, frame: str) -> dict[str, list[tuple[str, str]]]:
    """The methods and lines of each parked thread. Lambdas lose what differs between runs."""
    threads = {}
    for block in dump.split("\n\n"):
        if name := re.search(header, block):
            threads[name[1]] = [
                (re.sub(r"\$\$Lambda.*\.", "$$Lambda.", method), line)
                for method, line in re.findall(frame, block, re.MULTILINE)
            ]
    return threads


@on(ALL)
@pytest.mark.arm64_matrix
def test_stack_agrees_with_jstack_line_for_line(version: int) -> None:
    with Process(java(jdk(version), [], "Parked"), ready="ready") as target:
        command = [jdk(version) / "bin/jstack", str(target.pid)]
        theirs = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        ours = harness.unspool("stack", "-p", target.pid, "--hidden").stdout
        plain = harness.unspool("stack", "-p", target.pid).stdout
    expected = java_lines(theirs, r'"(parked-.*?)"', r"^\tat (\S+)\(.*?(:\d+|)\)$")
    assert len(expected) == 5
    assert expected == java_lines(
        ours, r'Thread \d+ "(parked-.*?)"', r"^  (\S+)(?: \(.*?(:\d+|)\))?  \[java, "
    )
    assert "Parked$$Lambda.run" in ours and "$$Lambda" not in plain


@on(ALL)
@pytest.mark.arm64_matrix
def test_describe_gives_a_relative_slot_with_its_real_value(version: int) -> None:
    with Process(java(jdk(version), ["-Xint"], "Parked"), ready="ready") as target:
        text = harness.unspool("stack", "-p", target.pid, "--describe").stdout
    frame = re.search(r"^  Parked\.waiting .*\n((?:      .*\n)+)", text, re.MULTILINE)
    assert frame
    slots = {
        meaning: (int(address, 16), int(real or value, 16), bool(real))
        for address, value, meaning, real in re.findall(
            r"(0x\w+)  (0x\w+)  (.*?)(?: \(stored -?\d+, real (0x\w+)\))?\n", frame[1]
        )
    }
    # The method has two local variables, which lie right above its return address.
    assert slots["locals"][1:] == (slots["return address"][0] + 16, version >= 21)
    assert slots["top of monitors"][1] == slots["top of monitors"][0] - 16
    frame_pointer = {"x86_64": "rbp", "arm64": "x29"}[harness.ARCH]
    assert {"method", "bytecode pointer", f"saved {frame_pointer}"} <= slots.keys()


@on(LONG_TERM)
def test_kinds_lines_and_hidden_frames(version: int) -> None:
    # Left alone, the JVM inlines by the order in which it happens to compile.
    inlining = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=inline,Chain::dispatch"]
    with chain(jdk(version), [*inlining, "-Dleaf=100"]) as target:
        recording = record_worker(target)
    with chain(jdk(version), [*MODES["c1"], *MODES["no-inline"], "-Dlambda=100"]) as target:
        first_tier = record_worker(target)

    def kinds(profile: Profile, name: str) -> set[str]:
        return {stack.kinds[stack.frames.index(name)] for stack in profile.containing(name)}

    assert "0" in kinds(recording.profile, "Chain.run")
    assert "i" in kinds(recording.profile, "Chain.dispatch")
    assert "1" in kinds(first_tier.profile, "Chain.dispatch")
    truth.score_jni_line(recording).require(right=1, samples=20)
    assert "Lambda" not in first_tier.report("--format", "folded").replace("byLambda", "")
    hidden = {frame for stack in first_tier.folded("--hidden") for frame in stack.frames}
    assert "Chain$$Lambda.applyAsInt" in hidden
    assert any(frame.startswith("java.lang.invoke.LambdaForm$MH.") for frame in hidden)
    assert of_worker(recording.profile).share(lambda stack: stack.thread == truth.WORKER) == 1


@on([DEBIAN, 25])
def test_a_stripped_jvm_is_unwound_as_well(version: int, tmp_path: Path) -> None:
    home = (jdk(version) / "bin/java").resolve().parents[1]
    (tmp_path / "lib").mkdir()
    for library in jdk(version).glob("lib/lib*.so*") if version != DEBIAN else ():
        (tmp_path / "lib" / library.name).symlink_to(library)
    with chain(truth.stripped_copy(home, tmp_path / "lib/jvm"), []) as target:
        assert "has no symbols" in harness.unspool("doctor", "-p", target.pid, status=None).stdout
        score_chain(target).require(right=0.999, wrong=0.0002)


@pytest.mark.arm64_matrix
def test_java_frames_follow_native_code_that_cannot_be_unwound() -> None:
    with Process(java(jdk(DEBIAN), [], "Chain", 2000, "bare"), ready="ready") as target:
        profile = record_worker(target).profile
    bare = profile.containing("Java_Chain_withoutRules")
    calls = ["Chain.run", "Chain.batch", "Chain.round", "Chain.withoutRules"]
    bare.require_share(lambda stack: stack.marked, above=0.99)
    bare.require_share(lambda stack: list(filter(truth.is_java, stack.frames)) == calls, above=0.9)


@pytest.mark.parametrize("method", ["0", "0x1000", "0x7777777777777770"])
def test_a_corrupt_method_pointer_ends_the_walk_with_a_reason(method: str) -> None:
    command = java(jdk(DEBIAN), ["-Xint"], "Mishaps", "corrupt", method)
    with Process(command, ready="ready") as target:
        profile = harness.record_pid(target.pid, samples=400).profile
    spinning = profile.containing("Java_Mishaps_spoilCaller")
    assert {stack.frames[0] for stack in spinning} == {"Mishaps.spoilCaller"}
    assert {s.truncated for s in spinning} <= {"bad runtime frame", "unreadable runtime data"}


def hosted(library: Path) -> Process:
    program = harness.workload("hotspot/host")
    return Process([program, library, program.parent], ready="ready")


def in_main(profile: Profile, *frames: str) -> Profile:
    return profile.where(lambda stack: not stack.marked and set(frames) <= set(stack.frames))


def test_an_unknown_jvm_gives_native_frames_and_one_message() -> None:
    with hosted(harness.workload("hotspot/libstranger.so")) as target:
        recording = harness.record_pid(target.pid, samples=400)
    assert recording.stderr.count("does not describe its data as HotSpot does") == 1
    assert in_main(recording.profile, "main", "wait_for_input").samples > 100


def test_a_jvm_that_has_not_started_is_tried_again() -> None:
    with hosted(jdk(DEBIAN) / "lib/server/libjvm.so") as target:
        assert harness.unspool("stack", "-p", target.pid).stderr.count("has not started yet") == 1
        with harness.recording("-p", target.pid) as recording:
            harness.wait_for_cpu(target.pid, 0.2)
            target.send()
            target.wait_for("unloaded 5")
    assert in_main(recording.profile, "main", "wait_for_input").samples > 100
    assert in_main(recording.profile, "main", "Twins.main", "Twins.live").samples


@pytest.mark.parametrize(
    "flags", [[], ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]]
)
def test_doctor_names_the_jvm_and_says_when_a_flag_would_help(flags: Sequence[str]) -> None:
    with Process(java(jdk(DEBIAN), [*flags, "-XX:+UseG1GC"], "Parked"), ready="ready") as target:
        text = harness.unspool("doctor", "-p", target.pid, status=None).stdout
    assert re.search(r"HotSpot 17\..*G1 collector, compressed references", text)
    assert ("DebugNonSafepoints" in text) == (not flags)
