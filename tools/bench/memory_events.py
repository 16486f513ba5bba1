"""What `-e malloc` and `-e leak` cost, beside heaptrack.

heaptrack works inside its target and unspool mostly in the kernel, so each is charged with the CPU
time of a whole run: the target's, the profiler's and that of the profiler's helper processes.
"""

import re
import resource
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import harness
import hotspot_truth

ROUNDS = 2
HEADING = "program   allocations  alone s" + "".join(
    f"  {name:>9} s  ratio  µs each" for name in ("-e malloc", "-e leak", "heaptrack")
)

Command = Sequence[harness.Word]


def run(command: Command, folder: Path) -> tuple[float, str]:
    """The CPU time of a command and its children, and what they wrote to stderr."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=folder, capture_output=True, check=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return seconds, result.stderr.decode(errors="replace")


def compare(name: str, command: Command, folder: Path) -> None:
    prefixes: list[Command] = [
        [],
        [harness.UNSPOOL, "record", "-e", "malloc", "--"],
        [harness.UNSPOOL, "record", "-e", "leak", "--"],
        [harness.program("heaptrack"), "-o", "heaptrack"],
    ]
    rounds = [[run([*prefix, *command], folder) for prefix in prefixes] for _ in range(ROUNDS)]
    alone, *profiled = (min(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True))
    heaptrack_said = rounds[0][-1][1]
    calls = int(re.findall(r"^\s*allocations:\s+(\d+)", heaptrack_said, re.MULTILINE)[0])
    row = f"{name:<9} {calls:11,} {alone:8.2f}"
    for seconds in profiled:
        row += f"  {seconds:11.2f} {seconds / alone:6.1f} {(seconds - alone) / calls * 1e6:8.2f}"
    print(row, flush=True)


def main() -> None:
    print(f"\nCPU time of a whole run, the least of {ROUNDS}\n{HEADING}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sql = harness.workload("corpus/sqlite/orders.sql")
        python = harness.program("python3")
        library = max(Path("/usr/lib").glob("python3.*/asyncio"))
        javac = hotspot_truth.jdk(hotspot_truth.DEBIAN) / "bin/javac"
        programs: dict[str, Command] = {
            "loop": [harness.workload("malloc/churn"), 75000],
            "sqlite": [harness.program("sqlite3"), ":memory:", f".read {sql}"],
            "python": [python, "-X", f"pycache_prefix={folder}", "-m", "compileall", "-f", library],
            "javac": [javac, "-d", "classes", *hotspot_truth.write_sources(folder, 20)],
        }
        for name, command in programs.items():
            compare(name, command, folder)
