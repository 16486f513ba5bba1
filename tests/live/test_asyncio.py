"""The suspended tasks of asyncio: Debian's Python in `make test`, and others in `make matrix`."""

import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import harness
import pytest
from test_cpython import interpreter

RELEASES = ["3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
every_release = pytest.mark.parametrize(
    "release", ["debian", *(pytest.param(name, marks=pytest.mark.matrix) for name in RELEASES)]
)
TASKS = "asyncio tasks"  # what stands for their thread


def started(release: str, name: str, *arguments: harness.Word) -> harness.Process:
    script = harness.workload(f"cpython/{name}.py")
    return harness.Process([interpreter(release), "-BS", script, *arguments], ready="^ready")


def listed_tasks(pid: int) -> Counter[tuple[tuple[str, int], ...]]:
    """How many tasks `stack --tasks` gives each stack, which is outermost first."""
    found: Counter[tuple[tuple[str, int], ...]] = Counter()
    for block in harness.unspool("stack", "--tasks", "-p", pid).stdout.split("\n\n"):
        if count := re.match(r"(\d+) asyncio task", block):
            assert "[truncated" not in block
            frames = re.findall(r"^  (\S+) \(.*:(\d+)\)", block, re.M)
            found[tuple((name, int(line)) for name, line in reversed(frames))] += int(count[1])
    return found


def record_tasks(pid: int, seconds: float, event: str = "wall") -> harness.Recording:
    return harness.record([], options=("-p", pid, "-e", event, "--tasks", "-d", seconds))


def require_in_profile(pid: int, event: str, tasks: list[dict[str, Any]]) -> None:
    """Exactly these tasks are sampled. A slow recorder may reach only some in one brief run."""
    expected = {(task["name"], *(name for name, _ in task["frames"])) for task in tasks}
    found: set[tuple[str, ...]] = set()

    def has_all() -> bool:
        folded = record_tasks(pid, 0.1, event).report("--format=folded", "--threads", "-g", "task")
        for line in folded.splitlines():
            name, _, thread, *frames = line.rsplit(" ", 1)[0].split(";")
            if thread == TASKS:
                found.add((name, *frames))
        assert found <= expected
        return found == expected

    harness.wait_until(has_all, "every task was sampled")


@every_release
@pytest.mark.arm64_matrix
def test_tasks_have_the_stacks_that_asyncio_gives_them(release: str) -> None:
    with started(release, "awaits") as target:
        own = json.loads(target.stdout.splitlines()[0])
        assert listed_tasks(target.pid) == Counter(tuple(map(tuple, t["frames"])) for t in own)
        # A forked child has copies of the tasks, which nothing will ever resume.
        assert not listed_tasks(int(target.wait_for(r"^ready (\d+)\n")[1]))
        # In a profile, a task that awaits others is in their stacks only.
        require_in_profile(target.pid, "wall", [t for t in own if not t["has_children"]])
        require_in_profile(target.pid, "lock", [t for t in own if t["name"] == "locking"])


def record_many_tasks(pid: int) -> harness.Recording:
    with harness.recording("-p", pid, "-e", "wall", "--tasks", hz=99) as run:
        run.wait_for_task_samples()
    return run


def require_true_times(
    release: str, tasks: int, pause: float, record: Callable[[int], harness.Recording]
) -> None:
    with started(release, "timed_tasks", tasks, pause) as target:
        target.send()
        target.wait_for(r"^\{")
        recording = record(target.pid)
        target.send()
        means = json.loads(target.wait_for(r"^\{.*\n(\{.*\})")[1])
    for place, mean in means.items():
        seconds = recording.profile.containing(place).samples / 1e6
        ratio = seconds / (mean * recording.stats["seconds"])
        harness.figure(f"asyncio {release}, {tasks} tasks, {place} over the truth", f"{ratio:.3f}")
        assert ratio == pytest.approx(1, abs=0.05)


@every_release
def test_tasks_that_wait_in_two_places_get_their_true_times(release: str) -> None:
    require_true_times(release, tasks=8, pause=0.1, record=lambda pid: record_tasks(pid, 1))


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["3.12", "3.14"])
def test_a_sample_of_100_000_tasks_is_fair(release: str) -> None:
    require_true_times(release, tasks=100_000, pause=100, record=record_many_tasks)


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["debian", "3.12", "3.14", "3.14t"])
def test_a_task_that_changes_while_it_is_read_is_right_or_marked(release: str) -> None:
    with started(release, "restless_tasks") as target:
        profile = record_tasks(target.pid, 10).profile.thread(TASKS)
    chains = []
    for side in "left", "right":
        child = [f"{side}_child", f"{side}_leaf", "sleep", "__sleep0"]
        # A child has no parent until that is suspended.
        chains += [["main", side], ["main", side, child[0]], ["main", side, *child], child[:1]]
    score = profile.score(*chains)
    harness.figure(f"asyncio {release}, restless", score).require(right=0.5, wrong=0)
