"""Runtimes whose frames, methods and tables are spoilt while they are sampled."""

import ctypes
import signal
from pathlib import Path

import harness
import hotspot_truth
import pytest
from chains import MAIN

SYS_TGKILL = 234


def java(*flags):
    home = hotspot_truth.jdk(hotspot_truth.DEBIAN)
    return [home / "bin/java", *flags, "-cp", harness.workload("agent"), "Shop"]


def script(program, ending):
    return [harness.program(program), harness.workload(f"core/burn.{ending}")]


COMMANDS = {
    "compiled-java": lambda: java("-XX:-Inline"),
    "interpreted-java": lambda: java("-Xint"),
    "python": lambda: script("python3", "py"),
    "node": lambda: script("node", "js"),
    "ruby": lambda: script("ruby", "rb"),
}


def start_scrambling(pid):
    """Parks all threads but the one that runs the program, which is the busiest of its name."""
    name = Path(f"/proc/{pid}/comm").read_text()

    def rank(task):
        ticks = int((task / "stat").read_text().rpartition(")")[2].split()[11])
        return (task / "comm").read_text() == name, ticks

    *others, busiest = sorted(Path(f"/proc/{pid}/task").iterdir(), key=rank)
    for task in *others, busiest:
        number = signal.SIGPWR if task == busiest else signal.SIGSTKFLT
        ctypes.CDLL(None).syscall(SYS_TGKILL, pid, int(task.name), number)


@pytest.mark.parametrize("seconds", [0.4, pytest.param(2, marks=pytest.mark.stress)])
@pytest.mark.parametrize("runtime", COMMANDS)
def test_a_scrambled_runtime_costs_only_its_own_stacks(runtime, seconds):
    # The kernel would kill a thread whose rseq area is spoilt.
    env = {"LD_PRELOAD": str(harness.workload("core/scramble.so"))}
    env["GLIBC_TUNABLES"] = "glibc.pthread.rseq=0"
    spinner = [harness.workload("native/shapes"), "chain", 10**9]
    with harness.Process(COMMANDS[runtime](), ready="ready", env=env) as liar:
        harness.wait_for_cpu(liar.pid, 0.2)
        with (
            harness.Process(spinner, ready="ready") as honest,
            harness.recording("-p", f"{honest.pid},{liar.pid}") as recording,
        ):
            start_scrambling(liar.pid)
            harness.wait_for_cpu(liar.pid, seconds)
            harness.wait_for_cpu(honest.pid, 0.1)
            peak = harness.peak_megabytes(recording.recorder)

    chain = [*MAIN, "chain", "middle", "inner", "spin"]
    recording.profile.process("shapes").score(chain).require(right=1)
    spoilt = recording.profile.containing("scramble")
    marked = spoilt.share(lambda stack: stack.marked)
    harness.figure(
        f"scrambled {runtime}", f"{marked:.1%} of {spoilt.samples} marked, {peak:.0f} MB"
    )
    assert spoilt.samples > 100
    assert marked > 0
    assert peak < 300 or harness.SANITIZED
