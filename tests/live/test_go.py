"""Stripped Go programs, whose stacks cross from a goroutine to the thread's own stack and back."""

import os
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from chains import ANY, is_outside_main

WORK = ["runtime.goexit", "runtime.main", "main.main", "main.outer", "main.inner"]
SCHEDULER_ROOTS = {"runtime.mstart", "runtime.mcall", "runtime.morestack", "gogo"}
ROOTS = {"runtime.goexit", "runtime.clone", "clone3", *SCHEDULER_ROOTS}
INTO_C = ["main.foreign", "main._Cfunc_through_c", "runtime.cgocall", "runtime.asmcgocall"]

# For each mode: a frame that marks its samples, and the chain that leads there.
CHAINS: dict[str, tuple[str, harness.Chain]] = {
    "compute": ("main.compute", ["main.compute"]),
    "clock": ("time.now", ["main.clock", "time.Now", ..., "time.now"]),
    "system": (
        "runtime.Stack.func1",
        ["main.system", "runtime.Stack", "runtime.systemstack", "runtime.Stack.func1"],
    ),
    "foreign": ("spin_in_c", [*INTO_C, "through_c", "spin_in_c"]),
}


@pytest.fixture(scope="module")
def newer_go(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The workload as a PIE, from a Go on PATH that is not Debian's."""
    go = shutil.which("go")
    if not go or Path(go).resolve() == harness.program("go").resolve():
        pytest.skip("there is no other Go on PATH")
    program = tmp_path_factory.mktemp("go") / "go-chain"
    subprocess.run(
        [go, "build", "-buildvcs=false", "-buildmode=pie", "-ldflags=-w", "-o", program],
        cwd=harness.ROOT / "tests/workloads/object/go",
        env={**os.environ, "CGO_ENABLED": "1"},
        check=True,
    )
    return program


@pytest.fixture(params=["debian", pytest.param("newer", marks=pytest.mark.matrix)])
def program(request: pytest.FixtureRequest) -> Path:
    if request.param == "newer":
        return Path(request.getfixturevalue("newer_go"))
    return harness.workload("object/go-chain-stripped")


def profile_of(program: Path, mode: str) -> harness.Profile:
    # Calls into C leave only about a fifth of the samples there.
    samples = 4000 if mode == "foreign" else harness.SAMPLES
    with harness.Process([program, mode], ready="ready") as target:
        return harness.record_pid(target.pid, samples=samples).profile


@pytest.mark.parametrize("mode", CHAINS)
def test_the_chain_is_whole_across_stack_switches(program: Path, mode: str) -> None:
    marker, chain = CHAINS[mode]
    # A write barrier or an allocation on the system stack calls systemstack once more.
    nested = [*WORK, *chain, ANY, ..., "runtime.systemstack", ...]
    score = profile_of(program, mode).containing(marker).score([*WORK, *chain, ...], nested)
    harness.figure(f"Go, {mode}", score).require(right=0.99, wrong=0)


def test_growing_a_stack_is_charged_to_the_goroutine(program: Path) -> None:
    profile = profile_of(program, "churn")
    growth = profile.where(lambda s: {"runtime.copystack", "main.recurse"} <= set(s.frames))
    goroutine = ["runtime.goexit", "main.churn.func1", "main.recurse"]
    score = growth.judge(lambda stack: list(stack.frames[:3]) == goroutine)
    score.require(right=0.99, wrong=0)
    score = profile.judge(lambda s: s.frames[0] in ROOTS if s.frames else is_outside_main(s))
    harness.figure("Go, scheduler and collector", score).require(right=0.99, wrong=0)
