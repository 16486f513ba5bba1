"""Parked goroutines, Go's mutexes and pprof labels, in stripped programs."""

import json
import re
import sys
from collections import Counter
from typing import Any

import harness
import pytest
from go_builds import PREBUILT, build, go_of
from stacks import Profile

pytestmark = pytest.mark.arm64_matrix

Command = list[harness.Word]

FORMS = {
    "pie": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"],
    "library": ["-buildmode=c-shared", "-ldflags=-s -w"],
    "unoptimized": ["-gcflags=all=-N -l", "-ldflags=-s -w"],
}
OTHER_BUILDS = [
    *(f"go-1.{minor} pie" for minor in (18, *range(20, 28))),
    *(f"{release} {form}" for release in ("debian", "go-1.27") for form in list(FORMS)[1:]),
]
RUN_LIBRARY = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).Run(sys.argv[2].encode())"
# Go's own traces leave out the functions that its compiler writes to pass a call on.
WRAPPER = re.compile(r"runtime\.(call\d+|deferCallSave|runOpenDeferFrame)|.*\.(go|defer)wrap\d+")
SECONDS = 1


@pytest.fixture(
    scope="module",
    params=[
        "debian",
        *(pytest.param(name, marks=pytest.mark.matrix) for name in OTHER_BUILDS),
        *PREBUILT,
    ],
)
def program(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Command:
    if request.param == "debian":
        return [harness.workload("object/go-waits")]
    if request.param == "newest":
        return [harness.workload("object/go-waits-newest")]
    release, form = request.param.split()
    path = build(go_of(release), "go_waits", tmp_path_factory.mktemp("go") / "waits", *FORMS[form])
    return [sys.executable, "-c", RUN_LIBRARY, path] if form == "library" else [path]


def start(program: Command, mode: str) -> harness.Process:
    return harness.Process([*program, mode], ready="ready")


def ask_truth(target: harness.Process) -> Any:
    lines = target.stdout.count("\n")
    target.send()
    target.wait_until(lambda: target.stdout.count("\n") > lines, "it answered")
    return json.loads(target.stdout.splitlines()[-1])


def listed_goroutines(pid: int) -> dict[int, tuple[str, tuple[str, ...]]]:
    """The state and the frames of each, by its id. A frame is "function:line"."""
    found = {}
    for block in harness.unspool("stack", "--tasks", "-p", pid).stdout.split("\n\n"):
        if head := re.match(r"\d+ goroutines? \((.*)\): ([\d, ]+)\n", block):
            assert "[truncated" not in block
            calls = re.findall(r"^  (\S+) \(\S+:(\d+)\)", block, re.MULTILINE)
            frames = tuple(f"{name}:{line}" for name, line in calls if not WRAPPER.fullmatch(name))
            found |= {int(id): (head[1], frames) for id in head[2].split(", ")}
    return found


def test_the_list_agrees_with_the_goroutine_profile(program: Command) -> None:
    with start(program, "parked") as target:
        listed = listed_goroutines(target.pid)
        truth = ask_truth(target)
    # The goroutine that answers is on a thread.
    stacks = [tuple(stack) for stack in truth["profile"] if "main.run:" not in " ".join(stack)]
    assert len(stacks) >= 16
    assert Counter(frames for _, frames in listed.values()) == Counter(stacks)
    heads = re.findall(r"^goroutine (\d+) \[([^],]*)", truth["dump"], re.MULTILINE)
    states = {int(id): state for id, state in heads if state != "running"}
    assert {id: state for id, (state, _) in listed.items()} == states


def record_with_truth(program: Command, mode: str, *options: str) -> tuple[Profile, list[float]]:
    """The workload's truth is how many goroutines were in each place, on average."""
    with start(program, mode) as target:
        # A wait counts when it ends, so the first answer would lack those that are under way.
        ask_truth(target)
        run = ["-p", target.pid, "-d", SECONDS, *options]
        with harness.recording(*run, hz=99, until_exit=True) as recording:
            pass
        truth = ask_truth(target)
    return recording.profile.thread("goroutines"), truth


def test_waits_in_two_places_take_their_true_times(program: Command) -> None:
    profile, averages = record_with_truth(program, "times", "-e", "wall", "--tasks")
    for place, average in zip(["main.callBackend", "main.awaitCache"], averages, strict=True):
        seconds, truth = profile.containing(place).samples / 1e6, average * SECONDS
        harness.figure(f"Go, {place}", f"{seconds:.2f} s for {truth:.2f} s")
        assert seconds == pytest.approx(truth, rel=0.05)


def test_two_mutexes_are_contended_three_to_one(program: Command) -> None:
    profile, (orders, catalog) = record_with_truth(program, "locks", "-e", "lock")
    # Goroutines also wait for a channel, a Cond, a WaitGroup and a timer.
    places = ([..., place, ...] for place in ("main.lockOrders", "main.lockCatalog"))
    profile.score(*places).require(right=0.95, wrong=0)
    share, truth = (
        profile.share(lambda s: "main.lockOrders" in s.frames),
        orders / (orders + catalog),
    )
    harness.figure("Go, the busier mutex", f"{share:.1%} for {truth:.1%}")
    assert share == pytest.approx(truth, abs=0.03)


def goroutines_of(program: Command, mode: str) -> Profile:
    with start(program, mode) as target:
        options = ["-e", "wall", "--tasks"]
        recording = harness.record_pid(target.pid, cpu=0.25, samples=0, hz=499, options=options)
    return recording.profile.thread("goroutines")


def test_a_goroutine_is_whole_wherever_it_was_preempted(program: Command) -> None:
    def is_right(frames: tuple[str, ...]) -> bool:
        own = [name for name in frames if not name.startswith("runtime.")]
        calls = ["main.spin", "main.middle", "main.leaf"]
        return frames[0] == "runtime.goexit" and own == calls[: max(len(own), 1)]

    profile = goroutines_of(program, "crowd").where(lambda s: "main.run" not in s.frames)
    assert profile.containing("runtime.asyncPreempt").samples
    assert {stack.truncated for stack in profile} <= {None, "task changed"}
    profile.judge(lambda stack: is_right(stack.frames)).require(right=0.9, wrong=0)


def test_stacks_that_change_and_move_are_never_mixed(program: Command) -> None:
    def is_right(frames: tuple[str, ...]) -> bool:
        own = [name for name in frames if name in ("main.left", "main.right")]
        if "runtime.Gosched" in frames and own:
            return frames[:2] == ("runtime.goexit", "main.alternate") and (
                len(set(own)) == 1 and len(own) % 10 == 1
            )
        return frames[0] == "runtime.goexit" and len(set(own)) <= 1

    profile = goroutines_of(program, "churn")
    assert profile.containing("main.left").samples and profile.containing("main.right").samples
    assert {stack.truncated for stack in profile} <= {None, "task changed"}
    score = profile.judge(lambda stack: is_right(stack.frames))
    harness.figure("Go, goroutines that take turns all the time", score)
    assert not score.wrong.samples, score.wrong


def values_of(recording: harness.Recording, key: str, function: str) -> set[str]:
    text = recording.report("--format", "folded", "--group-by", key)
    return {stack.process for stack in Profile.parse(text).containing(function)}


def test_samples_carry_the_labels_of_their_goroutine(program: Command) -> None:
    with (
        start(program, "labels") as target,
        harness.recording("-p", target.pid, "-e", "wall", "--tasks", hz=999) as recording,
    ):
        ask_truth(target)
        recording.wait_for_samples(target.pid, 250)
    for function, tenant in {
        "main.workForAcme": "acme",
        "main.workForGlobex": "globex",
        "main.workForNobody": "[no tenant]",
        "main.napInKernel": "initech",
        "main.sleepInKernel": "umbrella",
        "main.parkForHooli": "hooli",
    }.items():
        assert values_of(recording, "tenant", function) == {tenant}
    for i in 0, 9:
        assert values_of(recording, f"k{i}", "main.workForGlobex") == {f"v{i}"}
    assert values_of(recording, "long", "main.workForGlobex") == {"x" * 127}


@pytest.mark.matrix
def test_a_walk_on_the_host_finds_the_labels_too(program: Command) -> None:
    with start(program, "labels") as target:
        recording = harness.record_pid(target.pid, samples=200, hz=999, options=["--walk", "host"])
    assert "acme" in values_of(recording, "tenant", "main.workForAcme")
    assert values_of(recording, "tenant", "main.workForNobody") == {"[no tenant]"}
