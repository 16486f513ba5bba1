#!/usr/bin/python3
"""Score unspool and async-profiler on the same Java workloads, and print a Markdown table."""

from __future__ import annotations

import argparse
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/live"))

import harness
import hotspot_truth as truth
from harness import Profile, Score, Stack

PEER_VERSION = "4.1"
HZ = 2000
# How async-profiler says that it could not walk or name a stack.
PEER_FAILURE = re.compile(r"\[?((unknown|not_walkable|break)(_\w+)?|jvmtiError|stale_jmethodID)\]?")


@dataclass(frozen=True)
class Workload:
    name: str
    version: int
    flags: Sequence[str]
    args: Sequence[harness.Word]
    belongs: Callable[[Stack], object]
    is_right: Callable[[Stack, bool], object]  # also told whether native roots are expected


def fetch_peer() -> Path:
    folder = harness.MATRIX / f"async-profiler-{PEER_VERSION}"
    library = folder / "linux-x64/libasyncProfiler.so"
    if not library.exists():
        artifact = f"-Dartifact=tools.profiler:async-profiler:{PEER_VERSION}"
        command = ["mvn", "-q", "-B", "dependency:copy", artifact, f"-DoutputDirectory={folder}"]
        subprocess.run(command, check=True, stdout=sys.stderr)
        zipfile.ZipFile(folder / f"async-profiler-{PEER_VERSION}.jar").extractall(folder)
    return library


def workloads(version: int) -> Iterator[Workload]:
    for mode, flags in truth.MODES.items():
        if (version, mode) != (8, "zgc"):
            yield Workload(
                f"chain, {mode}",
                version,
                flags,
                ["Chain", 2000 if mode == "interpreter" else 100_000],
                lambda stack: "the worker" in stack.thread,
                lambda stack, native: truth.chain_is_right(stack.frames, native=native),
            )
    if version >= 21:
        yield Workload(
            "virtual threads",
            version,
            [],
            ["Virtual", 200, 20_000],
            lambda stack: "ForkJoinPool" in stack.thread,
            lambda stack, native: truth.virtual_is_right(stack.frames, 200, carrier=native),
        )
    yield Workload(
        "look-alike classes",
        version,
        [],
        ["Twins", "wait"],
        truth.runs_twin,
        lambda stack, _: truth.twin_is_right(stack),
    )


def parse_peer(text: str) -> Profile:
    """Its collapsed stacks begin with the thread. Frames that the VM hides are left out."""
    stacks = []
    for line in text.splitlines():
        path, count = line.rsplit(" ", 1)
        thread, *names = path.replace("/", ".").split(";")
        frames = tuple(name for name in names if "$$Lambda" not in name and "_[k]" not in name)
        failure = next(filter(PEER_FAILURE.fullmatch, frames), None)
        stacks.append(Stack("java", thread, frames, ("",) * len(frames), (), failure, int(count)))
    return Profile(tuple(stacks))


def peer_options(output: Path) -> str:
    """Its most exact walker, which reads the VM's structures as unspool does."""
    return f"start,event=cpu,interval={10**9 // HZ},cstack=vm,threads,collapsed,file={output}"


def load_agent(pid: int, peer: Path, options: str) -> None:
    """JDK 8's jcmd cannot load agents, so this speaks to the JVM's attach socket itself."""
    path = Path(f"/tmp/.java_pid{pid}")
    if not path.exists():
        trigger = Path(f"/tmp/.attach_pid{pid}")
        trigger.touch()
        os.kill(pid, signal.SIGQUIT)
        harness.wait_until(path.exists, "the JVM listened")
        trigger.unlink()
    with socket.socket(socket.AF_UNIX) as jvm:
        jvm.connect(str(path))
        jvm.sendall(f"1\0load\0{peer}\0true\0{options}\0".encode())
        jvm.makefile().read()


def run_chain(work: Workload, peer: Path, scratch: Path, seconds: float) -> list[Score]:
    """One warm JVM serves both, unspool first: the peer's agent changes what the JIT records."""
    home, output = truth.jdk(work.version), scratch / "peer.txt"
    command = truth.java(home, work.flags, *work.args)
    with harness.Process(command, ready="ready") as target:
        with harness.recording("-p", target.pid, hz=HZ) as recording:
            harness.wait_for_cpu(target.pid, 0.7)
            target.send()  # only Twins waits for this
            harness.wait_for_cpu(target.pid, seconds - 0.7)
        ours = recording.profile
        load_agent(target.pid, peer, peer_options(output))
        harness.wait_for_cpu(target.pid, seconds)
        load_agent(target.pid, peer, f"stop,threads,collapsed,file={output}")
        Path(f"/tmp/.java_pid{target.pid}").unlink()
    theirs = parse_peer(output.read_text())
    return [
        ours.where(work.belongs).judge(lambda stack: work.is_right(stack, True)),
        theirs.where(work.belongs).judge(lambda stack: work.is_right(stack, False)),
    ]


def run_tool(version: int, tool: str, peer: Path, scratch: Path) -> list[Score]:
    """There is no known chain here, so a stack counts as right if it is not marked."""
    output = scratch / "peer.txt"
    quiet = ["-quiet", "-Xdoclint:none"] if tool == "javadoc" else []
    sources = truth.write_sources(scratch, 8)
    program = truth.jdk(version) / "bin" / tool
    args: list[harness.Word] = [*quiet, "-d", scratch, *sources]
    ours = harness.record([program, *args], hz=HZ).profile
    with harness.Process([program, f"-J-agentpath:{peer}={peer_options(output)}", *args]) as run:
        run.wait()
    profiles = ours, parse_peer(output.read_text())
    return [p.where(lambda s: re.match(r"\[?(main|java)", s.thread)).judge(bool) for p in profiles]


def print_row(version: int, name: str, scores: Sequence[Score]) -> None:
    for score in scores:
        if score.wrong.samples:
            print(f"wrong, of {score.samples}:\n{score.wrong}", file=sys.stderr)
    cells = [
        f"{score.right.samples / total:.2%} | {score.wrong.samples / total:.2%}"
        for score in scores
        for total in [max(score.samples, 1)]
    ]
    print(f"| {version} | {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jdks", nargs="*", type=int, default=truth.LONG_TERM)
    parser.add_argument("--seconds", type=float, default=5, help="of CPU time for each workload")
    args = parser.parse_args()
    peer = fetch_peer()
    print("| JDK | Workload | unspool right | wrong | async-profiler right | wrong |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for version in args.jdks:
            for work in workloads(version):
                print_row(version, work.name, run_chain(work, peer, Path(folder), args.seconds))
            for tool in "javac", "javadoc":
                print_row(version, tool, run_tool(version, tool, peer, Path(folder)))


if __name__ == "__main__":
    main()
