"""Wrong CFI, exceptions, long jumps, signal returns and fibers, stepped and sampled."""

import re
import subprocess
from collections import Counter

import harness
import pytest
from chains import ANY, MAIN, MUSL_MAIN, SIGNAL_RETURN
from stacks import Profile, matches

pytestmark = pytest.mark.arm64_matrix

ONLY_X86 = harness.only_on("x86_64", "arm64's code has no such frames")
ONLY_ARM = harness.only_on("arm64", "x86-64's code has no such frames")
SIGNED = pytest.param("-signed", marks=ONLY_ARM)
CONTEXT_START = re.compile("__start_?context")
SWAP = re.compile("swap_by_.*")
IN_LIBC = re.compile(r"(?!\[|main|framed|resume|yield|swap_by|\w+_entry).*")


def every_instruction(binary, *args, steps=800):
    """One stack for each distinct instruction that runs under distinct callers."""
    with harness.Process([harness.workload(f"native/{binary}"), *args], ready="ready") as target:
        command = [harness.workload("hotspot/single_step"), str(target.pid), "", str(steps)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=harness.TIMEOUT)
    assert result.returncode == 0, result.stderr
    return Profile.parse(result.stdout)


def sampled(binary, *args, samples=1000):
    with harness.Process([harness.workload(f"native/{binary}"), *args], ready="ready") as target:
        return harness.record_pid(target.pid, samples=samples).profile


def score(profile, *chains):
    """`litter` recurses, below any `framed`."""

    def is_right(stack):
        frames = list(stack.frames)
        while frames[-1] == "litter" and frames[-2] in ("litter", "framed"):
            frames.pop()
        return any(matches(frames, chain, prefixes=True) for chain in chains)

    return profile.judge(is_right)


def require_right_but_for_unscrambling(result):
    """On arm64, glibc's longjmp overwrites its caller's registers before it has unscrambled the
    address and the stack pointer that it goes to. Those 13 instructions are marked. So is the
    short subroutine that glibc 2.41's setcontext calls."""
    if harness.ARCH == "x86_64":
        result.require(right=1)
        return
    result.require(right=0.9, wrong=0)
    marked = {stack.frames[-1] for stack in result.marked}
    assert marked <= {"__longjmp", "____longjmp_chk", "__libc_arm_za_disable"}
    assert len(list(result.marked)) <= 2 * 13


def slow(value):
    return pytest.param(value, marks=pytest.mark.matrix)


def root_of(binary):
    return MUSL_MAIN if "musl" in binary else MAIN


@pytest.mark.parametrize(
    ("function", "callee"),
    [
        ("no_directives", "leaf"),
        ("missed_push", "leaf"),
        ("wrong_size", "leaf"),
        ("silent_epilogue", "leaf"),
        ("unsaved_frame_pointer", "leaf"),
        ("silent_realignment", "leaf"),
        ("inline_push", "leaf"),
        ("inner_subroutine", "inner_subroutine"),
        ("scratch_link", "subroutine"),
        ("in_passes", "subroutine"),
        pytest.param("indexed", None, marks=ONLY_X86),
        pytest.param("large_frame", "leaf", marks=ONLY_ARM),
    ],
)
def test_assembly_is_right_at_every_instruction(function, callee):
    is_suspect = function not in ("unsaved_frame_pointer", "inline_push", "inner_subroutine")
    profile = every_instruction("detours-large" if is_suspect else "detours", function)
    chain = [*MAIN, "framed", function, *filter(None, [callee])]
    score(profile, chain).require(right=1, samples=50)
    assert any(matches(stack.frames, chain) for stack in profile)


def test_wrong_cfi_that_no_rule_can_replace_is_marked():
    result = score(every_instruction("detours", "growing"), [*MAIN, "framed", "growing"])
    result.require(right=0, wrong=0, samples=50)
    assert {stack.frames for stack in result.marked} == {("growing",)}


@pytest.mark.vm
@pytest.mark.parametrize("function", [pytest.param("indexed", marks=ONLY_X86), "scratch_link"])
def test_the_kernel_follows_unusual_rules(function):
    profile = sampled("detours", function)
    score(profile, [*MAIN, "framed", function, "subroutine"]).require(right=1)
    assert profile.containing(function).samples


@ONLY_ARM
def test_code_without_rules_keeps_every_caller_at_every_instruction():
    chain = [*MAIN, "framed", "without_rules", "call_copy"]
    stacks = [stack.frames for stack in every_instruction("detours", "without_rules")]
    assert all(matches(frames, [*MAIN, ...]) for frames in stacks)
    below = Counter(frames[len(chain) :] for frames in stacks if matches(frames, [*chain, ...]))
    depths = Counter()
    for frames, count in below.items():
        depths[len(frames), "leaf" in frames] += count
    # The instructions of call_copy, of the copied function, and of its own leaf.
    assert [depths[depth, False] for depth in range(3)] == [5, 8, 7]
    assert depths[2, True] and len(depths) == 4
    assert not any("leaf" in frames and "call_copy" not in frames for frames in stacks)


def test_a_call_on_another_stack_keeps_its_callers():
    chain = [*MAIN, "framed", "other_stacks", "call_on_stack", "on_lower_stack", "call_on_stack"]
    profile = every_instruction("detours", "other_stacks")
    score(profile, [*chain, "leaf"]).require(right=1, samples=50)
    assert profile.containing("leaf").samples


@pytest.mark.parametrize("variant", ["", "-static", "-musl", "-fortified", SIGNED])
def test_longjmp_is_right_at_every_instruction(variant):
    caller = [*root_of(variant), "framed", "long_jump"]
    in_setjmp = re.compile(r".*(setjmp|sigjmp_save).*")
    profile = every_instruction(f"detours{variant}", "long_jump")
    result = score(
        profile,
        [*caller, in_setjmp, re.compile("__libc_arm_za_disable")],
        [*caller, "framed", "jumper", *[IN_LIBC] * 3],
    )
    require_right_but_for_unscrambling(result)
    assert profile.containing("jumper").samples


def signal_chain(variant):
    back = ANY if "musl" in variant else SIGNAL_RETURN
    return [*root_of(variant), "framed", "signals", "kill", back, "on_signal", "kill", back]


@pytest.mark.parametrize("variant", ["", slow("-static"), "-musl", SIGNED])
def test_samples_in_the_return_from_nested_signals_are_whole(variant):
    chain = signal_chain(variant)
    helper = re.compile(r"getpid|(getpid|kill)@plt")
    profile = sampled(f"detours{variant}", "signals", samples=2500)
    chains = [*chain, "on_inner_signal"], [*chain[:-2], helper], [*chain[:-5], helper]
    # The kernel changes the registers one by one, so a few samples see a mixture.
    score(profile, *chains).require(right=0.995, wrong=0.002)
    returning = profile.where(lambda stack: any("rt_sigreturn" in name for name in stack.kernel))
    assert returning.samples > 50


def fiber_chains(root, *callees):
    return (
        [*root, "framed", "yield", SWAP, *callees],
        [*MAIN, "framed", "resume", SWAP, *callees],
    )


FIBERS = {
    "zero": fiber_chains(["endless_entry"]),
    "rubbish": fiber_chains(["returning_entry"]),
    "data": fiber_chains(["endless_entry"]),
    "function": fiber_chains(["returning_entry"]),
    "bare_start": fiber_chains(["bare_start", "endless_entry"]),
    "described_start": fiber_chains(["described_start", "endless_entry"]),
    "linked_start": fiber_chains(["linked_start", "endless_entry"]),
    "inlined": fiber_chains(["endless_entry"], "leaf"),
    "swapcontext": fiber_chains([CONTEXT_START, "returning_entry"], IN_LIBC),
    "siglongjmp": fiber_chains([CONTEXT_START, "returning_entry"], IN_LIBC, IN_LIBC),
}


@pytest.mark.parametrize(
    ("binary", "kind"),
    [
        *(("detours", kind) for kind in FIBERS),
        *(("detours-static", kind) for kind in ("rubbish", "swapcontext")),
        *(("detours-large", kind) for kind in ("zero", "function", "described_start", "inlined")),
    ],
)
def test_a_fiber_ends_at_its_entry_at_every_instruction(binary, kind):
    profile = every_instruction(binary, kind, steps=1200)
    require_right_but_for_unscrambling(score(profile, *FIBERS[kind]))
    assert profile.containing("yield").samples and profile.containing("resume").samples


@pytest.mark.parametrize(
    "kind", ["zero", slow("rubbish"), pytest.param("function", marks=pytest.mark.vm)]
)
def test_the_kernel_ends_a_fiber_at_its_entry(kind):
    profile = sampled("detours", kind)
    # A first sample has a copy of one stack only, and so cannot follow a switch.
    score(profile, *FIBERS[kind]).require(right=0.95, wrong=0)
    assert profile.containing("yield").samples


def score_throws(profile):
    # __cxa_end_catch leaves by tail calls.
    ending = re.compile(r"__cxa_(begin|end)_catch.*|_Unwind_Delete.*|.*free.*|.*cleanup|libstdc.*")
    cleaner = [*MAIN, "catcher", "passer", "cleaner"]
    chains = (
        [*cleaner, "thrower", re.compile("__cxa_throw(@plt)?"), ...],
        [*cleaner, "thrower", re.compile("__cxa_allocate_exception.*"), ...],
        [*cleaner, re.compile("_Unwind_Resume(@plt)?"), ...],
        [*cleaner, "Guard::~Guard"],
        [*MAIN, "catcher", ending, ...],
    )
    return profile.score(*chains, prefixes=True)


@pytest.mark.parametrize("variant", [slow(""), "-static", slow("-pointers"), SIGNED])
def test_an_exception_is_right_at_every_instruction(variant):
    profile = every_instruction(f"throws{variant}", steps=40_000)
    score_throws(profile).require(right=1, samples=2000)
    assert profile.containing("_Unwind_Resume").samples and profile.containing("thrower").samples


@pytest.mark.parametrize("variant", [pytest.param("", marks=pytest.mark.vm), slow("-llvm")])
def test_sampled_exceptions_are_right(variant):
    result = score_throws(sampled(f"throws{variant}", samples=2500))
    harness.figure(f"native, throws{variant}", result).require(right=0.995, wrong=0)
