"""`-e lock`, against the times that the workloads measure themselves."""

import re

import harness
import pytest

LOCK = ["-e", "lock"]
MICROSECOND = 1000  # folded output counts waiting in these
C_KINDS = ["mutex", "robust", "inherit", "read", "write", "stdio", "retake"]
# The kinds that docs/locks.md lists as missed in each build.
C_BUILDS = {"glibc": [], "glibc-stripped": [], "musl": [], "musl-stripped": ["read"]}


def own_times(output):
    """The microseconds that each thread says it waited."""
    return {
        name: int(time) / MICROSECOND
        for name, time in re.findall(r"^([\w-]+) (\d+)$", output, re.MULTILINE)
    }


def assert_nothing_is_idle(profile):
    assert not profile.where(lambda stack: stack.thread.startswith("idle-")).samples


def assert_shares_agree(name, profile, times, kind):
    """Of the two locks of a kind, the one with the longer waits has its share within 3 points."""
    long, short = (profile.thread(f"{kind}-{length}").samples for length in ("long", "short"))
    own_long, own_short = times[f"{kind}-long"], times[f"{kind}-short"]
    share, own_share = long / (long + short), own_long / (own_long + own_short)
    harness.figure(f"{name}, {kind}: share, and its own", f"{share:.1%} {own_share:.1%}")
    assert abs(share - own_share) <= 0.03
    assert 0.95 <= (long + short) / (own_long + own_short) <= 1.05


@pytest.mark.parametrize("build", C_BUILDS)
def test_locks_that_are_contended_three_to_one_are_reported_so(build):
    recording = harness.record([harness.workload(f"locks/{build}"), 6], options=LOCK)
    profile, times = recording.profile, own_times(recording.stdout)
    for kind in C_KINDS[:-1]:
        if kind not in C_BUILDS[build]:
            assert_shares_agree(build, profile, times, kind)
    # Its own time includes the wait for the condition.
    assert 0 < profile.thread("retake-long").samples <= times["retake-long"]
    assert_nothing_is_idle(profile)
    assert recording.stats["lost"] == 0
    if build == "glibc":
        mutex = profile.thread("mutex-long")
        mutex.score([..., "contend", ..., re.compile(".*pthread_mutex_lock"), ...]).require(right=1)


@pytest.mark.vm
@pytest.mark.parametrize("build", ["glibc", "glibc-stripped"])
def test_a_thread_that_is_stuck_before_the_run_counts(build):
    with harness.Process([harness.workload(f"locks/{build}"), "stuck"], ready="ready") as target:
        target.wait_until(lambda: set(harness.thread_states(target.pid)) == {"S"}, "all slept")
        with harness.recording("-p", target.pid, *LOCK) as recording:
            harness.wait_until_idle(recording.recorder)
    stuck = {f"{kind}-{length}" for kind in C_KINDS for length in ("long", "short")}
    assert {stack.thread for stack in recording.profile} == stuck
    assert not recording.profile.where(lambda stack: stack.marked).samples


@pytest.mark.parametrize(
    ("build", "waiters"), [("rust", ["mutex", "rwlock"]), ("rust-stripped", ["mutex"])]
)
def test_rusts_locks_count_and_its_idle_threads_do_not(build, waiters):
    recording = harness.record([harness.workload(f"locks/{build}")], options=LOCK)
    times = own_times(recording.stdout)
    for name in waiters:
        assert 0.95 <= recording.profile.thread(name).samples / times[name] <= 1.05
    assert_nothing_is_idle(recording.profile)


def test_a_walk_on_the_host_is_refused(tmp_path):
    arguments = ["--walk", "host", *LOCK, "-o", tmp_path / "out", "--", "true"]
    assert "-e lock" in harness.unspool("record", *arguments, status=1).stderr
