"""A program cannot tell that `unspool stack` looked at it."""

import fcntl
import os
import re
import select
from pathlib import Path

import harness
import pytest
import snapshots
from chains import THREAD

with_each_right = pytest.mark.parametrize("rights", snapshots.RIGHTS)

TIMEOUT = 2  # of each call in blocked_calls.c
# pause and ppoll. arm64 has only the second, which its libc uses for both.
PAUSING_CALLS = {"x86_64": ("34", "271"), "arm64": ("73",)}[harness.ARCH]


def start(name, *arguments):
    return harness.Process([harness.workload(f"stack/{name}"), *arguments], ready="ready")


def tasks(pid):
    return sorted(Path(f"/proc/{pid}/task").iterdir())


def is_in_pause(task):
    return (task / "syscall").read_text().split()[0] in PAUSING_CALLS


def status_numbers(pid, key):
    """The values of the lines that end in `key`, for all threads."""
    texts = ((task / "status").read_text() for task in tasks(pid))
    return [int(number) for text in texts for number in re.findall(rf"{key}:\t(\d+)", text)]


def finish_waits(target):
    target.send()
    assert target.wait() == 0, target.stderr
    return [line.split() for line in target.stdout.splitlines()]


@pytest.mark.parametrize("rights", ["bpf", "ptrace"])
@pytest.mark.parametrize("runs", [10, pytest.param(1000, marks=pytest.mark.matrix)])
def test_blocked_calls_end_as_in_an_undisturbed_run(rights, runs):
    with start("blocked_calls") as undisturbed, start("blocked_calls") as target:
        undisturbed.send()
        seen = set()
        for _ in range(runs):
            for thread in snapshots.threads(rights, target.pid):
                if harness.matches(
                    thread.frames, [*THREAD, "repeat", ..., f"in_{thread.name}", ...]
                ):
                    seen.add(thread.name)
        waits = finish_waits(target)
        assert undisturbed.wait() == 0
    expected = [line.split() for line in undisturbed.stdout.splitlines()]
    assert len({name for name, *_ in expected}) == 14
    assert {tuple(wait[:3]) for wait in waits} == {tuple(wait[:3]) for wait in expected}

    timed = {name for name, _, error, *_ in expected if name != "io_uring" or error == "ETIME"}
    assert seen >= timed
    errors = [
        max(TIMEOUT - float(seconds), float(seconds) - float(queued) - TIMEOUT) / TIMEOUT
        for name, _, _, seconds, queued in waits
        if name in timed
    ]
    assert harness.figure(f"worst error of {len(errors)} timeouts", max(errors)) <= 0.05, waits


@with_each_right
@pytest.mark.arm64_matrix
def test_a_sleeping_thread_is_not_even_woken(rights):
    with start("sleepers") as target:
        harness.wait_until(lambda: all(map(is_in_pause, tasks(target.pid))), "all to sleep")
        before = status_numbers(target.pid, "ctxt_switches")
        assert snapshots.run(rights, target.pid).stderr == ""
        assert status_numbers(target.pid, "ctxt_switches") == before


@with_each_right
@pytest.mark.parametrize("runs", [3, pytest.param(300, marks=pytest.mark.matrix)])
def test_threads_that_block_all_the_time_notice_nothing(rights, runs):
    with start("restless") as target:
        for _ in range(runs):
            assert len(snapshots.threads(rights, target.pid)) == 4
        assert finish_waits(target) == []


@with_each_right
def test_a_running_thread_is_paused_only_without_bpf_and_with_a_message(rights):
    with start("threads", "spinner") as target:
        spinner = harness.thread_named(target.pid, "subject")
        harness.wait_for_cpu(target.pid, 0.02, spinner)

        def stops():
            status = Path(f"/proc/{spinner}/status").read_text()
            return int(re.findall(r"\nvoluntary_ctxt_switches:\t(\d+)", status)[0])

        before = stops()
        message = snapshots.run(rights, target.pid).stderr
        assert message.count("may be paused") == (rights != "bpf")
        if rights != "ptrace":
            assert (stops() > before) == (rights != "bpf")


@with_each_right
def test_no_thread_is_held_while_the_output_is_blocked(rights):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    assert not select.select([], [writer], [], 0)[1]
    with start("threads", "spinner") as target, open(reader, "rb"), open(writer, "wb") as full:
        harness.wait_for_cpu(target.pid, 0.02)
        with harness.Process(snapshots.command(rights, target.pid), stdout=full) as stack:
            wchan = Path(f"/proc/{stack.pid}/wchan")
            stack.wait_until(lambda: "pipe_write" in wchan.read_text(), "the output to block")
            harness.wait_until(lambda: not any(status_numbers(target.pid, "TracerPid")), "release")
            assert "t" not in harness.thread_states(target.pid)
