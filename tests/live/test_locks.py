"""`-e lock`, against the times that the workloads measure themselves."""

import re
from collections import Counter
from typing import NamedTuple

import agents
import harness
import pytest
from hotspot_truth import LONG_TERM, MODES, case, jdk

LOCK = ["-e", "lock"]
MICROSECOND = 1000  # folded output counts waiting in these
C_KINDS = ["mutex", "robust", "inherit", "read", "write", "stdio", "retake"]
C_MISSED = {("musl-stripped", "read")}  # as docs/locks.md says
LOCKS = "java.util.concurrent.locks."
JAVA_CLASSES = {
    "monitor-long": "Contend$Ledger",
    "monitor-short": "Contend$Index",
    **{
        f"{kind}-{length}": LOCKS + name
        for length in ("long", "short")
        for kind, name in [
            ("reentrant", "ReentrantLock$NonfairSync"),
            ("read", "ReentrantReadWriteLock$NonfairSync"),
            ("stamped", "StampedLock"),
        ]
    },
}
JAVA_MODES = {
    "default": [],
    "zgc": MODES["zgc"],
    "whole": ["-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"],
    "compact": ["-XX:+UseCompactObjectHeaders"],
}


class Wait(NamedTuple):
    """What a thread measured, in microseconds. It may have spun or been preempted meanwhile."""

    least: float
    most: float

    def fits(self, reported):
        return 0.95 * self.least <= reported <= 1.05 * self.most


def own_times(output):
    return {
        name: Wait(max(int(waited) - int(awake), 0) / MICROSECOND, int(waited) / MICROSECOND)
        for name, waited, awake in re.findall(r"^([\w-]+) (\d+) (\d+)$", output, re.MULTILINE)
    }


def assert_nothing_is_idle(profile):
    assert not profile.where(lambda stack: stack.thread.startswith("idle-")).samples


def assert_shares_agree(name, profile, times, kind):
    """Of the two locks of a kind, the one with the longer waits has its share within 3 points."""
    long, short = (profile.thread(f"{kind}-{length}").samples for length in ("long", "short"))
    own_long, own_short = times[f"{kind}-long"], times[f"{kind}-short"]
    share = long / (long + short)
    lowest = own_long.least / (own_long.least + own_short.most)
    highest = own_long.most / (own_long.most + own_short.least)
    own = own_long.most / (own_long.most + own_short.most)
    if kind in ("mutex", "monitor", "reentrant"):
        harness.figure(f"{name}, {kind}: share, and its own", f"{share:.1%} {own:.1%}")
    assert lowest - 0.03 <= share <= highest + 0.03
    assert own_long.fits(long)
    assert own_short.fits(short)


@pytest.mark.parametrize(
    "build",
    [
        "glibc",
        pytest.param("glibc-stripped", marks=pytest.mark.vm),
        pytest.param("musl", marks=pytest.mark.matrix),
        "musl-stripped",
    ],
)
def test_locks_that_are_contended_three_to_one_are_reported_so(build):
    recording = harness.record([harness.workload(f"locks/{build}"), 4], options=LOCK)
    profile, times = recording.profile, own_times(recording.stdout)
    for kind in C_KINDS[:-1]:
        if (build, kind) not in C_MISSED:
            assert_shares_agree(build, profile, times, kind)
    # Its own time includes the wait for the condition.
    assert 0 < profile.thread("retake-long").samples <= times["retake-long"].most
    assert_nothing_is_idle(profile)
    assert recording.stats["lost"] == 0
    if build == "glibc":
        mutex = profile.thread("mutex-long")
        mutex.score([..., "contend", ..., re.compile(".*pthread_mutex_lock"), ...]).require(right=1)


@pytest.mark.arm64_matrix
def test_a_thread_that_is_stuck_before_the_run_counts():
    with harness.Process(
        [harness.workload("locks/glibc-stripped"), "stuck"], ready="ready"
    ) as target:
        target.wait_until(lambda: set(harness.thread_states(target.pid)) == {"S"}, "all slept")
        with harness.recording("-p", target.pid, *LOCK) as recording:
            harness.wait_until_idle(recording.recorder)
    stuck = {f"{kind}-{length}" for kind in C_KINDS for length in ("long", "short")}
    assert {stack.thread for stack in recording.profile} == stuck
    assert not recording.profile.where(lambda stack: stack.marked).samples


@pytest.mark.parametrize("build", [pytest.param("rust", marks=pytest.mark.matrix), "rust-stripped"])
def test_rusts_locks_count_and_its_idle_threads_do_not(build):
    program = harness.workload(f"locks/{build}")
    recording = harness.record([program], options=LOCK)
    times = own_times(recording.stdout)
    waiters = ["mutex", "rwlock"]
    if build == "rust-stripped":
        # An old standard library passes the mutex's constant on to a function that all waits share.
        release = re.search(rb"rustc version 1\.(\d+)", program.read_bytes())
        waiters = ["mutex"] if release and int(release[1]) >= 95 else []
    for name in waiters:
        assert times[name].fits(recording.profile.thread(name).samples)
    assert_nothing_is_idle(recording.profile)


def java(version, flags, *arguments):
    classes = harness.workload("locks/Contend.class").parent
    command = [jdk(version) / "bin/java", *flags, "-cp", classes, "Contend", *arguments]
    return harness.Process(command, ready="ready")


def without_vm_waits(profile):
    """Any thread may wait briefly for a safepoint, or a mutex such as the compile queue's."""
    return profile.where(
        lambda stack: not re.search("lll_lock_wait|Safepoint", ";".join(stack.frames))
    )


def record_java(version, flags, rounds):
    with java(version, flags, rounds) as target:
        with harness.recording("-p", target.pid, *LOCK) as recording:
            harness.wait_until_idle(recording.recorder)
            target.send()
            target.wait_for("done")
        target.send()
        target.wait()
    return without_vm_waits(recording.profile), own_times(target.stdout)


def assert_classes_are_innermost(profile):
    for thread, name in JAVA_CLASSES.items():
        caller = r"Contend\.lambda\$guardByMonitor.*" if "monitor" in thread else r".*Unsafe\.park"
        chain = [..., "Contend$Pair.contend", ..., re.compile(caller), name]
        profile.thread(thread).score(chain).require(right=1)


@pytest.mark.parametrize(
    ("version", "mode"),
    [
        *(case(version, "default") for version in LONG_TERM),
        *(case(version, "whole", name="whole", quick=False) for version in (8, 17)),
        *(case(version, "zgc", name="zgc", quick=False) for version in (17, 21, 25)),
        case(25, "compact", name="compact"),
    ],
)
def test_java_locks_are_reported_three_to_one_under_their_classes(version, mode):
    profile, times = record_java(version, JAVA_MODES[mode], rounds=6)
    for kind in "monitor", "reentrant", "read", "stamped":
        assert_shares_agree(f"JDK {version} {mode}", profile, times, kind)
    assert_classes_are_innermost(profile)
    retaken = profile.thread("retake-long").containing(JAVA_CLASSES["reentrant-long"])
    assert 0 < retaken.samples <= times["retake-long"].most
    assert_nothing_is_idle(profile)


@pytest.mark.parametrize("version", [case(version, quick=False) for version in LONG_TERM])
def test_a_java_thread_that_is_stuck_before_the_run_has_its_class(version):
    with java(version, [], "stuck") as target:
        with harness.recording("-p", target.pid, *LOCK) as recording:
            harness.wait_until_idle(recording.recorder)
    profile = without_vm_waits(recording.profile)
    assert_classes_are_innermost(profile)
    assert_nothing_is_idle(profile)


@pytest.mark.parametrize("version", [case(version, quick=False) for version in LONG_TERM])
def test_java_locks_beside_async_profiler(version, tmp_path):
    """Both watch one run. async-profiler also sees the round in which the workload warms up."""
    library = harness.matrix("async-profiler-4.1") / "linux-x64/libasyncProfiler.so"
    path, rounds = tmp_path / "locks.collapsed", 60
    agent = f"-agentpath:{library}=start,event=lock,lock=0,total,threads,collapsed,file={path}"
    profile, times = record_java(version, [agent], rounds)
    theirs = Counter()
    for thread, time in re.findall(r"^\[([\w-]+) tid=.* (\d+)$", path.read_text(), re.MULTILINE):
        theirs[thread] += int(time) / MICROSECOND * rounds / (rounds + 1)
    own = {thread: wait.most for thread, wait in times.items()}
    ours = {thread: profile.thread(thread).samples for thread in times}
    for kind in "monitor", "reentrant", "read", "stamped":
        assert_shares_agree(f"JDK {version}", profile, times, kind)
        for who, waits in ("own", own), ("unspool", ours), ("async-profiler", theirs):
            long, both = waits[f"{kind}-long"], waits[f"{kind}-long"] + waits[f"{kind}-short"]
            share = f"{long / both:.1%} of {both / 1e6:.2f} s" if both else "nothing"
            harness.figure(f"JDK {version}, {kind}, {who}", share)


def other_versions(language, *versions):
    return [pytest.param(f"{language}-{v}", marks=pytest.mark.matrix) for v in versions]


def interpreter(version, name):
    return harness.matrix(version) / "bin" / name if version else harness.program(name)


def require_only_waiters(command, waiters):
    """All threads sleep before the run begins, so none wants the interpreter's lock."""
    with harness.Process(command, ready="ready") as target:
        target.wait_until(lambda: set(harness.thread_states(target.pid)) == {"S"}, "all slept")
        with harness.recording("-p", target.pid, *LOCK) as recording:
            harness.wait_until_idle(recording.recorder)
    functions = {re.sub(r".*#", "", name) for stack in recording.profile for name in stack.frames}
    assert {name for name in functions if name.startswith(("busy_", "idle_"))} == waiters
    assert not recording.profile.where(lambda stack: "busy_" not in ";".join(stack.frames)).samples


@pytest.mark.parametrize(
    "version", [None, *other_versions("python", "3.9", "3.12", "3.13", "3.14", "3.14t")]
)
def test_pythons_locks_count_and_its_idle_threads_do_not(version):
    command = [interpreter(version, "python3"), harness.workload("locks/stuck.py")]
    require_only_waiters(command, {"busy_lock", "busy_reentrant"})


@pytest.mark.parametrize("version", [None, *other_versions("ruby", "3.2", "3.3", "3.4", "4.0")])
def test_rubys_locks_count_and_its_idle_threads_do_not(version):
    command = [interpreter(version, "ruby"), harness.workload("locks/stuck.rb")]
    require_only_waiters(command, {"busy_mutex", "busy_monitor"})


@pytest.mark.matrix
def test_the_agent_keeps_a_wait_from_one_interval_to_the_next(tmp_path):
    with harness.Process([harness.workload("locks/glibc"), "stuck"], ready="ready") as target:
        with agents.running(tmp_path, "-p", target.pid, *LOCK, "--interval", "1s") as (agent, _):
            agent.wait_until(lambda: len(list(tmp_path.glob("*.data"))) >= 2, "two intervals")
    profile = agents.stacks(tmp_path)
    assert profile.containing("contend").samples
    assert not profile.containing("idle").samples


def test_a_walk_on_the_host_is_refused(tmp_path):
    arguments = ["--walk", "host", *LOCK, "-o", tmp_path / "out", "--", "true"]
    assert "-e lock" in harness.unspool("record", *arguments, status=1).stderr
