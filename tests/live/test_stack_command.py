"""`unspool stack` and `doctor -p` on native programs."""

import re
from pathlib import Path

import harness
import pytest
import snapshots
from chains import MAIN, THREAD
from harness import thread_states


@pytest.fixture
def blocked():
    with harness.Process([harness.workload("core/waits"), "blocked", 0], ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.02)
        harness.wait_until(lambda: thread_states(target.pid) == ["R", "S", "S"], "two to block")
        yield target


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_shows_running_and_blocked_threads_down_to_their_roots(blocked):
    text = harness.unspool("stack", "-p", blocked.pid).stdout
    threads = {thread.name: thread.frames for thread in snapshots.parse(text)}
    assert set(threads) == {"waits", "poller", "busy?[2J"}
    assert harness.matches(threads["waits"], [*MAIN, "blocked", ..., re.compile(".*read")])
    assert harness.matches(threads["poller"], [*THREAD, "in_epoll", re.compile("epoll_p?wait")])
    assert harness.matches(threads["busy?[2J"], [*THREAD, "in_spin", "spin"])


@pytest.mark.arm64_matrix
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
