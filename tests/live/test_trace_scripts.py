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
    "leaks": (["allocate", ...], 12345, 12345),
    "spawns": (["forks", ...], 3, 3),
}
LINES = {
    "opens": r"calls\[\d+\] /no/such/file = -2\n( +\w+\n)+ +values\n +chores\n",
    "signals": r"calls\[(\d+)\] sends signal 10 to \1\n +kill\n +signal_self\n +chores\n",
}


def run(name: str, *options: str) -> str:
    path = FOLDER / f"{name}.bt"
    return harness.unspool("trace", path, *options, "--", scripts.calls(), "chores").stdout


def test_every_script_has_a_test() -> None:
    assert {path.stem for path in FOLDER.iterdir()} == {*WEIGHTS, *LINES}


@pytest.mark.parametrize("name", WEIGHTS)
def test_script_weighs_the_right_stack(name: str) -> None:
    frames, least, most = WEIGHTS[name]
    profile = harness.Profile.parse(run(name, "-f", "folded"))
    chain = [..., "_start", ..., "main", "chores", *frames]
    weight = profile.where(lambda stack: harness.matches(stack.frames, chain)).samples
    assert least <= weight <= (most or weight), profile


@pytest.mark.parametrize("name", LINES)
def test_script_prints_the_event_with_its_stack(name: str) -> None:
    assert re.search(LINES[name], run(name))
