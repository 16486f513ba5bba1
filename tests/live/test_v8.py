"""V8: the machine's Node.js in `make test`, and other releases in `make matrix`."""

import json
import re
import shutil
import struct
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import chains
import harness
import pytest
from harness import Profile, Stack
from weaving import rate_for, standard_error

RELEASES = ["18", "22", "24", "25", "26"]
every_release = pytest.mark.parametrize(
    "release", ["system", *(pytest.param(name, marks=pytest.mark.matrix) for name in RELEASES)]
)

# The flags that keep code in one tier, and the kinds of frame that then run `spin`.
TIERS = {
    "default": ([], "ji"),
    "interpreter": (["--no-opt", "--no-sparkplug", "--no-maglev"], "0"),
    "baseline": (["--sparkplug", "--always-sparkplug", "--no-opt", "--no-maglev"], "1"),
    "maglev": (["--maglev", "--no-turbofan"], "ji"),
}
CALLBACK = ["drive", "round", "parse", "native_outer", "native_inner", "callback", "spin"]
TSC = Path("/usr/share/nodejs/typescript/lib")


def node(release: str) -> Path:
    if release == "system":
        return harness.program("node").resolve()
    return harness.matrix(f"node-{release}") / "bin/node"


def chains_command(
    binary: Path, *mode: harness.Word, flags: Sequence[str] = ()
) -> list[harness.Word]:
    script, addon = harness.workload("v8/chains.js"), harness.workload("v8/addon.node")
    return [binary, "--expose-gc", *flags, script, addon, *mode]


def started(binary: Path, *mode: harness.Word, flags: Sequence[str] = ()) -> harness.Process:
    return harness.Process(chains_command(binary, *mode, flags=flags), ready="ready")


def recording_of(
    binary: Path, *mode: harness.Word, flags: Sequence[str] = (), samples: int = harness.SAMPLES
) -> harness.Recording:
    with started(binary, *mode, flags=flags) as target:
        return harness.record_pid(target.pid, samples=samples, thread=target.pid, hz=rate_for(mode))


def tier_flags(release: str, tier: str) -> list[str]:
    if tier == "maglev" and release in ("system", "18", "22"):
        pytest.skip("this Node.js is built without Maglev")
    is_18 = subprocess.check_output([node(release), "--version"]).startswith(b"v18.")
    return [flag for flag in TIERS[tier][0] if not (is_18 and flag == "--no-maglev")]


def main_thread(profile: Profile) -> Profile:
    """Without the compilers' and collectors' threads, which are whole and run no JavaScript."""
    return profile.where(lambda s: not harness.matches(s.frames[:3], [*chains.THREAD, ...]))


def javascript(stack: Stack, also: tuple[str, ...] = ()) -> list[str]:
    """The JavaScript frames, and those of these names. Native functions can be inlined too."""
    names, in_script = [], False
    for name, kind in zip(stack.frames, stack.kinds, strict=True):
        in_script = in_script if kind == "i" else bool(kind)
        if in_script or name in also:
            names.append(name)
    return names


def woven(stack: Stack) -> list[str]:
    """The JavaScript frames and the addon's, from the workload's `drive` on."""
    names = javascript(stack, also=("native_outer", "native_inner"))
    return names[names.index("drive") :] if "drive" in names else []


def is_rooted(stack: Stack) -> bool:
    return harness.matches(stack.frames[:4], [*chains.LIBC_START, ...])


def begins(*expected: Sequence[str]) -> Callable[[Stack], bool]:
    """Whether a stack runs from the native root along one of the chains, to any depth."""

    def is_right(stack: Stack) -> bool:
        names = woven(stack)
        on_chain = any(names == list(chain[: len(names)]) for chain in expected)
        return bool(names) and on_chain and is_rooted(stack)

    return is_right


def require(name: str, profile: Profile, is_right: Callable[[Stack], bool]) -> None:
    harness.figure(name, main_thread(profile).judge(is_right)).require(right=0.99, wrong=0.002)


def line_of(marker: str) -> int:
    lines = harness.workload("v8/chains.js").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// at {marker}"))


@every_release
@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.arm64_matrix
def test_a_chain_through_a_native_callback_has_its_order_and_lines(release: str, tier: str) -> None:
    recording = recording_of(node(release), "callback", flags=tier_flags(release, tier))
    profile = main_thread(recording.profile)
    require(f"Node {release}, {tier}, callback", profile, begins(CALLBACK))
    # Node 24's Maglev has no source positions, so a part of the inlined `spin` goes to its caller.
    least = 0.25 if release == "24" and tier in ("default", "maglev") else 0.8
    profile.require_share(lambda stack: woven(stack)[:6] == CALLBACK[:6], above=0.8)
    profile.require_share(lambda stack: woven(stack) == CALLBACK, above=least)
    spinning = profile.containing("spin")
    spinning.require_share(lambda s: s.kinds[s.frames.index("spin")] in TIERS[tier][1], above=0.9)

    def has_lines(stack: Stack) -> bool:
        return all(
            any(re.fullmatch(rf"{name} \(.*chains\.js:{line}\)", frame) for frame in stack.frames)
            for name, line in lines.items()
        )

    lines = {name: line_of(name) for name in CALLBACK if not name.startswith("native_")}
    located = main_thread(recording.folded("--lines"))
    located.require_share(has_lines, above=least)


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_javascript_is_unwound_on_this_kernel() -> None:
    with started(node("system"), "callback") as target:
        profile = harness.record_pid(target.pid, thread=target.pid).profile
    require("Node on this kernel", profile, begins(CALLBACK))


@every_release
@pytest.mark.parametrize("tier", [*TIERS, "calls"])
def test_frames_stay_in_place_in_prologues_epilogues_and_builtins(release: str, tier: str) -> None:
    flags = ["--no-turbo-inlining"] if tier == "calls" else tier_flags(release, tier)
    profile = recording_of(node(release), "transitions", flags=flags, samples=3000).profile
    require(f"Node {release}, {tier}, calls", profile, begins(["drive", "busy", "small", "tiny"]))
    assert profile.containing("tiny").samples


@every_release
def test_inlined_functions_are_shown(release: str) -> None:
    profile = recording_of(node(release), "transitions").profile.containing("small")
    profile.require_share(lambda s: s.kinds[s.frames.index("small")] == "i", above=0.1)


def test_a_builtin_without_a_frame_shows_the_builtin_that_called_it() -> None:
    """Array.prototype.sort leaves all its work on the elements to ArrayTimSort."""
    profile = recording_of(node("system"), "sort", samples=5000).profile
    in_elements = profile.where(lambda s: bool(re.match("Builtins_(Load|Store)_", s.frames[-1])))
    score = in_elements.judge(lambda stack: "Builtins_ArrayTimSort" in stack.frames)
    harness.figure("Node, frameless builtins", score).require(right=0.95)


@every_release
def test_a_thousand_frames_are_whole(release: str) -> None:
    profile = main_thread(recording_of(node(release), "deep", 1000).profile)
    chain = ["drive", "round", *["descend"] * 1000, "spin"]
    require(f"Node {release}, 1,000 deep", profile, begins(chain))
    profile.require_share(lambda stack: woven(stack) == chain, above=0.95)


@every_release
@pytest.mark.arm64_matrix
def test_callers_keep_their_names_while_they_are_deoptimised(release: str) -> None:
    profile = recording_of(node(release), "deoptimise", samples=3000).profile
    start = ["drive", "round", "settle", "settled"]
    chain = [*start, "native_outer", "native_inner", "unsettle", "spin"]
    is_right = begins(chain, [*start, "Parser.shape"], ["drive", "round", "Parser"])
    require(f"Node {release}, deoptimisation", profile, is_right)


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["system", *RELEASES])
def test_a_frame_that_the_deoptimiser_has_taken_off_the_stack_is_shown(release: str) -> None:
    flags = ["--allow-natives-syntax"]
    profile = recording_of(node(release), "failCheck", flags=flags, samples=40000).profile
    rebuilding = profile.where(lambda s: any("ComputeOutputFrames" in f for f in s.frames))
    score = rebuilding.judge(lambda s: is_rooted(s) and woven(s) == ["drive", "round", "victim"])
    harness.figure(f"Node {release}, in the deoptimiser", score).require(right=0.95, wrong=0)


@every_release
def test_code_that_is_moved_or_freed_never_gets_another_name(release: str) -> None:
    flags = ["--compact-on-every-full-gc", "--no-compilation-cache"]
    recording = recording_of(node(release), "churn", flags=flags, samples=4000)
    profile = recording.folded("--lines").where(lambda s: "generation" in ";".join(s.frames))

    def is_one_generation(stack: Stack) -> bool:
        text = ";".join(stack.frames)
        return len(set(re.findall(r"(?:outer|inner|generation)(\d+)", text))) == 1

    assert all(is_one_generation(stack) for stack in profile), profile
    assert profile.samples >= 100, recording.profile
    # How much is stale depends on how soon after a sample the recorder gets to run.
    harness.figure(f"Node {release}, churn", profile.judge(is_one_generation))


@every_release
def test_a_worker_is_unwound_to_its_threads_root(release: str) -> None:
    with started(node(release), "worker") as target:
        profile = harness.record_pid(target.pid).profile.containing("drive")

    def is_right(stack: Stack) -> bool:
        names = woven(stack)
        rooted = harness.matches(stack.frames[:3], [*chains.THREAD, ...])
        return rooted and names == CALLBACK[: len(names)]

    harness.figure(f"Node {release}, worker", profile.judge(is_right)).require(right=0.99, wrong=0)


def in_callback(profile: Profile) -> Profile:
    """Nearly all time is spent there, so a stack that has lost this frame must not go unseen."""
    main_thread(profile).require_share(lambda stack: "callback" in stack.frames, above=0.9)
    return profile.containing("callback")


@every_release
@pytest.mark.arm64_matrix
def test_the_code_of_another_jit_keeps_its_own_name(release: str) -> None:
    with started(node(release), "otherJit") as target:
        try:
            profile = harness.record_pid(target.pid, thread=target.pid).profile
        finally:
            Path(f"/tmp/perf-{target.pid}.map").unlink()
    chain = ["drive", "round", "other_jit", "native_outer", "native_inner", "callback"]

    def is_right(stack: Stack) -> bool:
        return is_rooted(stack) and [name for name in stack.frames if name in chain] == chain

    require(f"Node {release}, another JIT", in_callback(profile), is_right)


def test_stack_shows_javascript_with_its_lines() -> None:
    with started(node("system"), "deep", 20) as target:
        harness.wait_for_cpu(target.pid, 0.1)
        text = harness.unspool("stack", "-p", target.pid).stdout
    assert re.search(rf"drive .*chains\.js:{line_of('drive')}\b", text), text


def copy_of_node(folder: Path, **changes: int) -> Path:
    """The machine's Node.js under another name, with some of its integers changed."""
    binary = node("system")
    if binary.stat().st_size < 10 << 20:
        pytest.skip("this Node.js keeps V8 in a library")
    copy = Path(shutil.copy(binary, folder / "renamed"))
    headers = subprocess.check_output(["readelf", "-lW", binary], text=True)
    segments = [
        [int(word, 16) for word in line.split()[1:5]]
        for line in headers.splitlines()
        if line.split()[:1] == ["LOAD"]
    ]
    symbols = subprocess.check_output(["nm", "-Dp", binary], text=True)
    with copy.open("r+b") as file:
        for name, value in changes.items():
            address = int(re.findall(rf"(\w+) \w {name}\n", symbols)[0], 16)
            file.seek(next(address - a + at for at, a, _, n in segments if a <= address < a + n))
            file.write(struct.pack("<i", value))
    return copy


def test_a_renamed_and_stripped_binary_is_recognised(tmp_path: Path) -> None:
    binary = copy_of_node(tmp_path)
    subprocess.run(["strip", binary], check=True)
    require("Node, stripped", recording_of(binary, "callback").profile, begins(CALLBACK))


def test_a_moved_offset_marks_stacks_and_names_nothing(tmp_path: Path) -> None:
    binary = copy_of_node(tmp_path, v8dbg_class_JSFunction__shared__SharedFunctionInfo=40)
    recording = recording_of(binary, "callback", samples=300)
    assert recording.stderr.count("is not laid out as expected") == 1, recording.stderr
    assert all(stack.marked and not javascript(stack) for stack in main_thread(recording.profile))


def test_an_unknown_version_gives_native_frames_and_one_message() -> None:
    with harness.Process([harness.workload("v8/future")], ready="ready") as target:
        recording = harness.record_pid(target.pid, samples=500)
    assert recording.stderr.count("V8 99.1 is not supported") == 1, recording.stderr
    recording.profile.score(chains.MAIN).require(right=0.99)


def own_samples(path: Path) -> Counter[str]:
    """By function, from a file of `node --cpu-prof`."""
    profile = json.loads(path.read_text())
    frames = {entry["id"]: entry["callFrame"] for entry in profile["nodes"]}
    seen = (frames[sample] for sample in profile["samples"])
    return Counter(f["functionName"] for f in seen if f["url"].endswith("tsc.js"))


def disagreement(recording: harness.Recording, theirs: Counter[str]) -> float:
    """The most standard errors between the two profilers, over the ten hottest functions of each.

    Node's profiler gives some of the time in a function's builtins to that function's caller, so
    its share may lie anywhere between ours without that time and ours with the callees' added.
    """
    ours: Counter[str] = Counter()
    in_builtins: Counter[str] = Counter()
    in_callees_builtins: Counter[str] = Counter()
    for stack in recording.folded("--lines"):
        script = javascript(stack)
        collecting = any("Heap::CollectGarbage" in frame for frame in stack.frames)
        if len(script) < 2 or "tsc.js:" not in script[-1] or collecting:
            continue
        caller, name = (f.rsplit(" (", 1)[0].replace("<anonymous>", "") for f in script[-2:])
        ours[name] += stack.count
        if stack.frames[-1].startswith("Builtins_"):
            in_builtins[name] += stack.count
            in_callees_builtins[caller] += stack.count
    worst = 0.0
    for name in {name for counts in (ours, theirs) for name, _ in counts.most_common(10)}:
        share = theirs[name] / theirs.total()
        least = (ours[name] - in_builtins[name]) / ours.total()
        most = (ours[name] + in_callees_builtins[name]) / ours.total()
        error = standard_error(name, ours, theirs)
        worst = max(worst, (least - share) / error, (share - most) / error)
    return round(worst, 1)


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["system", *RELEASES])
def test_the_typescript_compiler_agrees_with_nodes_profiler(release: str, tmp_path: Path) -> None:
    if not TSC.exists():
        pytest.skip("node-typescript is not installed")
    own = tmp_path / "own.cpuprofile"
    profiler = ["--cpu-prof", f"--cpu-prof-dir={tmp_path}", f"--cpu-prof-name={own.name}"]
    check = ["--noEmit", "--strict", "--lib", "es2020,dom", TSC / "typescript.d.ts"]
    command = [node(release), *profiler, TSC / "tsc.js", *check]
    with harness.recording("--", *command, hz=999, until_exit=True) as recording:
        harness.wait_until(own.exists, "the compiler ended", timeout=600)
    whole = recording.profile.judge(lambda _: True)
    harness.figure(f"Node {release}, tsc, whole and named", whole).require(right=0.99)

    worst = disagreement(recording, own_samples(own))
    assert harness.figure(f"Node {release}, tsc, standard errors from --cpu-prof", worst) < 4
