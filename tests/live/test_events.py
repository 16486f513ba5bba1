"""Events other than CPU time, against what the workloads measure or count themselves."""

import re

import harness
import pytest
from chains import MAIN, THREAD

MICROSECOND = 1000  # folded output counts waiting in these


def waits(*arguments):
    return [harness.workload("core/waits"), *arguments]


def assert_near(name, profile, nanoseconds):
    ratio = harness.figure(name, profile.samples * MICROSECOND / int(nanoseconds))
    assert 0.95 <= ratio <= 1.05


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_off_cpu_time_is_under_the_stack_that_blocked():
    # The workload's own figure includes the way into and out of each sleep, which emulation
    # stretches to a millisecond, and to several whenever the host takes the CPU away.
    recording = harness.record(
        waits("naps", 20 if harness.IN_GUEST else 5), options=["-e", "off-cpu"]
    )
    naps = recording.profile.containing("nap")
    naps.score([*MAIN, "naps", "nap", ...]).require(right=1)
    naps.require_share(lambda stack: "do_nanosleep" in stack.kernel, above=0.99)
    assert not any("bpf" in frame for stack in naps for frame in stack.kernel)
    assert_near("off-CPU time over slept", naps, re.search(r"slept (\d+)", recording.stdout)[1])
    assert not recording.profile.containing("spin").samples


def test_off_cpu_time_of_a_java_thread_is_under_its_java_stack():
    classes = harness.workload("core/Sleeper.class").parent
    command = [harness.program("java"), "-cp", classes, "Sleeper", 10, 100]
    recording = harness.record(command, options=["-e", "off-cpu"])
    chain = [*THREAD, ..., "Sleeper.main", "Sleeper.nap", "java.lang.Thread.sleep", ...]
    naps = recording.profile.score(chain).right
    assert_near("Java off-CPU time over slept", naps, recording.stdout.split()[1])


def test_wall_time_covers_running_and_sleeping():
    recording = harness.record(waits("naps", 6), options=["-e", "wall"])
    slept, spun = re.search(r"slept (\d+) spun (\d+)", recording.stdout).groups()
    assert_near(
        "wall time over elapsed", recording.profile.containing("naps"), int(slept) + int(spun)
    )
    assert_near("wall time over slept", recording.profile.containing("nap"), slept)


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_a_thread_that_sleeps_through_the_whole_run_is_seen():
    seconds = 0.25
    with harness.Process(waits("blocked", 0), ready="ready") as target:
        target.wait_until(lambda: harness.thread_states(target.pid) == ["R", "S", "S"], "it slept")
        with harness.recording("-p", target.pid, "-e", "off-cpu") as recording:
            harness.wait_until_idle(recording.recorder)
            # Only one thread runs, so the others sleep for at least as long as it does.
            harness.wait_for_cpu(target.pid, seconds)
    # On arm64, the C library's epoll_wait only jumps to epoll_pwait.
    leaf = {"x86_64": "epoll_wait", "arm64": "epoll_pwait"}[harness.ARCH]
    score = recording.profile.thread("poller").score([*THREAD, "in_epoll", leaf])
    score.require(right=1, samples=int(seconds * 1e6))


@pytest.mark.arm64_matrix
def test_every_page_fault_is_counted():
    recording = harness.record(waits("faults", 300), options=["-e", "page-faults"])
    assert recording.profile.score([*MAIN, "faults", "touch"]).right.samples == 300


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_every_hit_of_a_tracepoint_is_counted():
    recording = harness.record(waits("calls", 300), options=["-e", "syscalls:sys_enter_getppid"])
    assert recording.profile.score([*MAIN, "calls", "getppid"]).right.samples == 300
    assert recording.stats["samples"] == 300


def test_a_hardware_event_is_sampled_or_refused_with_a_remedy(tmp_path):
    shapes = harness.workload("native/shapes")
    path = tmp_path / "unspool.data"
    arguments = ["-e", "cycles", "-F", 999, "-o", path, "--", shapes, "chain", 300]
    result = harness.unspool("record", *arguments, status=None)
    if result.returncode:
        assert re.fullmatch(r"unspool: this machine cannot .*use -e cpu-clock\n", result.stderr)
        pytest.skip("this machine has no hardware counters; the refusal is right")
    assert harness.Recording(path).profile.containing("spin").samples > 50


@pytest.mark.parametrize(
    ("event", "message"),
    [("page-fault", "nearest: page-faults"), ("sched:nothing", "no tracepoint sched:nothing")],
)
def test_an_unknown_event_is_one_line_and_runs_nothing(event, message, tmp_path):
    witness = tmp_path / "ran"
    arguments = ["-e", event, "-o", tmp_path / "out", "--", "touch", witness]
    result = harness.unspool("record", *arguments, status=1)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())
