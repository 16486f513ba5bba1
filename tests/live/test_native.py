"""Native stacks of every shape, from every kind of binary, against their known call chains."""

import re

import harness
import pytest
from chains import ANY, MAIN, MUSL_MAIN, SIGNAL_RETURN, SYSCALL_ENTRY

pytestmark = pytest.mark.arm64_matrix

FOR_EVER = 10**9
LEAF = ["inner", "spin"]
CHAIN = ["chain", "middle", *LEAF]
HANDLER = [SIGNAL_RETURN, "on_signal", *LEAF]
DEPTH_LIMIT = 2048
SAMPLES = 400 if harness.IN_GUEST else 500
# For the shapes whose figures are published.
MANY_SAMPLES = SAMPLES if harness.IN_GUEST else 5000


def profile_of(shape, *args, binary="shapes", samples=SAMPLES, hz=harness.FAST_HZ):
    """Attach once the workload is inside its shape, so that every sample has a known chain."""
    command = [harness.workload(f"native/{binary}"), shape, FOR_EVER, *args]
    with harness.Process(command, ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.04)
        return harness.record_pid(target.pid, samples=samples, hz=hz).profile


def signed(value):
    return pytest.param(value, marks=harness.only_on("arm64", "it signs return addresses"))


def recursion(depth):
    return [("ping", "pong")[level % 2] for level in range(depth)] + ["spin"]


@pytest.mark.vm
def test_900_frames_reach_the_root():
    # An emulated walk this deep takes milliseconds.
    hz = 49 if harness.IN_GUEST else harness.FAST_HZ
    profile = profile_of("deep", 900, samples=MANY_SAMPLES, hz=hz)
    score = profile.score([*MAIN, "deep", *recursion(900)])
    harness.figure("native, 900 frames", score).require(right=0.999, wrong=0)


@pytest.mark.vm
def test_a_stack_goes_on_through_a_signal_handler():
    profile = profile_of("signalled", samples=MANY_SAMPLES)
    score = profile.score([*MAIN, "signalled", "interrupted", *HANDLER])
    harness.figure("native, through a signal handler", score).require(right=0.999, wrong=0)


@pytest.mark.parametrize(
    ("shape", "chain"),
    [
        ("big_buffer", LEAF),
        ("other_stack", ["interrupted", *HANDLER]),
        ("fault", ["traps_at_once", *HANDLER]),
        ("last_call", ["never_returns", *LEAF]),
    ],
)
def test_an_awkward_frame_is_crossed(shape, chain):
    profile_of(shape).score([*MAIN, shape, *chain]).require(right=1)


@pytest.mark.parametrize(
    "binary", ["shapes", "shapes-clang", signed("shapes-signed"), signed("shapes-signed-bare")]
)
@pytest.mark.parametrize(
    ("shape", "callee"),
    [
        ("variable_frames", "with_alloca"),
        ("realigned", "with_alignment"),
        ("realigned_variable", "with_both"),
    ],
)
def test_alloca_and_realignment_are_right_at_every_instruction(binary, shape, callee):
    profile = profile_of(shape, binary=binary, samples=1000)
    profile.score([*MAIN, shape, callee, "tiny"], prefixes=True).require(right=1)
    profile.require_share(lambda stack: stack.frames[-1] == callee, above=0.05, usual=0.7)


@harness.only_on("arm64", "only it ignores the top byte of an address")
def test_a_tagged_stack_pointer_changes_no_stack():
    chain = [*MAIN, "tagged", "variable_frames", "with_alloca", "tiny"]
    profile = profile_of("tagged")
    profile.score(chain, prefixes=True).require(right=1)
    assert profile.containing("with_alloca").samples


def test_1000_frames_are_whole():
    profile_of("deep", 1000).score([*MAIN, "deep", *recursion(1000)]).require(right=1)


def test_past_the_depth_limit_the_innermost_frames_stay_under_a_marker():
    profile = profile_of("deep", 3000)
    assert profile.samples >= 100
    for stack in profile:
        assert stack.truncated == "depth limit"
        assert DEPTH_LIMIT - len(stack.kernel) <= len(stack.frames) <= DEPTH_LIMIT
        assert list(stack.frames) == recursion(3000)[-len(stack.frames) :]


@pytest.mark.parametrize("binary", ["shapes", "shapes-fixed"])
def test_a_sample_in_the_plt_has_its_caller(binary):
    stub = re.compile(rf"labs@plt|{binary}\+0x[0-9a-f]+")
    profile = profile_of("plt", binary=binary, samples=1000)
    in_libc = [*MAIN, "plt", re.compile("labs|imaxabs")]
    profile.score([*MAIN, "plt", stub], in_libc, prefixes=True).require(right=1)
    profile_of("plt_loop", binary=binary).score([*MAIN, "plt_loop", stub]).require(right=1)


def test_a_sample_in_the_vdso_has_its_callers():
    caller = [*MAIN, "vdso", re.compile("_*clock_gettime.*")]
    profile = profile_of("vdso")
    profile.score([*caller, ...], [*MAIN, "vdso", ANY], prefixes=True).require(right=1)
    profile.require_share(lambda stack: len(stack.frames) > len(caller), above=0.3)


@pytest.mark.vm
def test_kernel_frames_stand_on_top_of_the_user_stack():
    profile = profile_of("in_kernel")
    profile.score([*MAIN, "in_kernel", ANY, ...], prefixes=True).require(right=1)

    def reads(stack):
        through_the_kernel = [SYSCALL_ENTRY, ..., "vfs_read", ...]
        return "read" in stack.frames[-1] and harness.matches(stack.kernel, through_the_kernel)

    profile.require_share(reads, above=0.8)


def test_a_sample_in_vfork_reaches_main():
    in_vfork = profile_of("vforks", samples=1000).where(
        lambda stack: re.fullmatch(r"(__libc_|_*)vfork", stack.frames[-1] if stack.frames else "")
    )
    in_vfork.score([*MAIN, "vforks", "vfork_once", ANY]).require(right=1, samples=50)


@pytest.mark.parametrize(
    "variant",
    [
        "static",
        "fixed",
        "clang",
        "debug-frame",
        "pointers",
        "bare",
        *map(signed, ["signed", "signed-bare", "key-b"]),
    ],
)
def test_every_way_to_build_gives_the_same_stack(variant):
    profile_of("chain", binary=f"shapes-{variant}").score([*MAIN, *CHAIN]).require(right=1)


@pytest.mark.parametrize("variant", ["musl", "musl-static"])
def test_musl_stacks_reach_the_root(variant):
    profile = profile_of("chain", binary=f"shapes-{variant}")
    profile.score([*MUSL_MAIN, *CHAIN]).require(right=1)


def test_a_stripped_binary_has_the_same_frames_as_offsets():
    own = re.compile(r"shapes-stripped\+0x[0-9a-f]+")
    profile = profile_of("chain", binary="shapes-stripped")
    profile.score([own, *MAIN[1:-1], *[own] * (1 + len(CHAIN))]).require(right=1)


def test_a_stripped_go_binary_has_whole_named_stacks():
    chain = [
        "runtime.goexit",
        "runtime.main",
        "main.main",
        "main.outer",
        "main.middle",
        "main.spin",
    ]
    # Without this, Go interrupts the loop with a signal every 10 ms.
    env = {"GODEBUG": "asyncpreemptoff=1"}
    with harness.Process([harness.workload("native/chain-go")], ready="ready", env=env) as target:
        profile = harness.record_pid(target.pid, samples=1000).profile
    profile.require_share(lambda stack: "main.spin" in stack.frames, above=0.9)
    profile.containing("main.spin").score(chain).require(right=1)
