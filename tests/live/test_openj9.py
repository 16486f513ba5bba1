"""OpenJ9, on the JDK that OPENJ9_HOME names. It runs HotSpot's workloads, and has their truth."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import harness
import hotspot_truth as truth
import pytest
from harness import Process, Profile, Score, Stack
from test_hotspot_launch import HZ, asleep, from_launch

HOME = Path(os.environ.get("OPENJ9_HOME", ""))
NO_CACHE = "-Xshareclasses:none"

pytestmark = pytest.mark.skipif(
    not os.environ.get("OPENJ9_HOME"), reason="OPENJ9_HOME does not name an OpenJ9 JDK"
)


def java(flags: list[str], *args: harness.Word, home: Path = HOME) -> list[harness.Word]:
    return truth.java(home, [NO_CACHE, *flags], *args)


def chain_is_right(stack: Stack) -> bool:
    """c_cInterpreter stands between native code and Java, as HotSpot's call stub does."""
    return truth.chain_is_right([f.replace("c_cInterpreter", "call_stub") for f in stack.frames])


def score_chain(profile: Profile) -> Score:
    return profile.thread(truth.WORKER).judge(chain_is_right)


def kinds(profile: Profile, name: str) -> set[str]:
    return {stack.kinds[stack.frames.index(name)] for stack in profile.containing(name)}


@pytest.fixture(scope="module")
def compiled_chain() -> Iterator[harness.Recording]:
    with Process(java([], "Chain", 3_000_000), ready="ready") as target:
        yield harness.record_pid(target.pid, samples=10_000)


def test_a_chain_through_jni_and_exceptions_is_right(compiled_chain: harness.Recording) -> None:
    score = harness.figure("OpenJ9 chain", score_chain(compiled_chain.profile))
    score.require(right=0.95, wrong=0.005, samples=1000)
    assert score.right.containing("native_leaf").samples


def test_compiled_frames_have_tiers_lines_and_inlined_methods(
    compiled_chain: harness.Recording,
) -> None:
    profile = compiled_chain.profile
    assert kinds(profile, "Chain.round") & {"j", "1", "i"}
    assert any("i" in kinds(profile, name) for name in truth.CALLERS)
    score = truth.score_jni_line(compiled_chain)
    assert score.right.samples and not score.wrong.samples, score.wrong


def test_hidden_frames_are_shown_only_on_request(compiled_chain: harness.Recording) -> None:
    assert "LambdaForm$MH" not in compiled_chain.report("--format", "folded")
    assert "LambdaForm$MH" in compiled_chain.report("--format", "folded", "--hidden")


def test_the_interpreter_s_running_method_is_found() -> None:
    with Process(java(["-Xint"], "Chain", 2000), ready="ready") as target:
        profile = harness.record_pid(target.pid, samples=truth.SAMPLES, hz=truth.HZ).profile
    score = harness.figure("OpenJ9 -Xint chain", score_chain(profile))
    score.require(right=0.99, wrong=0.0002, samples=1000)
    assert kinds(score.right, "Chain.tiny3") == {"0"}


def single_steps(flags: list[str], count: int) -> Score:
    with Process(java(flags, "Chain", 2000), ready="ready") as target:
        command = [harness.workload("hotspot/single_step"), str(target.pid), "the worker"]
        steps = subprocess.check_output([*command, str(count)], text=True)
    return Profile.parse(steps).judge(chain_is_right)


def test_no_instruction_of_the_interpreter_gives_a_wrong_stack() -> None:
    score = harness.figure("OpenJ9 -Xint single steps", single_steps(["-Xint"], 60_000))
    score.require(right=0.99, wrong=0, samples=2000)


def test_the_chain_is_right_from_launch() -> None:
    profile = from_launch(java([], "Chain", 1000), 8 * HZ)

    def is_right(stack: Stack) -> bool:
        """The VM calls a class loader from wherever it first needs a class or a native method."""
        loads = any(frame.startswith("java.lang.ClassLoader.") for frame in stack.frames)
        return "Chain.round" not in stack.frames or loads or chain_is_right(stack)

    score = harness.figure("OpenJ9 from launch, all threads", profile.judge(is_right))
    score.require(right=0.99, wrong=0.002)
    assert score.right.containing("native_leaf").samples


@pytest.mark.parametrize("flags", [["-Xjit:disableCodeCacheReclamation"], ["-Xint"]])
def test_java_frames_under_a_new_library_need_no_help_from_the_recorder(flags: list[str]) -> None:
    """Compiled code that is freed before the recorder wakes would leave its stacks marked."""
    with Process(java([*flags, "-Dleaf=20000"], "Later", 0), ready="waiting") as target:
        with harness.recording("-p", target.pid, *harness.LARGE_RING, hz=499) as recording:
            target.wait_until(lambda: recording.so_far().containing("Later.main").samples, "names")
            with asleep(recording):
                target.send()
                target.wait_for("ready")
                harness.wait_for_samples(target.pid, 700, hz=499)
    score = recording.profile.containing("native_leaf").judge(chain_is_right)
    harness.figure(f"OpenJ9 {' '.join(flags)} new library", score).require(right=0.95, wrong=0)


def test_each_instruction_between_interpreted_and_compiled_code_is_right_or_marked() -> None:
    some = "limit={Chain.[bdcitla]*|Chain$*},exclude={Chain.tiny2*}"
    flags = [f"-Xjit:count=20,optLevel=cold,disableAsyncCompilation,{some}"]
    score = harness.figure("OpenJ9 single steps", single_steps(flags, 30_000))
    score.require(right=0.95, wrong=0.005, samples=2000)


def test_code_from_a_shared_class_cache_is_right(tmp_path: Path) -> None:
    options = "count=20,disableAsyncCompilation,limit={Chain*}"
    flags = [
        f"-Xshareclasses:name=chain,cacheDir={tmp_path}",
        f"-Xaot:forceaot,{options}",
        f"-Xjit:{options},verbose,vlog={tmp_path}/jit.log",
    ]
    with Process(java(flags, "Chain", 2000), ready="ready"):
        pass
    with Process(java(flags, "Chain", 2000), ready="ready") as target:
        profile = harness.record_pid(target.pid, samples=5000).profile
    assert any("(AOT load) Chain." in path.read_text() for path in tmp_path.glob("jit.log*"))
    harness.figure("OpenJ9 AOT chain", score_chain(profile)).require(right=0.95, wrong=0.005)


def test_java_frames_follow_native_code_that_cannot_be_unwound() -> None:
    with Process(java(["-Xint"], "Chain", 2000, "bare"), ready="ready") as target:
        profile = harness.record_pid(target.pid).profile
    bare = profile.containing("Java_Chain_withoutRules")
    calls = ["Chain.run", "Chain.batch", "Chain.round", "Chain.withoutRules"]
    bare.require_share(lambda stack: stack.marked, above=0.99)
    bare.require_share(lambda stack: list(filter(truth.is_java, stack.frames)) == calls, above=0.9)


@pytest.mark.parametrize("flags", [[], ["-Xint"]], ids=["default", "interpreter"])
def test_a_virtual_thread_has_its_carrier_and_its_id(flags: list[str]) -> None:
    with Process(java(flags, "Virtual", 200, 40_000), ready="ready.*\n") as target:
        recording = harness.record_pid(target.pid, samples=5000)
    carriers = recording.profile.where(lambda stack: "-worker-" in stack.thread)
    score = carriers.judge(lambda stack: truth.virtual_is_right(stack.frames, 200))
    harness.figure(f"OpenJ9 {' '.join(flags)} virtual threads", score)
    score.require(right=0.95, wrong=0.005)
    assert score.right.containing("Virtual.spin").samples
    assert truth.virtual_ids(recording) == set(target.stdout.split()[1:])


def test_short_lived_classes_at_one_address_keep_their_names() -> None:
    with Process(java([], "Twins"), ready="unloaded 2") as target:
        with harness.recording("-p", target.pid, hz=3499) as recording:
            last = int(target.stdout.split("\n")[-2].split()[1])
            target.wait_for(f"^unloaded {last + 30}$")
    score = recording.profile.where(truth.runs_twin).judge(truth.twin_is_right)
    harness.figure("OpenJ9 look-alike classes", score).require(right=0.9, wrong=0.001)


def test_javac_has_complete_stacks(tmp_path: Path) -> None:
    sources = truth.write_sources(tmp_path, 1)
    profile = harness.record(
        [HOME / "bin/javac", f"-J{NO_CACHE}", "-d", tmp_path, *sources]
    ).profile
    harness.figure("OpenJ9 javac, complete", profile.judge(bool)).require(right=0.9, samples=1000)
    in_java = profile.where(lambda stack: "c_cInterpreter" in stack.frames or stack.marked)
    harness.figure("OpenJ9 javac's Java threads, complete", in_java.judge(bool)).require(right=0.9)
    in_java.require_share(lambda s: any("tools.javac" in f for f in s.frames), above=0.1)


def parked_threads(dump: str, header: str, frame: str) -> dict[str, list[tuple[str, str]]]:
    blocks = re.split(header, dump)[1:]
    return {
        name: [
            (re.sub(r"\$\$Lambda.*\.", "$$Lambda.", method.replace("/", ".")), line)
            for method, line in re.findall(frame, block, re.MULTILINE)
        ]
        for name, block in zip(blocks[::2], blocks[1::2], strict=True)
        if name.startswith("parked-")
    }


def test_stack_agrees_with_a_javacore_line_for_line(tmp_path: Path) -> None:
    core = tmp_path / "javacore.txt"
    flags = ["-Xdump:none", f"-Xdump:java:events=user,request=exclusive,file={core}"]
    with Process(java([*flags, "-XX:+ShowHiddenFrames"], "Parked"), ready="ready") as target:
        ours = harness.unspool("stack", "-p", target.pid, "--hidden").stdout
        os.kill(target.pid, signal.SIGQUIT)
        target.wait_until(lambda: "dump written" in target.stderr, "the javacore")
    theirs = core.read_text(errors="replace")
    expected = parked_threads(
        theirs, r'3XMTHREADINFO +"(.*?)"', r"TRACE +at (\S+?)\((?:\w+\.java(:\d+))?"
    )
    assert len(expected) == 5
    assert expected == parked_threads(
        ours, r'Thread \d+ "(.*?)"', r"^  (\S+)(?: \(.*?(:\d+|)\))?  \[java, "
    )


def test_trace_gives_the_java_stack_of_a_native_function() -> None:
    library = harness.workload("hotspot/libchain.so")
    script = f"uprobe:{library}:Java_Chain_bottom {{ @[ustack] = count(); @n++; "
    script += "if (@n > 600) { exit(); } }"
    with Process(java(["-Xint"], "Chain", 2000), ready="ready") as target:
        output = harness.unspool("trace", "-p", target.pid, "-f", "folded", "-e", script).stdout
    stacks = "\n".join(line for line in output.split("\n") if ";" in line)
    Profile.parse(stacks).judge(chain_is_right).require(right=0.99, wrong=0)


def test_doctor_names_the_vm() -> None:
    with Process(java([], "Parked"), ready="ready") as target:
        text = harness.unspool("doctor", "-p", target.pid, status=None).stdout
    assert re.search(r"OpenJ9 .*layouts from its DDR blob", text)


def copy_home(copy: Path) -> Path:
    """Without debug files. A JDK finds its files from where its programs really are."""

    def place(source: str, target: str) -> None:
        if source.endswith((".so", "/java")):
            shutil.copy(source, target)
        elif not source.endswith(".debuginfo"):
            Path(target).symlink_to(source)

    def folders_to_link(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name not in ("bin", "lib")] * (folder == str(HOME))

    shutil.copytree(HOME, copy, copy_function=place, ignore=folders_to_link)
    for path in HOME.iterdir():
        if not (copy / path.name).exists():
            (copy / path.name).symlink_to(path)
    return copy


def test_a_stripped_vm_is_unwound_as_well(tmp_path: Path) -> None:
    home = copy_home(tmp_path / "jdk")
    subprocess.run(["strip", *home.glob("lib/*/libj9*.so")], check=True)
    with Process(java([], "Chain", 1_000_000, home=home), ready="ready") as target:
        profile = harness.record_pid(target.pid, samples=5000).profile
    worker = profile.thread(truth.WORKER)
    score = worker.judge(lambda stack: truth.chain_is_right(stack.frames, native=False))
    harness.figure("OpenJ9 chain, stripped", score).require(right=0.95, wrong=0.005)


@pytest.mark.parametrize(("size", "cause"), [(None, "No such file"), (5000, "it is damaged")])
def test_without_its_blob_a_vm_has_its_perf_map_and_one_message(
    size: int | None, cause: str, tmp_path: Path
) -> None:
    home = copy_home(tmp_path / "jdk")
    for blob in home.glob("lib/*/j9ddr.dat"):
        start = blob.read_bytes()[:size]
        blob.unlink()
        if size:
            blob.write_bytes(start)
    command = java(["-Xjit:perfTool"], "Chain", 300_000, home=home)
    with Process(command, ready="ready") as target:
        recording = harness.record_pid(target.pid)
    Path(f"/tmp/perf-{target.pid}.map").unlink()
    assert recording.stderr.count("j9ddr.dat") == 1 and cause in recording.stderr
    assert any(
        re.match(r"(Chain|java)\S*\(.*\).*_[a-z]+$", frame)
        for stack in recording.profile
        for frame in stack.frames
    )
