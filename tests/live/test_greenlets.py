"""Greenlets: Debian's in `make test`, and other releases in `make matrix`."""

import re
from pathlib import Path

import chains
import harness
import pytest
from harness import Profile, Stack
from weaving import beginnings, managed

# The greenlet releases are 3, but for the last three.
BUILDS = ["3.9", "3.10", "3.12", "3.13", "3.14", "3.14t", "0.4", "1.1", "2.0"]
COLOURS = "red", "green", "blue"
ENTRY = re.compile(r"greenlet::UserGreenlet::inner_bootstrap|g_initialstub")

every_build = pytest.mark.parametrize(
    "build", ["debian", *(pytest.param(name, marks=pytest.mark.matrix) for name in BUILDS)]
)


def interpreter(build: str) -> Path:
    if build == "debian":
        return harness.program("python3")
    return harness.matrix(f"greenlet-{build}") / "bin/python3"


def profile_of(build: str, mode: str) -> Profile:
    command = [interpreter(build), "-B", harness.workload("cpython/greenlets.py"), mode]
    with harness.Process(command, ready="ready") as target:
        return harness.record_pid(target.pid, hz=harness.FAST_HZ).profile


def in_greenlet(stack: Stack, *expected: list[str]) -> bool:
    """Whether the stack is the start of one of these chains, above an entry."""
    own = [part for chain in expected for part in beginnings(chain, 0)]
    return bool(ENTRY.fullmatch(stack.frames[0])) and managed(stack) in own


def in_main(stack: Stack, chain: list[str]) -> bool:
    return harness.matches(stack.frames[:4], [*chains.LIBC_START, ...]) and managed(stack) == chain


def in_task(stack: Stack) -> bool:
    return in_greenlet(stack, *([colour, f"{colour}_work"] for colour in COLOURS))


def require_all_colours(profile: Profile) -> None:
    for colour in COLOURS:
        assert profile.containing(f"{colour}_work").samples, colour


@every_build
@pytest.mark.arm64_matrix
def test_a_greenlet_has_its_own_frames_down_to_its_entry(build: str) -> None:
    profile = profile_of(build, "plain")
    score = profile.judge(lambda s: in_task(s) or in_main(s, ["<module>", "plain", "take_turns"]))
    harness.figure(f"greenlets, {build}", score).require(right=0.99, wrong=0.002)
    require_all_colours(profile)


@every_build
def test_greenlets_of_a_greenlet_in_a_thread_are_whole(build: str) -> None:
    profile = profile_of(build, "nested")
    score = profile.judge(lambda stack: in_task(stack) or in_greenlet(stack, ["take_turns"]))
    harness.figure(f"nested greenlets, {build}", score).require(right=0.99, wrong=0.002)
    require_all_colours(profile)


@every_build
@pytest.mark.arm64_matrix
def test_a_sample_in_a_switch_is_right_or_marked(build: str) -> None:
    profile = profile_of(build, "switching")
    main = ["<module>", "switching", "take_turns"]
    score = profile.judge(lambda stack: in_task(stack) or in_main(stack, main))
    harness.figure(f"switching greenlets, {build}", score).require(right=0.7, wrong=0.002)
    assert any(stack.truncated == "runtime transition" for stack in profile)


@every_build
@pytest.mark.arm64_matrix
def test_greenlets_that_begin_and_end_are_right_or_marked(build: str) -> None:
    profile = profile_of(build, "brief")
    works = [[f"{colour}_work"] for colour in COLOURS]
    score = profile.judge(lambda s: in_greenlet(s, *works) or in_main(s, ["<module>", "brief"]))
    harness.figure(f"brief greenlets, {build}", score).require(right=0.85, wrong=0.002)


def test_the_tasks_of_gevent_are_whole() -> None:
    def is_right(stack: Stack) -> bool:
        frames = managed(stack)
        return bool(ENTRY.fullmatch(stack.frames[0])) and (
            frames[:1] == ["Hub.run"]
            or any(frames[:2] in beginnings([c, f"{c}_work"], 0) for c in COLOURS)
        )

    profile = profile_of("debian", "with_gevent")
    harness.figure("gevent", profile.judge(is_right)).require(right=0.99, wrong=0.002)
    require_all_colours(profile)
