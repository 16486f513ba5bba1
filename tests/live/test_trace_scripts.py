"""Each script in tools/scripts finds what the workload does, under the function that does it."""

import re

import harness
import pytest
import scripts

FOLDER = harness.ROOT / "tools/scripts"

# The frames below `chores`, and the least and the most that they may weigh.
WEIGHTS = {
    "slow-syscalls": (["nap", ...], 30, None),
    "syscalls": (["signal_self", ...], 3, 3),
    "io-bytes": (["values", ...], 45, 45),
    "write-latency": (["values", ...], 10, 10),
    "failed-syscalls": (["values", ...], 2, 2),
    "lock-waits": (["wait_for_thread", ...], 30000, None),
    "page-faults": (["touch_pages"], 64, 66),
    "large-allocations": (["allocate", ...], 3 << 20, 3 << 20),
    "spawns": (["forks", ...], 3, 3),
}
LINES = {
    "opens": r"calls\[\d+\] /no/such/file = -2\n( +\w+\n)+ +values\n +chores\n",
    "signals": r"calls\[(\d+)\] sends signal 10 to \1\n +kill\n +signal_self\n +chores\n",
}
# These watch other tasks too, so test_trace_other_tasks.py runs them in a guest.
IN_OTHER_TASKS = ["run-queue-latency", "block-io-latency", "tcp-connects"]
IN_TEST_LEAK = ["leaks"]


def run(name: str, *options: str) -> str:
    command = "--", scripts.calls(), "chores"
    return harness.unspool("trace", "--tool", name, *options, *command).stdout


def test_every_script_has_a_test() -> None:
    tested = {*WEIGHTS, *LINES, *IN_OTHER_TASKS, *IN_TEST_LEAK}
    assert {path.stem for path in FOLDER.iterdir()} == tested


def test_the_list_describes_every_script() -> None:
    listed = harness.unspool("trace", "--tool", "list").stdout
    summaries = dict(re.findall(r"^(\S+) TARGET.*\n    (.+)$", listed, re.MULTILINE))
    assert summaries == {
        path.stem: path.read_text().splitlines()[1].removeprefix("// ") for path in FOLDER.iterdir()
    }


def test_a_bundled_script_takes_parameters() -> None:
    assert "allocate" in run("large-allocations", str(3 << 20), "-f", "folded")
    assert "allocate" not in run("large-allocations", str(4 << 20), "-f", "folded")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["leeks"], "no bundled script is called 'leeks'; --tool list names them"),
        ([""], "no bundled script is called ''"),
        (["leaks", "-e", "BEGIN {}"], "--tool cannot be combined with -e"),
        (["leaks", "-l"], "--tool cannot be combined with -l"),
        (["leaks", "--tool", "opens"], "--tool can be given only once"),
    ],
)
def test_wrong_usage_of_a_bundled_script_is_explained(words: list[str], says: str) -> None:
    assert says in harness.unspool("trace", "--check", "--tool", *words, status=2).stderr


@pytest.mark.parametrize("name", WEIGHTS)
def test_script_weighs_the_right_stack(name: str) -> None:
    frames, least, most = WEIGHTS[name]
    profile = harness.Profile.parse(run(name, "-f", "folded"))
    chain = [..., "_start", ..., "main", "chores", *frames]
    weight = profile.where(lambda stack: harness.matches(stack.frames, chain)).samples
    assert least <= weight <= (most or weight), profile


@pytest.mark.parametrize("name", LINES)
@pytest.mark.arm64_matrix
def test_script_prints_the_event_with_its_stack(name: str) -> None:
    assert re.search(LINES[name], run(name))
