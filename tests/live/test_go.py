"""Stripped Go programs, whose stacks cross from a goroutine to the thread's own stack and back."""

import re
from pathlib import Path

import harness
import pytest
from chains import ANY, is_outside_main
from go_builds import PREBUILT, build, go_of

pytestmark = pytest.mark.arm64_matrix

RELEASES = ["debian", *(pytest.param(f"go-1.{n}", marks=pytest.mark.matrix) for n in (22, 26, 27))]
WORK = ["runtime.goexit", "runtime.main", "main.main", "main.outer", "main.inner"]
SCHEDULER_ROOTS = {"runtime.mstart", "runtime.mcall", "runtime.morestack", "gogo"}
ENTRIES = {"_start", f"_rt0_{harness.DEBIAN_ARCH}_linux", f"_rt0_{harness.DEBIAN_ARCH}"}
THREAD_ROOTS = {"runtime.rt0_go", "runtime.clone", "clone3", "thread_start", *ENTRIES}
ROOTS = {"runtime.goexit", *THREAD_ROOTS, *SCHEDULER_ROOTS}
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


@pytest.fixture(scope="module", params=[*RELEASES, *PREBUILT])
def program(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    if request.param == "debian":
        return harness.workload("object/go-chain-stripped")
    if request.param == "newest":
        return harness.workload("object/go-chain-newest")
    path = tmp_path_factory.mktemp("go") / "go-chain"
    return build(go_of(request.param), "go", path, "-buildmode=pie", "-ldflags=-w")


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


def test_a_callback_from_c_is_whole_after_its_goroutines_stack_has_moved(program: Path) -> None:
    moved = profile_of(program, "moving").containing("main.afterMoving")
    chain = ["runtime.goexit", ..., "main._Cfunc_through_c", *INTO_C[2:], "through_c", ...]
    moved.score([*chain, "crosscall2", ..., "main.afterMoving", ...]).require(right=0.99, wrong=0)


@pytest.mark.matrix
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_stripped_pie_has_names_lines_and_inlined_calls(release, linker, tmp_path) -> None:
    harness.program(f"ld.{linker}")
    flags = f"-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld={linker}"
    path = build(go_of(release), "go", tmp_path / "go-chain", "-buildmode=pie", flags)
    with harness.Process([path, "compute"], ready="ready") as target:
        recording = harness.record_pid(target.pid, samples=600)
    assert "warning" not in recording.stderr
    computing = recording.profile.containing("main.compute")
    computing.score([*WORK, "main.compute", "main.inlinedLoop", ...]).require(
        right=0.99, wrong=0.01
    )
    assert re.search(r"main\.inlinedLoop \(\S*chain\.go:1[89]\)", str(recording.folded("--lines")))


@pytest.mark.matrix
@pytest.mark.parametrize("release", RELEASES)
def test_a_server_is_whole_from_its_launch(release, tmp_path) -> None:
    server = build(go_of(release), "go_server", tmp_path / "server", "-ldflags=-s -w")
    profile = harness.record([server, 600]).profile
    score = profile.judge(lambda s: s.frames[0] in ROOTS if s.frames else True)
    harness.figure(f"Go {release}, a server", score).require(right=0.995, wrong=0.002)
    sorting = profile.containing("main.compare").where(lambda s: s.frames[0] != "clone3")
    chain = ["runtime.goexit", ..., "main.serve", ..., "runtime.asmcgocall", ..., "crosscall2", ...]
    sorting.score(chain).require(right=0.96, wrong=0)


@pytest.mark.matrix
def test_gofmt_is_whole_from_its_launch() -> None:
    gofmt = harness.workload("object/gofmt") if harness.CROSS else harness.program("gofmt")
    folders = [harness.ROOT / "tests/workloads/object"] * (40 if harness.IN_GUEST else 1500)
    profile = harness.record([gofmt, "-l", *folders]).profile
    score = profile.judge(lambda s: s.frames[0] in ROOTS if s.frames else True)
    harness.figure("Go, gofmt", score).require(right=0.995, wrong=0.002)
    printing = profile.containing("go/printer.(*printer).printNode")
    printing.score(["runtime.goexit", ..., "main.processFile", ...]).require(right=0.99, wrong=0)


@pytest.mark.arm64
@harness.only_on("arm64", "it is the short form of the tests above, for an emulated guest")
def test_a_stripped_program_is_whole_from_the_vdso() -> None:
    marker, chain = CHAINS["clock"]
    profile = profile_of(harness.workload("object/go-chain-stripped"), "clock").containing(marker)
    profile.score([*WORK, *chain, ...]).require(right=0.995, wrong=0)
    assert profile.containing("runtime.nanotime1").samples
