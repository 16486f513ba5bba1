"""All that a sample costs, in the kernel and in user space, beside async-profiler and perf.

A profiler inside its target has no CPU time of its own. So each tool is charged with what a whole
run takes more than the same run unprofiled, at a rate high enough to stand out from the noise.
"""

import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import harness
import hotspot_accuracy
import hotspot_truth as truth

HZ = 4000
ROUNDS = 3

Command = Sequence[harness.Word]
Tool = Callable[[Command, Path], int]  # profiles and reports, and returns the number of samples


def run(command: Command, folder: Path) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=folder, capture_output=True, check=True)
    return (result.stdout + result.stderr).decode(errors="replace")


def folded_samples(path: Path) -> int:
    return sum(int(line.rsplit(" ", 1)[1]) for line in path.read_text().splitlines())


def unprofiled(command: Command, folder: Path) -> int:
    run(command, folder)
    return 1


def unspool(command: Command, folder: Path) -> int:
    run([harness.UNSPOOL, "record", "-F", HZ, "--", *command], folder)
    run([harness.UNSPOOL, "report", "-o", "out.folded"], folder)
    return folded_samples(folder / "out.folded")


def async_profiler(command: Command, folder: Path) -> int:
    options = f"start,event=cpu,interval={10**9 // HZ},cstack=vm,collapsed,file=out.folded"
    agent = f"-J-agentpath:{hotspot_accuracy.fetch_peer()}={options}"
    run([command[0], agent, *command[1:]], folder)
    return folded_samples(folder / "out.folded")


def perf_dwarf(command: Command, folder: Path) -> int:
    perf = harness.program("perf")
    record: Command = [perf, "record", "-N", "-e", "cpu-clock", "-F", HZ, "--call-graph", "dwarf"]
    said = run([*record, "-o", "perf.data", "--", *command], folder)
    run([perf, "report", "-i", "perf.data", "--stdio", "--no-inline", "-g", "folded"], folder)
    return int(re.findall(r"\((\d+) samples\)", said)[-1])


def cpu_of(tool: Tool, command: Command, folder: Path) -> tuple[float, int]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    samples = tool(command, folder)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, samples


def compare(name: str, command: Command, peer: Tool, folder: Path) -> None:
    tools = [unprofiled, unspool, peer]
    rounds = [[cpu_of(tool, command, folder) for tool in tools] for _ in range(ROUNDS)]
    seconds, samples = (
        [statistics.median(each[tool][part] for each in rounds) for tool in range(len(tools))]
        for part in (0, 1)
    )
    costs = [(seconds[tool] - seconds[0]) / samples[tool] * 1e6 for tool in (1, 2)]
    print(
        f"{name} ({seconds[0]:.1f} s of CPU): unspool {costs[0]:.0f} µs a sample,"
        f" {peer.__name__.replace('_', '-')} {costs[1]:.0f} µs, ratio {costs[0] / costs[1]:.2f}",
        flush=True,
    )


def main() -> None:
    print(f"\nthe whole cost of a sample at {HZ} Hz, with the report")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        javac: Command = [truth.jdk(truth.DEBIAN) / "bin/javac", "-d", "classes"]
        for files in 40, 600:
            sources = truth.write_sources(folder, files)
            compare(f"javac on {files} files", [*javac, *sources], async_profiler, folder)
        source = harness.workload("native/distinct.c")
        compare("gcc", [harness.program("gcc"), "-O1", "-c", source], perf_dwarf, folder)
