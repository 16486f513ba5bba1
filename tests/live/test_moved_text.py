"""Code that a process has copied to other memory, at the addresses where its file was mapped."""

import os
import re
import signal
from pathlib import Path

import harness
import pytest
import snapshots
from chains import MAIN

SPIN = 1500 if harness.IN_GUEST else 100  # milliseconds
CHAIN = [*MAIN, "call_library", "plugin_entry", "red", "spin"]
WAYS = ["mremap", "mmap", "rwx", "memfd"]


def native(name):
    return harness.workload(f"native/{name}")


def moving(*steps, program="moving"):
    return [native(program), native("move_text.so"), native("plugin-red.so"), *steps]


def move_both(how):
    return ["move", how, "code", "-", "move", how, "code", "plugin-red"]


def record_after_wait(command):
    with harness.Process(command, ready="ready") as target:
        with harness.recording("-p", target.pid, until_exit=True) as recording:
            harness.wait_until_idle(recording.recorder)
            target.send()
            assert target.wait() == 0, target.stderr
    assert "warning" not in recording.stderr
    return recording.profile


def require_chain(profile):
    profile.require_share(lambda stack: "spin" in stack.frames, above=0.7)
    profile.containing("spin").score(CHAIN).require(right=1)


@pytest.mark.parametrize("how", WAYS)
def test_text_that_was_moved_before_we_came_keeps_its_rules_and_names(how):
    require_chain(record_after_wait(moving(*move_both(how), "wait", "fork", "spin", SPIN)))


@pytest.mark.parametrize("how", WAYS)
def test_text_that_is_moved_while_we_watch_keeps_them(how):
    """The last wait keeps the child alive, since only its memory can show what the copy holds."""
    steps = ["spin", SPIN, *move_both(how), "spin", SPIN, "fork", *move_both(how), "spin", SPIN]
    with harness.Process(moving("wait", *steps, "wait"), ready="ready") as target:
        with harness.recording("-p", target.pid) as recording:
            target.send()
            target.wait_for("ready\nready")
            harness.wait_until_idle(recording.recorder)
    require_chain(recording.profile)


@pytest.mark.parametrize("how", ["mremap", "memfd"])
def test_a_program_that_has_moved_all_its_segments_is_found(how):
    command = moving("move", how, "all", "-", "wait", "spin", SPIN, program="moving-packed")
    require_chain(record_after_wait(command))


@pytest.mark.guest_only
def test_text_in_hugetlbfs_keeps_its_rules_and_names():
    Path("/proc/sys/vm/nr_hugepages").write_text("4")
    command = moving("move", "hugetlb", "code", "-", "wait", "spin", SPIN, program="moving-aligned")
    require_chain(record_after_wait(command))


@pytest.mark.parametrize("how", ["mmap", "rwx", "memfd"])
@pytest.mark.parametrize("attached", ["before", "after"])
def test_other_code_in_the_same_place_does_not_get_the_names(how, attached):
    """The other code differs from the file's in a few bytes only."""
    steps = [*move_both("mmap"), "spin", SPIN, "overlay", how, native("plugin-blue.so")]
    steps = ["wait", *steps] if attached == "before" else [*steps, "wait"]
    overlaid = record_after_wait(moving(*steps, "spin", SPIN)).thread("overlaid")
    assert overlaid.samples > 100
    assert not overlaid.containing("red").samples + overlaid.containing("spin").samples, overlaid


def test_a_copy_that_is_replaced_without_a_record_loses_the_names():
    steps = ["wait", "overlay", "mremap", native("plugin-blue.so"), "spin", 10**9]
    with harness.Process(moving(*move_both("mmap"), *steps), ready="ready") as target:
        with harness.recording("-p", target.pid, hz=199) as recording:
            harness.wait_until_idle(recording.recorder)
            target.send()
            target.wait_until(
                lambda: recording.so_far().containing("[anonymous code]").samples,
                "the other code showed as anonymous",
            )


@pytest.mark.parametrize(
    ("program", "ending", "move", "name"),
    [
        ("python3", "py", "mremap code -", "burn"),
        ("ruby", "rb", "memfd half libruby", "Object#burn"),
    ],
)
def test_a_runtime_follows_its_text(program, ending, move, name):
    command = [harness.program(program), harness.workload(f"core/burn.{ending}")]
    env = {"LD_PRELOAD": str(native("move_text.so")), "MOVE_TEXT": move}
    with harness.Process(command, ready="ready", env=env) as target:
        profile = harness.record_pid(target.pid, samples=600).profile
        threads = snapshots.threads("bpf", target.pid)
    profile.score(["_start", ..., name, ...]).require(right=0.99, wrong=0)
    assert harness.matches(threads[0].frames, ["_start", ..., name, ...]), threads


def test_node_with_large_pages_is_whole():
    command = [harness.program("node"), "--use-largepages=on", harness.workload("core/burn.js")]
    with harness.Process(command, ready="ready") as target:
        if target.stderr:
            pytest.skip(target.stderr)
        profile = harness.record_pid(target.pid, samples=600, thread=target.pid).profile
    chain = ["_start", ..., "node::Start", ..., re.compile(r"v8::internal::.*Invoke"), ...]
    profile.containing("burn").score([*chain, "burn", ...]).require(right=0.99, wrong=0)


def test_a_copy_that_could_not_be_compared_in_time_is_marked():
    with harness.Process(moving("wait", *move_both("mmap"), "spin", SPIN), ready="ready") as target:
        with harness.recording("-p", target.pid, hz=1999, until_exit=True) as recording:
            harness.wait_until_idle(recording.recorder)
            os.kill(recording.recorder, signal.SIGSTOP)
            target.send()
            target.wait()
            os.kill(recording.recorder, signal.SIGCONT)
    anonymous = recording.profile.containing("[anonymous code]")
    assert anonymous.samples > 100
    assert all(stack.marked for stack in anonymous), anonymous


def test_memory_that_is_yet_to_be_filled_is_not_touched():
    """A page that is read first is the kernel's zero page, and may never become a huge one."""
    steps = ["wait", "reserve", "spin", 10**9]
    with harness.Process(moving(*steps), ready="ready") as target:
        with harness.recording("-p", target.pid, hz=199) as recording:
            target.send()
            address = int(target.wait_for(r"reserved 0x(\w+)")[1], 16)
            harness.wait_for_cpu(target.pid, 0.3)
            harness.wait_until_idle(recording.recorder)
        with open(f"/proc/{target.pid}/pagemap", "rb", buffering=0) as pages:
            entry = os.pread(pages.fileno(), 8, address // 4096 * 8)
    assert not int.from_bytes(entry, "little") >> 62
