"""WebAssembly in V8, from the launch of the process."""

import re
from collections.abc import Sequence

import chains
import harness
import pytest
from harness import Profile, Stack
from test_v8 import begins, every_release, javascript, main_thread, node

# The flags that keep code in one tier, and the kinds of frame that it then has.
TIERS = {
    "default": ([], "1ji"),
    "liftoff": (["--liftoff-only"], "1"),
    "turbofan": (["--no-liftoff"], "ji"),
}
MIDDLE = ["drive", "round", "outer", "middle"]
LEAVES = ["leaf", "looping_leaf", "callback", "wasm-function[0]"]
CHAINS = [*([*MIDDLE, leaf] for leaf in LEAVES), ["drive", "round", "wasm-function[0]"]]


def is_running(stack: Stack) -> bool:
    """Whether it is of the workload's rounds, and not of Node's start or of asking the time."""
    return stack.marked or ("drive" in stack.frames and not {"cpuUsage", "get"} & {*stack.frames})


def launched(release: str, mode: str, flags: Sequence[str] = ()) -> Profile:
    command = [node(release), "--expose-gc", *flags, harness.workload("v8/wasm.js"), mode, 1]
    return harness.record(command, hz=harness.FAST_HZ).profile


@every_release
@pytest.mark.parametrize(
    "tier", [pytest.param(t, marks=[] if t == "default" else pytest.mark.matrix) for t in TIERS]
)
def test_functions_are_named_and_woven_with_javascript(release: str, tier: str) -> None:
    flags, kinds = TIERS[tier]
    profile = main_thread(launched(release, "calls", flags))
    running = profile.where(is_running)
    score = running.judge(begins(*CHAINS))
    harness.figure(f"Node {release}, WebAssembly, {tier}", score).require(right=0.995, wrong=0.002)
    assert not running.containing("[anonymous code]").samples
    for leaf in "looping_leaf", "callback", "wasm-function[0]":
        assert running.containing("middle").containing(leaf).samples, leaf
    assert all(s.kinds[s.frames.index("middle")] in kinds for s in running.containing("middle"))


@pytest.mark.matrix
@every_release
def test_a_worker_runs_webassembly_too(release: str) -> None:
    profile = launched(release, "worker").containing("drive").where(is_running)

    def is_right(stack: Stack) -> bool:
        names = javascript(stack)
        names = names[names.index("drive") :]
        rooted = harness.matches(stack.frames[:3], [*chains.THREAD, ...])
        return rooted and any(names == chain[: len(names)] for chain in CHAINS)

    score = profile.judge(is_right)
    harness.figure(f"Node {release}, WebAssembly, worker", score).require(right=0.99, wrong=0.002)
    profile.require_share(lambda stack: "middle" in stack.frames, above=0.5)


@every_release
def test_a_module_never_gets_the_names_of_one_that_had_its_address(release: str) -> None:
    profile = launched(release, "churn").where(
        lambda stack: any(re.fullmatch(r"caller\d+", frame) for frame in stack.frames)
    )

    def is_one_generation(stack: Stack) -> bool:
        return len(set(re.findall(r"(?:caller|outer|inner)(\d+)", ";".join(stack.frames)))) == 1

    assert all(is_one_generation(stack) for stack in profile), profile
    assert profile.where(lambda stack: "inner" in ";".join(stack.frames)).samples >= 100, profile
    harness.figure(f"Node {release}, WebAssembly, churn", profile.judge(is_one_generation))


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["system", "24"])
def test_asm_js_has_the_names_of_its_source(release: str) -> None:
    profile = main_thread(launched(release, "asm")).where(is_running)
    score = profile.judge(begins([*MIDDLE, "callback"]))
    harness.figure(f"Node {release}, asm.js", score).require(right=0.99, wrong=0.002)
    profile.require_share(lambda stack: "callback" in stack.frames, above=0.3)


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["25", "26"])
def test_a_stack_that_can_be_suspended_has_its_entry_as_its_root(release: str) -> None:
    profile = launched(release, "suspending").containing("callback")
    score = profile.judge(lambda stack: javascript(stack) == ["outer", "middle", "callback"])
    harness.figure(f"Node {release}, JSPI", score).require(right=0.99, wrong=0)
