"""JavaScript from a launch that the recorder sleeps through: the process is gone when it wakes."""

import re
from collections.abc import Sequence
from pathlib import Path

import harness
import pytest
from harness import Profile, Stack
from test_first_moments import DEFERRED_SAMPLES, recorded_asleep
from test_v8 import CALLBACK, begins, every_release, main_thread, node


def unattended(
    release: str, folder: Path, mode: str, samples: int, flags: Sequence[str] = ()
) -> Profile:
    """The main thread's stacks, of which those of Node's own start must be whole too."""
    script, addon = harness.workload("v8/chains.js"), harness.workload("v8/addon.node")
    command = [node(release), "--expose-gc", *flags, script, addon, mode]
    profile = main_thread(recorded_asleep(folder, command, samples))
    whole = profile.judge(lambda stack: "[anonymous code]" not in stack.frames)
    least = 0.995 if samples > DEFERRED_SAMPLES else 0.98
    harness.figure(f"Node {release}, unattended {mode}, whole", whole).require(right=least, wrong=0)
    return profile


@every_release
def test_every_tier_is_named_with_what_it_has_inlined(release: str, tmp_path: Path) -> None:
    profile = unattended(release, tmp_path, "transitions", 3000).containing("busy")
    score = profile.judge(begins(["drive", "busy", "small", "tiny"]))
    harness.figure(f"Node {release}, unattended calls", score).require(right=0.995, wrong=0.002)
    in_small = profile.containing("small")
    in_small.require_share(lambda s: s.kinds[s.frames.index("small")] == "i", above=0.1)


@every_release
def test_a_walk_that_is_finished_late_has_its_names(release: str, tmp_path: Path) -> None:
    """The addon is new to the recorder, so every walk is deferred there."""
    profile = unattended(release, tmp_path, "callback", DEFERRED_SAMPLES).containing("native_inner")
    assert profile.samples >= 100, profile
    assert all(begins(CALLBACK)(stack) for stack in profile), profile


@pytest.mark.matrix
@every_release
def test_functions_that_were_moved_or_freed_keep_their_names(release: str, tmp_path: Path) -> None:
    flags = ["--compact-on-every-full-gc", "--no-compilation-cache"]
    profile = unattended(release, tmp_path, "churn", 3000, flags)

    def generations(stack: Stack) -> set[str]:
        return set(re.findall(r"\b(?:outer|inner)(\d+)", ";".join(stack.frames)))

    assert all(len(generations(stack)) <= 1 for stack in profile), profile
    assert len({each for stack in profile for each in generations(stack)}) > 24, profile
