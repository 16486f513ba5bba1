"""`unspool stack` and `doctor -p` on native programs."""

import re
import signal
from pathlib import Path

import harness
import pytest
from chains import MAIN, THREAD
from harness import thread_states


def threads_of(text):
    """Each thread's name, with its frames from the root."""
    threads = {}
    for block in text.split("\n\n")[1:]:
        head, *lines = block.strip("\n").split("\n")
        frames = [re.split(r" \(|  \[", line[2:])[0] for line in lines if line[2] != " "]
        threads[head.split('"')[1]] = frames[::-1]
    return threads


@pytest.fixture
def blocked():
    with harness.Process([harness.workload("core/waits"), "blocked", 0], ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.02)
        harness.wait_until(lambda: thread_states(target.pid) == ["R", "S", "S"], "two to block")
        yield target


@pytest.mark.vm
def test_shows_running_and_blocked_threads_down_to_their_roots(blocked):
    threads = threads_of(harness.unspool("stack", "-p", blocked.pid).stdout)
    assert set(threads) == {"waits", "poller", "busy?[2J"}
    assert harness.matches(threads["waits"], [*MAIN, "blocked", ..., re.compile(".*read")])
    assert harness.matches(threads["poller"], [*THREAD, "in_epoll", "epoll_wait"])
    assert harness.matches(threads["busy?[2J"], [*THREAD, "in_spin", "spin"])


def test_no_blocked_call_notices_the_pause(blocked):
    for _ in range(3):
        harness.unspool("stack", "-p", blocked.pid)
    harness.wait_for_cpu(blocked.pid, 0.05)
    blocked.send()
    assert (blocked.wait(), blocked.stderr) == (0, "")


def test_a_stopped_process_stays_stopped(blocked):
    blocked.popen.send_signal(signal.SIGSTOP)
    harness.wait_until(lambda: thread_states(blocked.pid) == ["T"] * 3, "the stop")
    assert "in_spin" in harness.unspool("stack", "-p", blocked.pid).stdout
    harness.wait_until(lambda: thread_states(blocked.pid) == ["T"] * 3, "the stop to go on")


def test_describe_gives_slots_that_hold_what_the_process_holds(blocked):
    text = harness.unspool("stack", "-p", blocked.pid, "--describe").stdout.split("\n\n")[1]
    slots = re.findall(r"^ +0x(\w+)  0x(\w+)  return address$", text, re.MULTILINE)
    assert len(slots) >= len(MAIN)
    with open(f"/proc/{blocked.pid}/mem", "rb", buffering=0) as memory:
        for address, value in slots:
            memory.seek(int(address, 16))
            assert int.from_bytes(memory.read(8), "little") == int(value, 16)


def test_a_capture_is_written_for_each_thread(blocked, tmp_path):
    harness.unspool("stack", "-p", blocked.pid, "--capture", tmp_path)
    tids = {task.name for task in Path(f"/proc/{blocked.pid}/task").iterdir()}
    assert {path.stem for path in tmp_path.glob("*.capture")} == tids
    assert b";main;blocked;" in (tmp_path / f"{blocked.pid}.capture").read_bytes()


def test_a_missing_process_is_one_line():
    result = harness.unspool("stack", "-p", 4194303, status=1)
    assert re.fullmatch(r"unspool: no such process: 4194303;.*\n", result.stderr)
    harness.unspool("stack", status=2)


def test_doctor_describes_a_process(blocked):
    harness.require_bpf()
    text = harness.unspool("doctor", "-p", blocked.pid).stdout
    assert re.search(rf"^ok +process +{blocked.pid} \(waits\)", text, re.MULTILINE)
    assert re.search(r"^ok +native code +4 mappings", text, re.MULTILINE)
    assert "FAIL  process" in harness.unspool("doctor", "-p", 4194303, status=1).stdout
