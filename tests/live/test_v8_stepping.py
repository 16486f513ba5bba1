"""V8 at every instruction. Samples seldom meet the edges of a frame, and in a guest never."""

import subprocess
from collections.abc import Sequence

import harness
import pytest
from harness import Profile, Stack
from test_v8 import RELEASES, TIERS, chains_command, is_rooted, node, tier_flags
from test_v8_wasm import CHAINS as WASM_CHAINS
from test_v8_wasm import TIERS as WASM_TIERS

pytestmark = [pytest.mark.matrix, pytest.mark.arm64]
every_release = pytest.mark.parametrize("release", ["system", *RELEASES])

CHAINS = [
    ["drive", "round", "small", "tiny"],
    ["drive", "round", "matching"],
    ["drive", "round", "native_outer", "native_inner", "brief", "tiny"],
]


def stepped(target: harness.Process, steps: int, function: str) -> Profile:
    """One stack for each distinct instruction that runs under distinct callers.

    All steps may fall in the collector. So more are taken until some are in `function`.
    """
    command = [harness.workload("hotspot/single_step"), str(target.pid), "", str(steps)]
    folded = []

    def take_steps() -> int:
        folded.append(subprocess.check_output(command, text=True, timeout=harness.TIMEOUT))
        return Profile.parse(folded[-1]).containing(function).samples

    harness.wait_until(take_steps, f"{function} was stepped through")
    return Profile.parse("".join(folded))


def require_chains(name: str, profile: Profile, chains: Sequence[Sequence[str]]) -> None:
    known = {function for chain in chains for function in chain}

    def is_right(stack: Stack) -> bool:
        names = [frame for frame in stack.frames if frame in known]
        on_chain = any(names == chain[: len(names)] for chain in chains)
        return bool(names) and on_chain and is_rooted(stack)

    harness.figure(name, profile.judge(is_right)).require(right=1, samples=100)


@every_release
@pytest.mark.parametrize("tier", TIERS)
def test_javascript_is_right_at_every_instruction(release: str, tier: str) -> None:
    command = chains_command(node(release), "crossings", flags=tier_flags(release, tier))
    with harness.Process(command, ready="ready") as target:
        profile = stepped(target, 3000, "tiny")
    require_chains(f"Node {release}, {tier}, stepped", profile, CHAINS)


@every_release
@pytest.mark.parametrize("tier", ["liftoff", "turbofan"])
def test_webassembly_is_right_at_every_instruction(release: str, tier: str) -> None:
    script = harness.workload("v8/wasm.js")
    command: list[harness.Word] = [node(release), *WASM_TIERS[tier][0], script, "calls", "Infinity"]
    with harness.Process(command, ready="ready") as target:
        profile = stepped(target, 1500, "middle")
    require_chains(f"Node {release}, WebAssembly, {tier}, stepped", profile, WASM_CHAINS)
