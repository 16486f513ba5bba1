"""Runs programs on the ART that ART_HOME names, and says what their stacks must be."""

from __future__ import annotations

import os
import re
import subprocess
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import harness
import hotspot_truth
from harness import Stack, Word

HOME = Path(os.environ.get("ART_HOME", ""))
R8_JAR = Path(os.environ.get("R8_JAR", ""))
JDK = hotspot_truth.jdk(hotspot_truth.DEBIAN)
DEPTH = 63

# Each method of Chain.java and chain.c below the recursion, and the one that calls it.
CALLERS = {
    "Chain.round": "Chain.batch",
    **{
        f"Chain.{name}": "Chain.round"
        for name in "dispatch tiny1 library allocate locked down wide catcher".split()
    },
    **{f"Chain${c}.{m}": "Chain.dispatch" for c in "AB" for m in ("sides", "area")},
    "Chain.tiny2": "Chain.tiny1",
    "Chain.tiny3": "Chain.tiny2",
    "Chain.passer": "Chain.catcher",
    "Chain.thrower": "Chain.passer",
    "Chain$Failure.<init>": "Chain.thrower",
    "Java_Chain_wide": "Chain.wide",
    **hotspot_truth.JNI_CALLERS,
}
# The methods of the class library that each calls. The VM may call a class loader from anywhere.
LIBRARY_CALLS = {
    "Chain.run": r"java\.io\.PrintStream\.println",
    "Chain.library": r"java\.lang\.(System\.(arraycopy|nanoTime)|Math\.log)"
    r"|java\.util\.(Arrays\.fill|zip\.CRC32\.update)",
    "Chain$Failure.<init>": r"java\.lang\.RuntimeException\.<init>",
}
TWIN = """
public class Twin%d implements java.util.function.LongUnaryOperator {
    static long spin(long x) {
        for (int i = 0; i < 2000; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    public long applyAsLong(long end) {
        long x = 1;
        while (System.nanoTime() < end) {
            x = spin(x);
        }
        return x;
    }
}
"""


def to_dex(inputs: Sequence[Path], output: Path) -> Path:
    """`output` is a jar or a folder. Sources are compiled first."""
    if inputs[0].suffix == ".java":
        classes = output.with_name(f"{output.stem}-classes")
        subprocess.run(
            [JDK / "bin/javac", "-g", "--release", "8", "-d", classes, *inputs], check=True
        )
        inputs = list(classes.glob("*.class"))
    d8: list[str | Path] = [JDK / "bin/java", "-cp", R8_JAR, "com.android.tools.r8.D8"]
    options: list[str | Path] = ["--release", "--min-api", "30", "--lib", JDK, "--output", output]
    subprocess.run([*d8, *options, *inputs], check=True, capture_output=True)
    return output


def write_twins(folder: Path) -> Path:
    for number in range(4):
        source = folder / f"Twin{number}.java"
        source.write_text(TWIN % number)
        (folder / source.stem).mkdir()
        (to_dex([source], folder / source.stem) / "classes.dex").rename(source.with_suffix(".dex"))
    return folder


def dalvikvm(jar: Path, flags: Sequence[str], *args: Word) -> list[Word]:
    library = harness.workload("hotspot/libchain.so")
    return [HOME / "bin/dalvikvm", *flags, f"-Dlibrary={library}", "-cp", jar, *args]


def is_java(frame: str) -> bool:
    return re.match(r"(Chain|java|dalvik|libcore|sun)[.$]", frame) is not None


def chain_is_right(stack: Stack) -> bool:
    """Whether a stack of the worker is a path from its root through the tree of calls."""
    known = [frame for frame in stack.frames if frame in CALLERS or is_java(frame)]
    own = [frame for frame in known if frame in CALLERS or frame.startswith("Chain")]
    outer = ["Chain.run", *["Chain.descend"] * DEPTH, "Chain.batch"]
    if stack.frames[0] not in hotspot_truth.THREAD_ROOTS or known[: len(own)] != own or not own:
        return False
    if own[: len(outer)] != outer[: len(own)]:
        return False
    if any(CALLERS.get(callee) != caller for caller, callee in pairwise(own[len(outer) - 1 :])):
        return False
    library = rf"{LIBRARY_CALLS.get(own[-1], '')}|java\.lang\.ClassLoader\..*"
    return known == own or re.fullmatch(library, known[len(own)]) is not None


def line_of(remark: str) -> int:
    """The line of Chain.java that has this comment."""
    lines = harness.workload("art/Chain.java").read_text().split("\n")
    return next(n for n, text in enumerate(lines, 1) if text.endswith(f"// the line of {remark}"))


def invoked_names(jar: Path) -> dict[str, set[str]]:
    """By dexdump, the names that each line invokes. A key is such as "a.B.c:12"."""
    text = subprocess.check_output([harness.program("dexdump"), "-d", jar], errors="replace")
    found: dict[str, set[str]] = defaultdict(set)
    for part in text.split("insns size    : ")[1:]:
        method = re.findall(r"\|\[[0-9a-f]+\] (.*?):\(", part)[0]
        lines = [(int(at, 16), line) for at, line in re.findall(r"0x(\w+) line=(\d+)", part)]
        for at, name in re.findall(r"\|(\w+): invoke-\S+ \{.*?\}, \S+\.([^.:]+):", part):
            count = bisect(lines, int(at, 16), key=lambda position: position[0])
            found[f"{method}:{lines[count - 1][1] if count else 0}"].add(name)
    return found


def calls_are_in_bytecode(stack: Stack, invoked: dict[str, set[str]]) -> bool:
    """Whether each of R8's frames, with its line, invokes a method of its Java callee's name."""
    for caller, callee, kind in zip(stack.frames, stack.frames[1:], stack.kinds[1:], strict=False):
        name = callee.split(" ")[0].rpartition(".")[2]
        # The VM itself calls these, and StringFactory in place of String's constructors.
        by_vm = name in ("<clinit>", "loadClass") or callee.startswith("java.lang.StringFactory.")
        if kind in ("j", "1", "0", "i") and caller.startswith("com.android.tools.") and not by_vm:
            line = "".join(re.findall(r":(\d+)\)$", caller)) or 0
            if name not in invoked.get(f"{caller.split(' ')[0]}:{line}", ()):
                return False
    return True


def runs_twin(stack: Stack) -> bool:
    """A stack of the main thread that was cut short may have been a twin's, so it counts."""
    cut_short = stack.truncated and stack.thread == "main"
    return bool(cut_short) or any(frame.startswith("Twins.via") for frame in stack.frames)


def twin_is_right(stack: Stack) -> bool:
    via = next(frame[-1] for frame in stack.frames if frame.startswith("Twins.via"))
    own = [frame for frame in stack.frames if re.match(r"Twin\d", frame)]
    return own == [f"Twin{via}.applyAsLong", f"Twin{via}.spin"][: len(own)]
