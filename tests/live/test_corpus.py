"""The corpus's checks accept true stacks and reject doctored ones, and its figures count losses."""

import dataclasses
import os
import subprocess
import sys

import harness
import pytest

sys.path.append(str(harness.ROOT / "tools"))

from corpus import accounts, packages, recording, running, score
from corpus.native_check import NativeCheck
from corpus.programs import Program
from corpus.recording import Frame, Recording, Stack
from corpus.verdict import Finding

NO_CALL = "no call before the return address"
OTHER_CALLEE = "the call does not lead to the callee"
NO_ROOT = "the root is no entry of a program or thread"


def position(stack, name):
    names = [frame.name.split("#")[-1].removeprefix("Chain.") for frame in stack.frames]
    return names.index(name)


def hottest_in_leaf(place):
    command = place.program.command.split()
    if place.program.runtime == "java":
        path = harness.record_until_sampled(command, "Chain.leaf", cwd=place.folder).path
    else:
        path = harness.record(command, cwd=place.folder).path
    stacks = recording.read(harness.UNSPOOL, path).stacks
    in_leaf = [s for s in stacks if not s.mark and s.frames and s.frames[-1].name.endswith("leaf")]
    return max(in_leaf, key=lambda stack: stack.samples)


def with_frames(stack, frames):
    return dataclasses.replace(stack, frames=tuple(frames))


def without(stack, name):
    at = position(stack, name)
    return with_frames(stack, stack.frames[:at] + stack.frames[at + 1 :])


def changed(stack, function, **fields):
    frames, at = list(stack.frames), position(stack, function)
    frames[at] = frames[at]._replace(**fields)
    return with_frames(stack, frames)


def faults(check, stack):
    return [finding.fault for finding in check(stack) if finding.fault]


def confirms(check, stack, name):
    return Finding(position(stack, name), confirmed=True) in check(stack)


@pytest.fixture(scope="module", params=["", "-s -rdynamic -fno-plt -Dstatic=", "-no-pie -fno-pie"])
def native(request, tmp_path_factory):
    """A check, and a true stack of chain.c."""
    program = Program("checked", [], "./chain", prepare=f"gcc -O2 {request.param} chain.c -o chain")
    with running.workplace(program, tmp_path_factory.mktemp("corpus") / "log") as place:
        stack = hottest_in_leaf(place)
        yield NativeCheck([stack]), stack


def test_direct_imported_and_tail_calls_are_confirmed(native):
    check, stack = native
    assert not faults(check, stack)
    assert stack.frames[-2].name == "inner", "leaf was reached by a jump"
    for name in "_start", "outer", "middle", "raise", "inner", "leaf":
        assert confirms(check, stack, name), name
    assert not confirms(check, stack, "main"), "libc calls it through a pointer"


@pytest.mark.parametrize("name", ["outer", "middle", "raise", "inner"])
def test_a_dropped_native_caller_is_rejected(native, name):
    check, stack = native
    assert faults(check, without(stack, name)) == [OTHER_CALLEE]


def test_a_doubled_native_frame_is_rejected(native):
    check, stack = native
    at = position(stack, "middle")
    doubled = with_frames(stack, stack.frames[: at + 1] + stack.frames[at:])
    assert faults(check, doubled) == [OTHER_CALLEE]


@pytest.mark.parametrize("shift", [-2, -1, 1, 2])
def test_an_address_after_no_call_is_rejected(native, shift):
    check, stack = native
    address = stack.frames[position(stack, "outer")].address + shift
    assert faults(check, changed(stack, "outer", address=address)) == [NO_CALL]


def test_a_wrong_root_is_rejected(native):
    check, stack = native
    for start in range(1, len(stack.frames)):
        assert faults(check, with_frames(stack, stack.frames[start:])) == [NO_ROOT]
    assert faults(check, dataclasses.replace(stack, is_main_thread=False))


def test_only_exec_and_exit_may_have_no_user_frames():
    assert not faults(NativeCheck([]), Stack((), kernel=("do_group_exit", "do_exit")))
    assert faults(NativeCheck([]), Stack((), kernel=("entry_SYSCALL_64", "vfs_read")))


@pytest.mark.parametrize(
    ("runtime", "command", "prepare"),
    [
        ("python", "/usr/bin/python3 chain.py", ""),
        ("ruby", "/usr/bin/ruby chain.rb", ""),
        ("java", "/usr/bin/java Chain", "javac -J-XX:TieredStopAtLevel=1 Chain.java"),
        # Older releases take no --cpu-prof from the environment.
        pytest.param("node", "node chain.js", "", marks=pytest.mark.matrix),
    ],
    ids=["python", "ruby", "java", "node"],
)
def test_the_runtime_contradicts_doctored_frames(runtime, command, prepare, tmp_path, monkeypatch):
    if runtime == "node":
        command = f"{harness.matrix('node-24')}/bin/{command}"
    monkeypatch.setattr(packages, "HOME", tmp_path)
    program = Program("checked", [], command, prepare=prepare, runtime=runtime)
    with running.workplace(program, tmp_path / "log") as place:
        stack = dataclasses.replace(
            hottest_in_leaf(place), samples=accounts.SAMPLES_TO_EXPECT_A_CALL, kernel=()
        )
        dropped = without(stack, "middle")
        (check,) = accounts.checks(place, [stack, dropped])

    assert not faults(check, stack)
    assert confirms(check, stack, "middle") and confirms(check, stack, "leaf")
    assert faults(check, dropped)
    if runtime != "node":
        middle = stack.frames[position(stack, "middle")]
        assert faults(check, changed(stack, "middle", name=middle.name.replace("middle", "outer")))
        assert faults(check, changed(stack, "middle", line=middle.line + 1))


def test_lost_and_marked_samples_count_against_whole_and_only_unmarked_ones_can_fail():
    good, bad = Frame("good"), Frame("libbad.so+0x10")
    stacks = [
        Stack((good,), samples=3980),
        Stack((bad,), samples=2),
        Stack((bad,), samples=8, mark="bad frame"),
    ]

    def check(stack):
        return [Finding(0, fault="bad")] if bad in stack.frames else []

    result = score.judge(Recording(stacks, lost=10), [check])
    assert (result.whole, result.failing, result.named) == (3982 / 4000, 2 / 3982, 3980 / 3990)
    assert result.shortfalls == ["over 0.05% failing"]
    assert score.judge(Recording(stacks, lost=13), []).shortfalls == ["under 99.5% whole"]
    assert score.judge(Recording([Stack((good,))], 0), []).shortfalls == ["under 2000 samples"]
    assert "bad frame 8" in score.row("program", result)


def test_a_load_that_fails_ends_its_server_and_the_run(tmp_path):
    server = "python3 -m http.server --bind 127.0.0.1 $PORT"
    program = Program("checked", [], server, load="false")
    with running.workplace(program, tmp_path / "log") as place:
        with pytest.raises(running.RunFailed, match="false ended with status 1"):
            place.run()
        with pytest.raises(running.RunFailed):
            place.shell("exec 3<>/dev/tcp/127.0.0.1/$PORT")


@pytest.mark.matrix
def test_too_few_samples_fail_the_command(tmp_path):
    harness.require_bpf()
    options = ["redis", "--frequency", "49", "--output", tmp_path]
    done = subprocess.run(
        [sys.executable, "-m", "corpus", *options],
        env={**os.environ, "PYTHONPATH": str(harness.ROOT / "tools")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert "| redis " in done.stdout and "under 2000 samples" in done.stdout
    assert (tmp_path / "redis.data").exists()
