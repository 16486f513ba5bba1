"""The basic build of the BPF programs: on Linux 5.10, which needs it, and here, when asked for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import agents
import chains
import harness
import hotspot_truth
import pytest
import test_cpython
import test_ruby
import test_v8
import weaving
from harness import Process, Profile, Stack, Word

ON_HOST = "walked on the host"
SAMPLES = 500 if harness.IN_GUEST else harness.SAMPLES

on_old_kernel = pytest.mark.skipif(
    harness.GUEST != "5.10", reason="needs a guest: `make vmtest KERNELS=5.10`"
)


@dataclass(frozen=True)
class Subject:
    """A program that runs one known tree of calls for ever. In all but C, its stack never rests."""

    command: Callable[[], Sequence[Word]]
    trunk: str  # a function that is on every stack of the busy thread, once it is ready
    is_right: Callable[[Stack], bool]  # for the stacks that have it
    right: float
    thread: str = ""  # the start of the busy thread's name, unless that is the main one


def is_right_in_java(stack: Stack) -> bool:
    """The VM calls a class loader from wherever it first needs a class or a native method."""
    frames = takewhile(lambda frame: not frame.startswith("java.lang.ClassLoader."), stack.frames)
    return hotspot_truth.chain_is_right(list(frames))


PYTHON = ["<module>", "transitions", "native_outer", "native_inner", "middle", "tiny"]
RUBY = [*test_ruby.warm("transitions"), *test_ruby.OUTER, "block (2 levels) in Object#transitions"]
RUBY += ["Object#middle", *test_ruby.OUTER, "block in Object#middle", "Object#tiny"]
RUBY_WARMING = [*RUBY[:3], "Integer#times", "block in Object#warm", *RUBY[3:]]
SUBJECTS = {
    "native": Subject(
        lambda: [harness.workload("native/shapes"), "chain", 10**9],
        "inner",
        lambda stack: harness.matches(
            stack.frames, [*chains.MAIN, "chain", "middle", "inner", "spin"]
        ),
        right=0.99,
    ),
    "java": Subject(
        lambda: hotspot_truth.java(hotspot_truth.jdk(hotspot_truth.DEBIAN), [], "Chain", 2000),
        "Chain.run",
        is_right_in_java,
        right=0.99,
        thread="the worker",
    ),
    "python": Subject(
        lambda: test_cpython.script(test_cpython.interpreter("debian"), "chains", "transitions"),
        "native_outer",
        weaving.is_one_of(*weaving.beginnings(PYTHON, 3)),
        right=0.95,
    ),
    "node": Subject(
        lambda: test_v8.chains_command(test_v8.node("system"), "transitions"),
        "busy",
        test_v8.begins(["drive", "busy", "small", "tiny"]),
        right=0.95,
    ),
    "ruby": Subject(
        lambda: test_ruby.interpreter("debian") + test_ruby.script("chains", "transitions"),
        "native_outer",
        weaving.is_one_of(*weaving.beginnings(RUBY, 6), *weaving.beginnings(RUBY_WARMING, 8)),
        right=0.95,
    ),
}


def subjects(*quick: str) -> pytest.MarkDecorator:
    """All subjects, of which only these are not left to `make matrix`."""
    marks = {name: [] if name in quick else [pytest.mark.matrix] for name in SUBJECTS}
    return pytest.mark.parametrize("name", [pytest.param(n, marks=m) for n, m in marks.items()])


def busy_thread(subject: Subject, pid: int) -> int:
    return harness.thread_named(pid, subject.thread) if subject.thread else pid


def wait_for_samples(subject: Subject, pid: int) -> None:
    harness.wait_for_samples(pid, SAMPLES, hz=harness.HZ, thread=busy_thread(subject, pid))


def require_right(title: str, subject: Subject, profile: Profile) -> None:
    """Judges every sample. The calls of a start-up or of a VM's own threads are not known, so such
    a stack must only begin at a root."""
    # In a stripped program _start has no name, so it is known by the function that it calls.
    starting = profile.where(lambda s: harness.matches(s.frames[1:2], chains.LIBC_START[1:2]))
    starts = {stack.frames[0] for stack in starting}

    def is_right(stack: Stack) -> bool:
        if subject.trunk in stack.frames:
            return subject.is_right(stack)
        in_thread = harness.matches(stack.frames[:1], chains.THREAD[:1])
        in_program = not starts.isdisjoint(stack.frames[:1])
        return in_thread or in_program or chains.is_outside_main(stack)

    score = harness.figure(title, profile.judge(is_right))
    score.require(right=subject.right, wrong=0.002)
    assert score.right.containing(subject.trunk).samples > SAMPLES / 2


def record_from_launch(subject: Subject, folder: Path, **options: dict[str, str]) -> Profile:
    shell = ["sh", "-c", 'echo "pid $$"; exec "$@"', "sh", *subject.command()]
    arguments = "record", "-F", harness.HZ, "-o", folder / "run.data", "--", *shell
    with harness.start(*arguments, ready="ready", **options) as recorder:
        wait_for_samples(subject, int(recorder.wait_for(r"pid (\d+)")[1]))
        recorder.stop()
        assert ON_HOST not in recorder.stderr
    return harness.Recording(folder / "run.data").profile


@on_old_kernel
@pytest.mark.guest_only
@subjects(*SUBJECTS)
def test_record_is_right_from_launch(name: str, tmp_path: Path) -> None:
    profile = record_from_launch(SUBJECTS[name], tmp_path)
    require_right(f"5.10, {name}, record from launch", SUBJECTS[name], profile)


@on_old_kernel
@pytest.mark.guest_only
@subjects("native")
def test_the_agent_is_right(name: str, tmp_path: Path) -> None:
    subject = SUBJECTS[name]
    with (
        Process(subject.command(), ready="ready") as target,
        agents.running(tmp_path, "-F", harness.HZ, "-p", target.pid) as (agent, _),
    ):
        wait_for_samples(subject, target.pid)
        assert agent.stop() == 0
        assert ON_HOST not in agent.stderr
    require_right(f"5.10, {name}, agent", subject, agents.stacks(tmp_path))


@on_old_kernel
@pytest.mark.guest_only
@subjects("native")
def test_top_finds_the_trunk_and_the_root_under_nearly_every_sample(name: str) -> None:
    subject = SUBJECTS[name]
    with Process(subject.command(), ready="ready") as target:
        only = "-l", f"tid={busy_thread(subject, target.pid)}"
        run = harness.unspool_until(
            lambda: wait_for_samples(subject, target.pid),
            *("top", "-F", harness.HZ, "-d", "1h", "-n", 1000, "-p", target.pid, *only),
        )
    assert ON_HOST not in run.stderr
    rows = re.findall(r"^ *[\d.]+% +([\d.]+)%  \w+(?: \w+)?  +(\S+)", run.stdout, re.MULTILINE)
    totals = {function: float(total) / 100 for total, function in rows}
    root = max(totals.get(name, 0) for name in ("_start", *hotspot_truth.THREAD_ROOTS))
    shares = harness.figure(f"5.10, {name}, top", (root, totals.get(subject.trunk, 0)))
    assert min(shares) >= subject.right, run.stdout


@on_old_kernel
@pytest.mark.guest_only
def test_a_script_tells_its_probes_apart_without_cookies() -> None:
    script = """
        uprobe:libc:getppid, tracepoint:syscalls:sys_enter_getppid { @calls[probe] = count(); }
        uretprobe:libc:getppid { $n = @next++; @last = max($n); @stacks[ustack] = count(); }
    """
    run = harness.unspool("trace", "-e", script, "--", harness.workload("core/waits"), "calls", 50)
    calls = re.findall(r"@calls\[(\w+):.*\]: (\d+)", run.stdout)
    assert sorted(calls) == [("tracepoint", "50"), ("uprobe", "50")], run.stdout
    assert "@last: 49\n" in run.stdout
    assert re.search(r"@stacks\[\n +calls\b.*\n +main\b(.*\n)+ +_start\b.*\n\]: 50", run.stdout)


@on_old_kernel
@pytest.mark.guest_only
def test_the_limit_on_locked_memory_is_raised_only_for_unspool(tmp_path: Path) -> None:
    """Before 5.11, BPF maps count against it."""
    record = [harness.UNSPOOL, "record", "-o", tmp_path / "run.data"]
    limited = ["prlimit", "--memlock=65536"]
    with Process([*limited, *record, "--", "sh", "-c", "ulimit -l"]) as run:
        assert run.wait() == 0 and ON_HOST not in run.stderr
        assert run.stdout.split()[0] == "64"
    for limit in 0, 65536:
        limited = ["prlimit", f"--memlock={limit}", "setpriv", "--bounding-set=-sys_resource"]
        with Process([*limited, *record, "--walk", "kernel", "--", "true"]) as run:
            assert run.wait() == 1 and "ulimit -l" in run.stderr, run.stderr


@subjects("python")
def test_the_basic_build_is_right_on_this_kernel(name: str, tmp_path: Path) -> None:
    basic = {"UNSPOOL_BASIC_BPF": "1"}
    harness.require_bpf()
    assert "basic programs" in harness.unspool("doctor", env=basic).stdout
    profile = record_from_launch(SUBJECTS[name], tmp_path, env=basic)
    require_right(f"basic build, {name}", SUBJECTS[name], profile)
