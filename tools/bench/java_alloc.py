"""`-e alloc` on javac, which compiles the JDK's java.xml: its cost, and its top sites beside
async-profiler's. BENCH_JDK names another JDK of `make matrix`, and BENCH_FLAGS adds JVM flags.
"""

import os
import re
import shutil
import statistics
import subprocess
import tempfile
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
import hotspot_accuracy
import hotspot_truth as truth
import measure

MODULE = "java.xml"
ROUNDS = int(os.environ.get("BENCH_REPEATS", "4"))
# The shell times javac alone, and then waits so that the recorder can be read.
TIMED = ["bash", "-c", 'TIMEFORMAT="took %R %U %S"; time "$@"; read', "bash"]

PLUMBING = re.compile(r"\$\$Lambda|^java\.lang\.invoke\.|\.(clone|newArray|allocateInstance)$|::")

# Bytes by the allocating method and the class.
Sites = Counter[tuple[str, str]]


@dataclass(frozen=True)
class Times:
    wall: float
    cpu: float


def prepare(home: Path, folder: Path) -> list[harness.Word]:
    """Unpacks the sources, and returns the command that compiles them."""
    with zipfile.ZipFile((home / "bin/java").resolve().parents[1] / "lib/src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith(f"{MODULE}/")]
        archive.extractall(folder, names)
    sources = [str(folder / name) for name in names if name.endswith(".java")]
    (folder / "sources").write_text("\n".join(sources))
    flags = [f"-J{flag}" for flag in os.environ.get("BENCH_FLAGS", "").split()]
    # Bound to one CPU, the JVM would choose another collector and fewer compilers.
    flags.append("-J-XX:ActiveProcessorCount=2")
    return [home / "bin/javac", *flags, "-nowarn", "-Xlint:none", f"@{folder}/sources"]


def wait_for_times(process: harness.Process) -> Times:
    wall, user, system = map(float, process.wait_for(r"^took (\S+) (\S+) (\S+)$").groups())
    assert "error" not in process.stderr, process.stderr
    return Times(wall, user + system)


def run_pair(
    javac: Sequence[harness.Word], cpus: Sequence[int], path: Path
) -> tuple[Times, Times, float, float]:
    """Runs javac alone on one CPU and, at the same time, with its recorder on another, since a
    virtual machine's speed changes from one run to the next. Returns the times of both, and the
    seconds that the BPF programs and the recorder's threads took."""
    first, second = ([*TIMED, *javac, "-d", path.with_name(f"classes-{cpu}")] for cpu in cpus)
    record: list[harness.Word] = [harness.UNSPOOL, "record", "-e", "alloc", "-o", path, "--"]
    with (
        measure.bpf_statistics(),
        harness.Process(["taskset", "-c", cpus[1], *record, *second]) as recorder,
    ):
        recorder.wait_until(lambda: harness.is_sampling(recorder.pid), "sampling began")
        at_start = harness.cpu_seconds(recorder.pid)
        with harness.Process(["taskset", "-c", cpus[0], *first]) as process:
            alone, recorded = wait_for_times(process), wait_for_times(recorder)
        in_kernel = measure.bpf_nanoseconds(recorder.pid) / 1e9
        in_recorder = harness.cpu_seconds(recorder.pid) - at_start
        recorder.stop()
    return alone, recorded, in_kernel, in_recorder


def sites_of(folded: str) -> Sites:
    """The two profilers differ in the VM's frames that they show, and in the names of lambdas."""
    sites: Sites = Counter()
    for line in folded.splitlines():
        path, size = line.rsplit(" ", 1)
        *callers, name = re.sub(r"_\[.\]", "", path).replace("/", ".").split(";")
        methods = [frame for frame in callers if "." in frame and not PLUMBING.search(frame)]
        sites[methods[-1] if methods else "", re.sub(r"(?<=\$\$Lambda).*", "", name)] += int(size)
    return sites


def run_peer(javac: Sequence[harness.Word], peer: Path, path: Path) -> Sites:
    options = f"start,event=alloc,alloc=64k,total,collapsed,file={path}"
    words = [str(word) for word in (javac[0], f"-J-agentpath:{peer}={options}", *javac[1:])]
    words += ["-d", str(path.with_name("classes"))]
    subprocess.run(words, check=True, capture_output=True)
    return sites_of(path.read_text())


def print_sites(ours: Sites, theirs: Sites) -> None:
    ranks = {site: rank for rank, (site, _) in enumerate(ours.most_common(), 1)}
    print("async-profiler    unspool   site")
    for rank, (site, size) in enumerate(theirs.most_common(10), 1):
        method, name = (text.removeprefix("com.sun.tools.javac.") for text in site)
        print(
            f"{rank:7} {size / theirs.total():6.1%} {ranks.get(site, 0):3}"
            f" {ours[site] / ours.total():6.1%}   {method}: {name}"
        )
    print(f"MiB in a run: {theirs.total() >> 20} and {ours.total() // ROUNDS >> 20}")


def main() -> None:
    version = int(os.environ.get("BENCH_JDK", truth.DEBIAN))
    print(f"\njavac {version} compiles {MODULE}, alone and under -e alloc")
    print("alone s  CPU s  recorded s  CPU s  samples  whole  BPF, of CPU  recorder, of CPU")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        javac = prepare(truth.jdk(version), folder)
        ours: Sites = Counter()
        ratios = []
        cpus = sorted(os.sched_getaffinity(0))[:2]
        for _ in range(ROUNDS):
            cpus.reverse()
            recording = harness.Recording(folder / "unspool.data")
            alone, recorded, in_kernel, in_recorder = run_pair(javac, cpus, recording.path)
            ours += sites_of(recording.report("--format", "folded"))
            ratios.append(recorded.wall / alone.wall)
            stats = recording.stats
            print(
                f"{alone.wall:7.2f} {alone.cpu:6.2f} {recorded.wall:11.2f} {recorded.cpu:6.2f}"
                f" {stats['samples']:8} {stats['complete'] / stats['samples']:6.1%}"
                f" {in_kernel / recorded.cpu:12.2%} {in_recorder / recorded.cpu:17.2%}",
                flush=True,
            )
        print(f"median slowdown: {statistics.median(ratios) - 1:+.1%}")
        if shutil.which("mvn"):
            print_sites(ours, run_peer(javac, hotspot_accuracy.fetch_peer(), folder / "peer.txt"))
        else:
            print("Maven is needed to get async-profiler")
