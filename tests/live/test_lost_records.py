"""Records of each type are dropped on purpose: no name is wrong, and no wait is made up.

The recorder is stopped while its target fills a ring, so the records that follow are lost.
"""

import contextlib
import os
import re
import signal

import harness
import pytest
from chains import MAIN

SPIN = 2500 if harness.IN_GUEST else 150  # milliseconds
SHAPES_CHAIN = [*MAIN, "chain", "middle", "inner", "spin"]
# Each CPU has a ring of its own for the records of processes.
ON_ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]


def native(name):
    return harness.workload(f"native/{name}")


def act(target):
    """Lets a target that waits go on until it waits again."""
    waits = target.stdout.count("ready\n")
    target.send()
    target.wait_until(lambda: target.stdout.count("ready\n") > waits, "its next wait")


@contextlib.contextmanager
def stalled(recording):
    harness.wait_until_idle(recording.recorder)
    os.kill(recording.recorder, signal.SIGSTOP)
    harness.wait_until(lambda: set(harness.thread_states(recording.recorder)) == {"T"}, "a stop")
    yield
    os.kill(recording.recorder, signal.SIGCONT)
    harness.wait_until_idle(recording.recorder)


def record_loss(before, lost, after):
    """Three lists of steps for the life workload. `lost` ends in a wait, of whichever program."""
    steps = ["wait", *before, "wait", "storm", *lost, *after]
    with harness.Process([*ON_ONE_CPU, native("life"), *steps], ready="ready") as target:
        with harness.recording("-p", target.pid, until_exit=True) as recording:
            act(target)
            with stalled(recording):
                act(target)
            target.send()
            assert target.wait() == 0
    return recording.profile


def run_plugin(colour, thread):
    """The thread's name comes with each sample, so it tells the truth without any record."""
    return ["load", native(f"plugin-{colour}.so"), "name", thread, "call", SPIN]


def score_plugin(profile, thread, colour):
    stacks = profile.thread(thread)
    chain = [*MAIN, "call_libraries", "plugin_entry", colour, "spin"]
    other = {"red": "blue", "blue": "red"}[colour]
    assert not stacks.containing(other).samples
    return stacks.where(lambda stack: stack.marked or "spin" in stack.frames).score(chain)


@pytest.mark.vm
def test_a_library_whose_mapping_was_lost_is_marked_and_then_found():
    lost = ["unload", *run_plugin("blue", "during"), "name", "between", "wait"]
    after = ["spin", SPIN // 3, "name", "after", "call", SPIN]
    profile = record_loss(run_plugin("red", "before"), lost, after)
    score_plugin(profile, "before", "red").require(right=0.9, wrong=0)
    assert score_plugin(profile, "during", "blue").wrong.samples == 0
    assert profile.thread("during").samples > 100
    score_plugin(profile, "after", "blue").require(right=1)


def test_a_library_that_came_and_went_unseen_does_not_get_the_names_of_the_one_around_it():
    lost = ["unload", *run_plugin("blue", "during"), "name", "between", "unload"]
    lost += ["load", native("plugin-red.so"), "wait"]
    after = ["spin", SPIN // 3, "name", "after", "call", SPIN]
    profile = record_loss(run_plugin("red", "before"), lost, after)
    during = score_plugin(profile, "during", "blue")
    assert during.marked.samples > 100 and not during.wrong.samples
    score_plugin(profile, "after", "red").require(right=1)


def test_the_program_and_the_libraries_that_it_needs_stay_whole_through_a_loss():
    profile = record_loss(["spin", SPIN], ["name", "during", "spin", SPIN, "wait"], [])
    profile.thread("during").containing("spin").score([*MAIN, "spin"]).require(right=1)


@pytest.mark.parametrize("sampled_before", [True, False])
def test_after_a_lost_exec_the_old_program_lends_no_names(sampled_before):
    """Both programs are at the same fixed address."""
    first, second = native("life-fixed"), native("shapes-fixed")
    steps = ["wait", "spin", SPIN * sampled_before, "wait", "storm", "exec", second, "chain", 10**9]
    with harness.Process([*ON_ONE_CPU, first, *steps], ready="ready") as target:
        with harness.recording("-p", target.pid) as recording:
            act(target)
            with stalled(recording):
                act(target)
                recording.wait_for_samples(target.pid, 200)
            recording.wait_for_samples(target.pid, 600)
    after = recording.profile.thread("shapes-fixed")
    # A sample in the middle of execve has no user frames, and may belong to either program.
    assert {stack.process for stack in after if stack.frames} == {"shapes-fixed"}
    spinning = after.where(lambda stack: stack.marked or not stack.kernel)
    score = spinning.score(SHAPES_CHAIN, ["_start", ..., "_dl_start", ...], prefixes=True)
    assert score.right.samples > 500, score
    assert not any("storm" in stack.frames or "become" in stack.frames for stack in spinning)
    assert not score.wrong.containing("spin").samples and score.wrong.samples < 5, score.wrong


def test_a_child_whose_fork_was_lost_is_marked_and_then_found():
    steps = ["wait", "spin", SPIN, "wait", "storm", "spawn", 1, native("shapes"), "chain", 10**9]
    with harness.Process([*ON_ONE_CPU, native("life"), *steps], ready="ready") as target:
        with harness.recording("-p", target.pid) as recording:
            act(target)
            with stalled(recording):
                act(target)
            with open(f"/proc/{target.pid}/task/{target.pid}/children") as children:
                recording.wait_for_samples(int(children.read()), 600)
    score = recording.profile.process("shapes").containing("spin").score(SHAPES_CHAIN)
    score.require(right=1, samples=500)


def test_a_lost_change_of_name_is_found():
    profile = record_loss(["spin", SPIN], ["name", "renamed", "wait"], ["spin", SPIN])
    assert {stack.process for stack in profile.thread("renamed")} == {"renamed"}


def test_the_files_of_a_process_whose_exit_was_lost_are_let_go():
    program = native("life-fixed")
    child = f"{program} spin {SPIN} wait storm; echo ready; read line"
    command = [*ON_ONE_CPU, "sh", "-c", f"echo ready; read line; {child}"]
    with harness.Process(command, ready="ready") as target:
        with harness.recording("-p", target.pid) as recording:
            act(target)
            harness.wait_until(lambda: program in harness.open_files(recording.recorder), "a hold")
            with stalled(recording):
                act(target)
            harness.wait_until(
                lambda: program not in harness.open_files(recording.recorder), "its release"
            )


def record_crowd(threads):
    """Returns the recording, and the microseconds that each kind of thread has truly slept."""
    with harness.Process([harness.workload("core/crowd"), threads], ready="ready") as target:
        options = "-p", target.pid, "-e", "off-cpu", "--buffer", 1
        with harness.recording(*options, until_exit=True) as recording:
            harness.wait_until_idle(recording.recorder)
            act(target)
            with stalled(recording):
                act(target)
                # The late thread may not have run yet, and its wait must begin in the stall.
                target.wait_until(lambda: set(harness.thread_states(target.pid)) == {"S"}, "sleep")
            act(target)
            # A long wait is reported a second at a time, and so would one be that was made up.
            harness.wait_until(lambda: recording.so_far().thread("late").samples, "the late wait")
            target.send()
            slept = target.wait_for(r"early (\d+) late (\d+)")
    assert "their time is unknown" in recording.stderr
    return recording, int(slept[1]) / 1000, int(slept[2]) / 1000


def test_waits_that_end_while_the_ring_is_full_have_their_true_length():
    recording, early, late = record_crowd(20)
    reported = recording.profile.thread("early").containing("sleep_once").samples
    assert 0.98 < harness.figure("waiting time over the truth", reported / early) < 1.02
    assert recording.stats["lost"] > 0
    # The beginning of this one was lost. It was found asleep later.
    assert 0 < recording.profile.thread("late").containing("sleep_once").samples < late


def test_waits_whose_ends_were_lost_are_counted_and_not_prolonged():
    threads = 6500  # more than the ends for which a ring of 1 MiB keeps room
    recording, early, _ = record_crowd(threads)
    waits = recording.profile.thread("early")
    assert 0 < harness.figure("known waiting time over the truth", waits.samples / early) < 1.02
    assert not re.search(r"\b0 lost", recording.stderr)
