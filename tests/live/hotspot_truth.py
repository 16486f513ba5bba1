"""The JDKs, and what the stacks of the HotSpot workloads must be, as their sources tell it."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import harness
import pytest
from harness import Stack

DEBIAN = 17
LONG_TERM = (8, 11, 17, 21, 25)
SHORT_TERM = (22, 23, 24)
MODES: dict[str, list[str]] = {
    "default": [],
    "interpreter": ["-Xint"],
    "c1": ["-XX:TieredStopAtLevel=1"],
    "no-inline": ["-XX:-Inline"],
    "zgc": ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"],
}
# With this, arm64 signs the return addresses of generated code. JDK 17 has no such flag.
SIGNED = "-XX:UseBranchProtection=standard"
# A limit of two wrong stacks in ten thousand needs so many samples, and so a high rate.
# An emulated arm64 has time only for fewer, of which none may then be wrong.
SAMPLES = 2500 if harness.CROSS else 25_000
HZ = harness.FAST_HZ if harness.IN_GUEST or harness.SANITIZED else 9999
WORKER = "the worker with a long name é世"

# The calls through chain.c, which the Chain.java for ART makes too.
JNI_CALLERS = {
    "Java_Chain_down": "Chain.down",
    "native_middle": "Java_Chain_down",
    "Chain.up": "native_middle",
    "Chain.bottom": "Chain.up",
    "Java_Chain_bottom": "Chain.bottom",
    "native_leaf": "Java_Chain_bottom",
}
# Each method of Chain.java and chain.c, and the one that calls it.
CALLERS = {
    "Chain.batch": "Chain.run",
    "Chain.round": "Chain.batch",
    **dict.fromkeys(
        [
            f"Chain.{name}"
            for name in "dispatch tiny1 intrinsics allocate locked indirect down catcher".split()
        ],
        "Chain.round",
    ),
    **{f"Chain${c}.{m}": "Chain.dispatch" for c in "ABC" for m in ("sides", "area")},
    **{f"Chain.{m}": "Chain.indirect" for m in ("first", "second", "byHandle", "byLambda")},
    "Chain.tiny2": "Chain.tiny1",
    "Chain.tiny3": "Chain.tiny2",
    "Chain.passer": "Chain.catcher",
    "Chain.thrower": "Chain.passer",
    "Chain$Failure.<init>": "Chain.thrower",
    **JNI_CALLERS,
}
# The methods of the class library that each calls.
LIBRARY_CALLS = {
    "Chain.intrinsics": r"java\.lang\.(System\.(arraycopy|nanoTime)|String\.indexOf|Math\.log)"
    r"|java\.util\.(Arrays\.fill|zip\.CRC32\.update)",
    "Chain.indirect": r"java\.lang\.invoke\..*",
    "Chain$Failure.<init>": r"java\.lang\.RuntimeException\.<init>",
}
THREAD_ROOTS = ("clone", "clone3", "__clone", "__clone3", "thread_start")


def case(version: int, *rest: Any, name: str = "", quick: bool = True) -> Any:
    marks = [] if version == DEBIAN and quick else [pytest.mark.matrix]
    return pytest.param(version, *rest, marks=marks, id=f"jdk{version}{name and '-'}{name}")


def signed_case(version: int, flags: Sequence[str], name: str) -> Any:
    marks = [pytest.mark.matrix, harness.only_on("arm64", "it signs return addresses")]
    return pytest.param(version, [*flags, SIGNED], marks=marks, id=f"jdk{version}-signed-{name}")


def jdk(version: int) -> Path:
    if version == DEBIAN and not harness.GUEST_DEBIAN:
        return harness.JDK_17
    return harness.matrix(f"jdk-{version}")


def java(home: Path, flags: Sequence[str], *args: harness.Word) -> list[harness.Word]:
    classes = harness.workload("hotspot/Demo.class").parent
    return [home / "bin/java", *flags, "-cp", classes, f"-Djava.library.path={classes}", *args]


def chain(home: Path, flags: Sequence[str], *mode: str) -> harness.Process:
    """Chain.java, once the compilers that it may use have had their turn."""
    rounds = 2000 if "-Xint" in flags or harness.IN_GUEST else 100_000
    return harness.Process(java(home, flags, "Chain", rounds, *mode), ready="ready")


def stripped_copy(home: Path, copy: Path) -> Path:
    """A JDK finds its files from where its launcher and its libraries really are."""

    def place(source: str, target: str) -> None:
        if Path(source).name == "libjvm.so":
            subprocess.run(["strip", "-o", target, source], check=True)
        elif Path(source).name in ("java", "libjli.so"):
            shutil.copy(source, target)
        else:
            Path(target).symlink_to(source)

    return shutil.copytree(home, copy, copy_function=place, ignore_dangling_symlinks=True)


def line_of(workload: str, comment: str) -> str:
    """The place, as `report --lines` writes it, of the line that ends in this comment."""
    lines = harness.workload(f"hotspot/{workload}").read_text().split("\n")
    number = next(n for n, text in enumerate(lines, 1) if text.endswith(f"// {comment}"))
    return f"({workload}:{number})"


def record_to_the_end(
    event: str, command: Sequence[harness.Word], last_line: str
) -> harness.Recording:
    """Record a JVM that prints `last_line` and waits. Its frames are named while it lives."""
    with tempfile.NamedTemporaryFile() as output:
        options = ["-e", event, *harness.LARGE_RING]
        with harness.recording(*options, "--", *command, stdout=output) as result:
            harness.wait_until(lambda: last_line in Path(output.name).read_text(), last_line)
            harness.wait_until_idle(result.recorder)
        result.stdout = Path(output.name).read_text()
    return result


def write_sources(folder: Path, count: int) -> list[Path]:
    """Java sources with generics, lambdas and comments, for javac and javadoc to work on."""
    paths = [folder / f"Unit{number}.java" for number in range(count)]
    for number, path in enumerate(paths):
        methods = "".join(
            f"""
    /** Groups by {{@link String#length}}. @param in the words @return those over {size} */
    public <K extends T> Map<Integer, List<String>> group{size}(List<? extends K> in) {{
        return in.stream().map(word -> word.toString() + {size}).filter(s -> s.length() > {size})
            .sorted(Comparator.comparing(String::length)).collect(Collectors.groupingBy(s -> {{
                switch (s) {{ case "a": return 1; default: return s.length(); }} }}));
    }}"""
            for size in range(2)
        )
        path.write_text(
            "import java.util.*;\nimport java.util.stream.*;\n"
            f"/** One of many. */\npublic class Unit{number}<T extends Comparable<T>> {{{methods}}}"
        )
    return paths


def is_java(frame: str) -> bool:
    return re.match(r"(Chain|java|jdk|sun)[.$]", frame) is not None


def chain_is_right(frames: Sequence[str], *, native: bool = True) -> bool:
    """Whether a stack of Chain's worker is a path from its root through the tree of calls.

    Without `native`, the native frames under Java frames may be left out.
    """
    if not native and "Chain.up" in frames and "native_middle" not in frames:
        at = frames.index("Chain.up")
        frames = [*frames[:at], "Java_Chain_down", "native_middle", *frames[at:]]
    known = [frame for frame in frames if frame in CALLERS or is_java(frame)]
    if known[:1] != ["Chain.run"] or (native and frames[0] not in THREAD_ROOTS):
        return False
    own = [frame for frame in known if frame in CALLERS or frame == "Chain.run"]
    if any(CALLERS.get(callee) != caller for caller, callee in pairwise(own)):
        return False
    for caller, callee in pairwise(known):
        if caller in own and callee not in own:
            if not re.fullmatch(LIBRARY_CALLS.get(caller, ""), callee):
                return False
        elif callee in own and caller not in own and not caller.startswith("java.lang.invoke."):
            return False
    # The VM stands between native code and the Java that it calls.
    return not native or all(
        frames[at - 1] == "call_stub"
        for at, frame in enumerate(frames)
        if frame in ("Chain.run", "Chain.up")
    )


def score_jni_line(recording: harness.Recording) -> harness.Score:
    """Whether the samples in Chain's native leaf have the line from which Java called down."""
    source = harness.workload("hotspot/Chain.java").read_text().split("\n")
    line = next(number for number, text in enumerate(source, 1) if "x + down(x)" in text)
    in_leaf = recording.folded("--lines").where(lambda s: "native_leaf" in ";".join(s.frames))
    return in_leaf.judge(lambda stack: f"Chain.round (Chain.java:{line})" in stack.frames)


def virtual_is_right(frames: Sequence[str], depth: int, *, carrier: bool = True) -> bool:
    """Whether a stack of a carrier has all frames of Virtual.java, in order, over the carrier's."""
    own = [frame.removeprefix("Virtual.") for frame in frames if frame.startswith("Virtual.")]
    whole = ["run", *["even", "odd"] * (depth // 2), "even", "bottom", "spin"]
    if carrier and "java.util.concurrent.ForkJoinWorkerThread.run" not in frames:
        return False
    if not own:
        # The scheduler, or a mount. The work of a thread cannot be there without the thread.
        return "java.lang.Thread.yield" not in frames
    below = frames[: frames.index(f"Virtual.{own[0]}")]
    return (
        own == whole[: len(own)]
        and (not carrier or below.count("jdk.internal.vm.Continuation.run") == 1)
        and ("java.lang.Thread.yield" not in frames or own == whole[:-1])
    )


def twin_is_right(stack: Stack) -> bool:
    """Whether all frames of a twin bear one number, and the one that its caller stands for."""
    via = next(int(frame[-1]) for frame in stack.frames if frame.startswith("Twins.via"))
    twins = [re.fullmatch(r"Other\$Twin(\d+)\.(.*)", frame) for frame in stack.frames]
    numbers = {int(twin[1]) for twin in twins if twin}
    methods = [twin[2] for twin in twins if twin]
    return (
        methods in ([], ["applyAsLong"], ["applyAsLong", "spin"])
        and len(numbers) <= 1
        and all(number % 4 == via for number in numbers)
    )


def runs_twin(stack: Stack) -> bool:
    """A stack of the main thread that was cut short may have been a twin's, so it counts."""
    cut_short = stack.truncated and "main" in stack.thread
    return bool(cut_short) or any(frame.startswith("Twins.via") for frame in stack.frames)


def virtual_ids(recording: harness.Recording) -> set[str]:
    """The labels of the samples in a virtual thread's own code. Only a marked one may have none."""
    text = recording.report("--format", "folded", "--group-by", "virtual_thread")
    lines = [line for line in text.split("\n") if ";Virtual.spin" in line]
    return {line.split(";")[0] for line in lines if not re.match(r"\[no .*;\[truncated", line)}
