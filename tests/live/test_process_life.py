"""Stacks stay whole and named while processes start, fork, exec, load libraries and exit."""

import shutil
import signal

import harness
import pytest
from chains import MAIN, THREAD, is_outside_main

SPIN = 2500 if harness.IN_GUEST else 150  # milliseconds
SHAPES_CHAIN = [*MAIN, "chain", "middle", "inner", "spin"]


def native(name):
    return harness.workload(f"native/{name}")


def live(*steps, hz=harness.HZ):
    return harness.record([native("life"), *steps], hz=hz).profile


def plugin_chain(colour):
    return [*MAIN, "call_libraries", "plugin_entry", colour, "spin"]


def require_equal_shares(profile, *chains):
    """The workload spins equally long under each chain, and does little else."""

    def spins(stack):
        return stack.frames[-1:] == ("spin",)

    profile.require_share(spins, above=0.7)
    spinning = profile.where(spins)
    spinning.score(*chains).require(right=1)
    equal = 1 / len(chains)
    for chain in chains if len(chains) > 1 else ():
        spinning.require_share(
            lambda stack, chain=chain: harness.matches(stack.frames, chain),
            above=0.6 * equal,
            below=1.4 * equal,
            usual=equal,
        )


def test_a_hundred_processes_of_20_ms_have_whole_stacks_from_their_first_sample():
    hz = 3499
    profile = live("spawn", 100, native("shapes"), "chain", 20, hz=hz).process("shapes")

    def is_right(stack):
        printing = "chain" not in stack.frames and harness.matches(stack.frames, [*MAIN, ...])
        in_chain = harness.matches(stack.frames, SHAPES_CHAIN, prefixes=True)
        return in_chain or (printing and "spin" not in stack.frames) or is_outside_main(stack)

    score = harness.figure("100 processes of 20 ms", profile.judge(is_right))
    score.require(right=0.99, wrong=0.001, samples=int(0.6 * 100 * 0.02 * hz))


def test_new_threads_are_followed_and_named():
    workers = live("threads", SPIN).thread("worker").containing("spin")
    workers.score([*THREAD, "in_thread", "spin"]).require(right=1, samples=500)


def test_a_process_is_followed_after_its_main_thread_exits():
    require_equal_shares(live("orphan", SPIN), [*THREAD, "in_thread", "spin"])


@pytest.mark.vm
def test_a_forked_child_and_the_program_after_exec_are_followed():
    profile = live("spin", SPIN, "fork", SPIN, "exec", native("shapes"), "chain", SPIN)
    require_equal_shares(profile, [*MAIN, "spin"], [*MAIN, "in_child", "spin"], SHAPES_CHAIN)
    assert {stack.process for stack in profile.containing("middle")} == {"shapes"}


def test_attaching_follows_what_the_process_does_later():
    steps = ["wait", "threads", 50, "fork", 150, "exec", native("shapes"), "chain", 150]
    with harness.Process([native("life"), *steps], ready="ready") as target:
        with harness.recording("-p", target.pid, until_exit=True) as recording:
            target.send()
            target.wait()
    require_equal_shares(
        recording.profile, [*THREAD, "in_thread", "spin"], [*MAIN, "in_child", "spin"], SHAPES_CHAIN
    )


def test_other_processes_are_left_out():
    with harness.Process([native("shapes"), "chain", 10**9], ready="ready"):
        assert {stack.process for stack in live("spin", SPIN).containing("spin")} == {"life"}


def test_a_library_loaded_where_another_was_has_its_own_names_and_frames():
    steps = ["wait", "load", native("plugin-red.so"), "call", 150, "wait", "unload"]
    steps += ["load", native("plugin-blue.so"), "call", 100, "wait", "call", 100]
    with harness.Process([native("life"), *steps], ready="ready") as target:
        with harness.recording("-p", target.pid, hz=5999, until_exit=True) as recording:
            for waits in 1, 2, 3:
                target.wait_for(r"(ready\n)" + f"{{{waits}}}")
                harness.wait_until_idle(recording.recorder)
                target.send()
            target.wait()
    spinning = recording.profile.containing("spin")
    # Until the recorder has seen the new mapping, the kernel walks blue by the rules of red.
    score = spinning.score(plugin_chain("red"), plugin_chain("blue"))
    score.require(right=0.65, wrong=0)
    assert {stack.truncated for stack in score.marked} <= {"code remapped"}
    spinning.require_share(lambda s: "red" in s.frames, above=0.38, below=0.48, usual=150 / 350)


@pytest.mark.parametrize("both_mapped", [False, True])
def test_the_mapped_file_is_read_and_not_the_one_now_at_its_path(tmp_path, both_mapped):
    path = shutil.copy(native("plugin-red.so"), tmp_path / "plugin.so")
    newer = shutil.copy(native("plugin-blue.so"), tmp_path / "newer.so")
    steps = ["load", path, "rename", newer, path]
    if both_mapped:
        steps += ["load", f"{tmp_path}/./plugin.so"]  # dlopen goes by the spelling first
    with harness.Process([native("life"), *steps, "wait", "call", SPIN], ready="ready") as target:
        with harness.recording("-p", target.pid, until_exit=True) as recording:
            target.send()
            target.wait()
    colours = ["red", "blue"] if both_mapped else ["red"]
    require_equal_shares(recording.profile, *map(plugin_chain, colours))


def test_a_program_that_was_deleted_is_still_named(tmp_path):
    program = shutil.copy(native("shapes"), tmp_path / "shapes")
    with harness.Process([program, "chain", 10**9], ready="ready") as target:
        program.unlink()
        harness.record_pid(target.pid, samples=300).profile.score(SHAPES_CHAIN).require(right=1)


def test_the_counts_add_up_to_the_cpu_time_used():
    recording = harness.record([native("shapes"), "chain", 500], hz=999)
    stats = recording.stats
    assert stats["samples"] == recording.profile.samples
    assert stats["samples"] == stats["complete"] + sum(stats["truncated"].values())
    assert stats["lost"] == 0
    assert 300 < stats["samples"] < 650


def test_record_ends_by_itself_once_its_duration_has_passed(tmp_path):
    path = tmp_path / "unspool.data"
    with harness.Process([native("shapes"), "chain", 10**9], ready="ready") as target:
        harness.unspool("record", "-d", "300ms", "-p", target.pid, "-o", path)
    assert harness.Recording(path).stats["seconds"] >= 0.3


def test_record_ends_with_the_status_of_its_command():
    harness.record(["sh", "-c", "exit 7"], status=7)


def test_a_killed_recorder_leaves_its_samples_and_a_running_target(tmp_path):
    path = tmp_path / "killed.data"
    saved = harness.Recording(path).so_far

    with harness.Process([native("shapes"), "chain", 10**9], ready="ready") as target:
        with harness.start("record", "-F", 999, "-p", target.pid, "-o", path) as recorder:
            recorder.wait_until(lambda: saved().samples >= 100, "samples reached the file")
            recorder.stop(signal.SIGKILL)
        harness.wait_for_cpu(target.pid, 0.05)
    saved().score(SHAPES_CHAIN).require(right=1)
