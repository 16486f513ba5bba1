"""The global locks of CPython and Ruby, and the names of their threads."""

from collections import defaultdict

import harness
import pytest
import test_cpython
import test_ruby
from harness import Word

STATES = ("held", "waiting", "released")
PYTHONS = [f"python-{release}" for release in test_cpython.RELEASES]
RUBIES = [f"ruby-{release}" for release in test_ruby.RELEASES]
OTHERS = [pytest.param(name, marks=pytest.mark.matrix) for name in PYTHONS + RUBIES]


def started(runtime: str, gil: str = "1") -> harness.Process:
    language, release = runtime.split("-")
    if language == "ruby":
        command = test_ruby.interpreter(release) + test_ruby.script("gil")
    else:
        command = test_cpython.script(test_cpython.interpreter(release), "gil")
    return harness.Process(command, ready="ready", env={"PYTHON_GIL": gil})


def settle(target: harness.Process) -> None:
    """Bring the threads into the states that their names give."""
    target.send()
    target.wait_for("holding")
    # Ruby's holder has yet to take the lock back from a thread that runs for a whole turn.
    harness.wait_for_cpu(target.pid, 0.3)


def briefly(pid: int, *options: Word) -> harness.Recording:
    with harness.recording("-p", pid, *options) as recording:
        harness.wait_for_cpu(pid, 0.1)
    return recording


def states_by_thread(recording: harness.Recording) -> dict[str, set[str]]:
    """The values of `gil` in each thread that has one of them at the start of its name.
    A wait that began before the run, and ended before it could be read, is marked and has none."""
    found = defaultdict(set)
    for line in recording.report("--format", "folded", "--threads", "-g", "gil").splitlines():
        state, _, thread, *_ = line.split(";")
        is_unread = state == "[no gil]" and "[truncated: unreadable stack]" in line
        if thread.startswith(STATES) and not is_unread:
            found[thread].add(state)
    return found


def as_named(*threads: str) -> dict[str, set[str]]:
    return {name: {state for state in STATES if name.startswith(state)} for name in threads}


@pytest.mark.parametrize("runtime", ["python-debian", "ruby-debian", *OTHERS])
@pytest.mark.arm64_matrix
def test_threads_have_their_names_and_their_state_of_the_lock(runtime: str) -> None:
    if runtime.startswith("python"):
        running = ["held by the main thread: größe", "released, while it runs"]
        waiting = "waiting, since it has woken"
    else:
        running, waiting = ["held by a thread: größe"], "waiting, since its turn is over"
    with started(runtime) as target:
        with harness.recording("-p", target.pid, "-e", "lock") as locks:
            settle(target)
        wall = briefly(target.pid, "-e", "wall")
        on_host = briefly(target.pid, "--walk", "host")

    assert states_by_thread(wall) == as_named(*running, waiting, "released, while it sleeps")
    assert "waiting" in states_by_thread(locks)[waiting]
    for thread, states in states_by_thread(on_host).items():
        assert states & set(STATES) <= as_named(*running, waiting)[thread]


@pytest.mark.matrix
@pytest.mark.parametrize("runtime", ["python-3.13t", "python-3.14t"])
def test_there_is_no_label_without_a_gil(runtime: str) -> None:
    with started(runtime, gil="0") as target:
        settle(target)
        found = states_by_thread(briefly(target.pid, "-e", "wall"))
    assert found and not any(states & set(STATES) for states in found.values())
