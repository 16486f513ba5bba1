"""leaks.bt. The truth is what the workload says that each of its functions holds."""

import re
from collections import Counter

import harness
import pytest
from harness import Profile, Word, workload

DRIPPED = 4000 * 4000


def holds(steps: str, build: str = "holds") -> list[Word]:
    return [workload(f"leak/{build}"), *steps.split()]


def truth(output: str) -> dict[str, int]:
    return {name: int(size) for name, size in re.findall(r"^holds (\w+) (\d+)$", output, re.M)}


def by_function(profile: Profile) -> dict[str, int]:
    """The bytes under each of the workload's functions that allocate."""
    found: Counter[str] = Counter()
    for stack in profile:
        found.update({name: stack.count for name in stack.frames if name.startswith("by_")})
    return dict(found)


def run_script(steps: str, *options: Word) -> tuple[dict[str, int], dict[str, int], str]:
    """What leaks.bt reports, the truth, and all messages."""
    words = ["trace", "--tool", "leaks", "-f", "folded", *options, "--", *holds(steps)]
    result = harness.unspool(*words)
    return by_function(Profile.parse(result.stdout)), truth(result.stderr), result.stderr


def test_the_script_follows_the_whole_family() -> None:
    found, expected, _ = run_script("exec family child")
    assert found == expected and len(expected) == 17


@pytest.mark.matrix
def test_the_script_finds_a_leak_beside_many_blocks_that_are_freed() -> None:
    found, expected, messages = run_script("crowd drip disperse")
    assert found == expected == {"by_dripping": DRIPPED}
    assert "dropped" not in messages


@pytest.mark.matrix
def test_the_script_counts_what_its_full_map_drops_and_reports_nothing_freed() -> None:
    found, _, messages = run_script("drip family", "--max-keys", 1000)
    assert found == {"by_dripping": 1000 * 4000}
    assert re.search(r"full, so 30\d\d blocks were dropped", messages)
