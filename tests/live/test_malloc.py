"""`-e malloc`, and the allocators' side of `-e leak`. The truth is each workload's own count."""

from collections import Counter

import harness
import pytest
from harness import Profile, Recording, record, workload

FAMILY = "malloc/family"
ROUNDS = 36  # in which each size is both kept and freed
EVERY_CALL = ("--sample-bytes", 0, *harness.LARGE_RING)


def bytes_by_site(profile: Profile) -> dict[str, int]:
    """Without the blocks that the workload resizes, and the exceptions that it provokes."""
    sites: Counter[str] = Counter()
    for stack in profile:
        if not {"first_block", "first_mapping", "__cxa_allocate_exception"} & set(stack.frames):
            for frame in stack.frames:
                if frame.startswith("site_"):
                    sites[frame.removeprefix("site_")] += stack.count
    return dict(sites)


def truth(result: Recording, event: str) -> dict[str, int]:
    rows = [line.split() for line in result.stdout.splitlines()]
    assert rows
    return {name: int(held if event == "leak" else asked) for name, asked, held in rows}


@pytest.mark.vm
@pytest.mark.parametrize("event", ["malloc", "leak"])
def test_each_call_of_glibc_counts_once(event: str) -> None:
    result = record([workload(FAMILY), ROUNDS], options=["-e", event, *EVERY_CALL])
    assert bytes_by_site(result.profile) == truth(result, event)
