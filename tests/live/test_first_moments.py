"""Stacks from a launch that the recorder sleeps through, as it may on a loaded machine."""

import os
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path

import harness
import pytest
import test_cpython
import test_ruby
from chains import MAIN
from harness import Profile, Word
from weaving import is_one_of, woven

# Each walk through a library that is new to the recorder is deferred, and those must fit half of
# its ring. With those of Node's start they take 10 MB, and more on a slow machine.
DEFERRED_SAMPLES = 200
RING_MEGABYTES = 128
NOBODY = 65534
STOP_THE_RECORDER = 'kill -STOP $PPID; echo "pid $$"; exec "$@"'


def recorded_asleep(
    folder: Path,
    command: Sequence[Word],
    samples: int,
    *,
    wakes_first: bool = False,
    ring_megabytes: int = RING_MEGABYTES,
) -> Profile:
    """The recorder does nothing from before the command's exec until its death, or just before."""
    path = folder / "run.data"
    options = ["-F", harness.HZ, "-o", path, "--buffer", ring_megabytes]
    shell = ["sh", "-c", STOP_THE_RECORDER, "sh", *command]
    with harness.start("record", *options, "--", *shell, ready="ready") as recorder:
        target = int(recorder.wait_for(r"pid (\d+)")[1])
        harness.wait_for_samples(target, samples, hz=harness.HZ, thread=target)
        if wakes_first:
            os.kill(target, signal.SIGSTOP)
            os.kill(recorder.pid, signal.SIGCONT)
            harness.wait_until_idle(recorder.pid)
        os.kill(target, signal.SIGKILL)
        harness.wait_until(lambda: is_gone(target), "the command's end")
        os.kill(recorder.pid, signal.SIGCONT)
        recorder.wait()
    return harness.Recording(path).profile


def is_gone(pid: int) -> bool:
    try:
        return harness.thread_states(pid) in ([], ["Z"])
    except FileNotFoundError:
        return True


def require_chain(name: str, profile: Profile, chain: Sequence[str]) -> None:
    """No stack is marked, those of the start-up included, and the chain's are exactly it."""
    marked = profile.judge(lambda stack: not stack.truncated and "[stale]" not in stack.frames)
    harness.figure(f"{name}, whole", marked).require(right=0.98, wrong=0)
    inside = profile.where(lambda stack: woven(stack)[-1:] == [chain[-1]])
    harness.figure(name, inside.judge(is_one_of(chain))).require(right=1, wrong=0)


@test_cpython.every_release
def test_python_in_a_new_library_is_named_after_its_death(release: str, tmp_path: Path) -> None:
    command = test_cpython.script(test_cpython.interpreter(release), "chains", "callback")
    profile = recorded_asleep(tmp_path, command, DEFERRED_SAMPLES)
    chain = test_cpython.CALLBACK
    if release in ("3.9", "3.10"):  # They qualify names by a search of the living process.
        chain = [name.rpartition(".")[2] for name in chain]
    require_chain(f"CPython {release}, unattended", profile, chain)


@pytest.mark.vm
def test_python_in_known_files_needs_no_copy_of_its_stack(tmp_path: Path) -> None:
    """With copies of 1,000 frames, these samples would fill the ring several times."""
    command = test_cpython.script(test_cpython.interpreter("debian"), "chains", "deep", 1000)
    profile = recorded_asleep(tmp_path, command, 1000, ring_megabytes=32)
    chain = ["<module>", "deep", *["descend"] * 1000, "forever"]
    require_chain("CPython in known files", profile, chain)


@test_ruby.every_mode
def test_ruby_in_a_new_library_is_named_after_its_death(release: str, tmp_path: Path) -> None:
    command = test_ruby.interpreter(release) + test_ruby.script("chains", "callback")
    # YJIT's memory is recognised by its first bytes, in the living process.
    profile = recorded_asleep(tmp_path, command, DEFERRED_SAMPLES, wakes_first="yjit" in release)
    warm = profile.where(lambda stack: "Integer#times" not in stack.frames)
    require_chain(f"Ruby {release}, unattended", warm, test_ruby.CALLBACK)


def test_a_deferred_walk_crosses_a_frame_that_is_larger_than_its_copy(tmp_path: Path) -> None:
    command = [harness.workload("native/shapes"), "huge_buffer", 10**9]
    profile = recorded_asleep(tmp_path, command, DEFERRED_SAMPLES).containing("spin")
    profile.score([*MAIN, "huge_buffer", "inner", "spin"]).require(right=1)


HASHING = """
import os, time
while time.process_time() < 0.1:
    pass
import hashlib
end = time.process_time() + 0.3
while time.process_time() < end:
    hashlib.sha512(bytes(1 << 20))
print("user", os.geteuid())
"""


def test_a_known_library_is_named_where_no_record_tells_of_it(tmp_path: Path) -> None:
    """The kernel sends no records of a setuid program, but walks it by what it knows of files."""
    python, setuid = harness.program("python3"), tmp_path / "setuid"
    shutil.copy(python, setuid)
    os.chown(setuid, NOBODY, 0)
    setuid.chmod(0o4755)
    shell = ["sh", "-c", '"$1" -c "$0"; "$2" -c "$0"', HASHING, python, setuid]
    recording = harness.record(shell)
    if f"user {NOBODY}" not in recording.stdout:
        pytest.skip("this folder's file system ignores the setuid bit")
    hashing = recording.folded("--process", "setuid").containing("SHA512_Update")
    assert hashing.samples > 100
    assert not hashing.containing("[unknown]").samples, hashing
