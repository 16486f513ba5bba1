"""`unspool stack` reads threads in every state, with each set of rights."""

import ctypes
import re
import signal

import harness
import pytest
import snapshots
from chains import MAIN, THREAD

with_each_right = pytest.mark.parametrize("rights", snapshots.RIGHTS)

LOST_REGISTER = "[truncated: lost register]"


def start(name, *arguments):
    return harness.Process([harness.workload(f"stack/{name}"), *arguments], ready="ready")


def wait_for_states(target, states):
    target.wait_until(lambda: "".join(harness.thread_states(target.pid)) == states, states)


def require_chain(thread, *chain):
    assert harness.matches(thread.frames, [*THREAD, *chain]), thread


def lacks_link_register(rights):
    return rights != "bpf" and harness.ARCH == "arm64"


def require_leaf_of_indirect_callee(rights, thread, *chain):
    """Without the link register, nothing leads to a function that was called by a pointer."""
    if lacks_link_register(rights):
        assert harness.matches(thread.frames, [LOST_REGISTER, chain[-1]]), thread
    else:
        require_chain(thread, *chain)


@pytest.mark.parametrize("rights", ["bpf", "ptrace"])
@pytest.mark.parametrize(
    "build", ["sleepers", "sleepers-unoptimized", "sleepers-clang", "sleepers-no-tables"]
)
@pytest.mark.arm64_matrix
def test_sleepers_with_frame_pointers_are_whole_or_marked(rights, build):
    with start(build) as target:
        wait_for_states(target, "S" * 7)
        threads = snapshots.by_name(rights, target.pid)
    assert harness.matches(threads[build[:15]].frames, [*MAIN, "plain", ...])
    require_chain(threads["plain"], "run_shape", "plain", ...)
    in_leaf = "with_pushed_arguments", "syscall"
    require_leaf_of_indirect_callee(rights, threads["arguments"], "run_shape", *in_leaf)
    require_chain(threads["leaf"], "run_shape", "above_a_leaf", *in_leaf)
    require_chain(threads["switch"], "run_shape", "in_a_switch", ...)
    for name, chain in (
        ("realigned", ["realigned"]),
        ("array", ["over_old_frames", "with_an_array"]),
    ):
        if rights != "bpf" and threads[name].is_marked:
            assert threads[name].frames[:2] == [LOST_REGISTER, chain[-1]]
        else:
            require_chain(threads[name], "run_shape", *chain, ...)


@with_each_right
def test_a_thread_that_wakes_every_100_microseconds_is_whole(rights):
    with start("threads", "ticker") as target:
        harness.wait_for_cpu(target.pid, 0.01, harness.thread_named(target.pid, "subject"))
        thread = snapshots.by_name(rights, target.pid)["subject"]
        require_chain(thread, "run", "ticker", *["descend"] * 100, "tick", ...)


@with_each_right
def test_a_thread_that_works_in_the_kernel_is_whole(rights):
    with start("threads", "kernel") as target:
        harness.wait_for_cpu(target.pid, 0.02)
        require_chain(snapshots.by_name(rights, target.pid)["subject"], "run", "in_kernel", ...)


@with_each_right
@pytest.mark.arm64_matrix
def test_a_thread_in_vfork_is_whole_and_goes_on(rights):
    with start("threads", "vfork") as target:
        wait_for_states(target, "DS")
        thread = snapshots.by_name(rights, target.pid)["subject"]
        assert thread.state == "in uninterruptible sleep"
        require_leaf_of_indirect_callee(rights, thread, "run", "in_vfork", re.compile(".*vfork"))
        target.send()
        target.wait_for("resumed")


@with_each_right
def test_threads_outlive_the_main_one(rights):
    with start("threads", "orphan") as target:
        wait_for_states(target, "RSZ")
        harness.wait_for_cpu(target.pid, 0.02)
        text = snapshots.run(rights, target.pid).stdout
    assert text.startswith(f'Process {target.pid} "threads"\n')
    spinner, sleeper = snapshots.parse(text)
    require_chain(spinner, "run", "compute")
    require_chain(sleeper, "run", "rest", ...)


@with_each_right
@pytest.mark.arm64_matrix
def test_a_stopped_thread_is_whole_and_stays_stopped(rights):
    with start("threads", "orphan") as target:
        wait_for_states(target, "RSZ")
        harness.wait_for_cpu(target.pid, 0.02)
        target.popen.send_signal(signal.SIGSTOP)
        wait_for_states(target, "TTZ")
        thread = snapshots.by_name(rights, target.pid)["subject"]
        assert thread.state == "stopped"
        require_chain(thread, "run", "compute")
        wait_for_states(target, "TTZ")


@pytest.mark.parametrize("rights", ["bpf", "ptrace"])
def test_a_thread_that_has_a_tracer_is_whole(rights):
    ptrace_seize = 0x4206
    with start("sleepers") as target:
        wait_for_states(target, "S" * 7)
        assert ctypes.CDLL(None).ptrace(ptrace_seize, target.pid, None, None) == 0
        thread = snapshots.by_name(rights, target.pid)["sleepers"]
    assert harness.matches(thread.frames, [*MAIN, "plain", ...])


def test_a_thread_that_gets_no_cpu_is_whole():
    with start("threads", "starved") as target:
        subject = harness.thread_named(target.pid, "subject")
        harness.wait_for_cpu(target.pid, 0.001, subject)
        thread = snapshots.by_name("bpf", target.pid)["subject"]
    assert thread.state == "running"
    require_chain(thread, "run", "starve", ...)


@with_each_right
def test_threads_that_come_and_go_are_no_error(rights):
    with start("threads", "churn") as target:
        for thread in snapshots.threads(rights, target.pid)[1:]:
            root = thread.frames[:1]
            assert thread.is_marked or not root or harness.matches(root, THREAD[:1]), thread


@pytest.mark.parametrize("rights", ["bpf", "ptrace"])
def test_thousands_of_threads_are_whole(rights):
    with start("threads", "many") as target:
        wait_for_states(target, "S" * 2001)
        threads = snapshots.threads(rights, target.pid)[1:]
    assert len(threads) == 2000
    for thread in threads:
        require_chain(thread, "run", "rest", ...)


@pytest.mark.vm
def test_bpf_finds_threads_from_within_a_pid_namespace():
    harness.require_bpf()
    script = '"$1" spinner | { read -r _; "$2" stack -p "$(pgrep -x threads)"; echo done; }'
    unshare = [harness.program("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc"]
    arguments = [harness.workload("stack/threads"), harness.UNSPOOL]
    with harness.Process([*unshare, "sh", "-c", script, "sh", *arguments], ready="^done") as shell:
        threads = snapshots.parse(shell.stdout.removesuffix("done\n"))
    assert shell.stderr == "" and len(threads) == 202
    assert any(harness.matches(each.frames, [*THREAD, "run", "compute"]) for each in threads)


@with_each_right
@pytest.mark.parametrize(("program", "ending"), [("python3", "py"), ("ruby", "rb"), ("node", "js")])
def test_frames_on_the_heap_are_those_of_one_moment(rights, program, ending):
    def own_frames(thread):
        names = (
            re.fullmatch(r"(?:Object#)?((?:red|blue)\w*|sleeps)", each) for each in thread.frames
        )
        return [name[1] for name in names if name]

    def look():
        threads = snapshots.threads(rights, target.pid)
        has_arrived = any(each.is_marked or own_frames(each) == ["sleeps"] for each in threads)
        return threads if has_arrived else None

    command = [harness.program(program), harness.workload(f"stack/turns.{ending}")]
    chains = [[], ["red"], ["red", "red_leaf"], ["blue"], ["blue", "blue_leaf"], ["sleeps"]]
    with harness.Process(command, ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.1)
        for thread in target.wait_until(look, "a thread to sleep"):
            assert not thread.is_marked and own_frames(thread) in chains, thread


@pytest.mark.parametrize("rights", ["bpf", "ptrace"])
def test_java_threads_are_whole(rights):
    waits = harness.workload("stack/Waits.class").parent
    names = "sleeps", "parks", "selects", "accepts", "calls", "computes"

    def has_arrived(thread):
        return thread.is_marked or f"Waits.{thread.name}" in thread.frames

    def look():
        threads = snapshots.by_name(rights, target.pid)
        arrived = all(has_arrived(threads[name]) for name in names)
        return threads if arrived and threads["calls"].state == "sleeping" else None

    command = [harness.program("java"), "-cp", waits, "Waits", waits / "libwaits.so"]
    with harness.Process(command, ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.3, harness.thread_named(target.pid, "computes"))
        threads = target.wait_until(look, "each thread to be in its method")
    for name in names:
        require_chain(threads[name], ..., "java.lang.Thread.run", ..., f"Waits.{name}", ...)


@pytest.mark.parametrize("rights", ["bpf", "ptrace"])
@pytest.mark.arm64_matrix
def test_idle_go_threads_are_whole(rights):
    with harness.Process([harness.workload("native/chain-go")], ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.1)
        asleep = [
            each for each in snapshots.threads(rights, target.pid) if each.state == "sleeping"
        ]
    assert asleep
    # futexsleep has two calls of one leaf, and only the link register tells which was made.
    in_doubt = [LOST_REGISTER, ..., "runtime.futexsleep", "runtime.futex"]
    for thread in asleep:
        assert not thread.is_marked or (
            lacks_link_register(rights) and harness.matches(thread.frames, in_doubt)
        ), thread
