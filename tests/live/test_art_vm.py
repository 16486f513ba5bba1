"""A running ART. ART_HOME holds bin/dalvikvm and perhaps bin/dex2oat, and R8_JAR is the dexer."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import agents
import art_truth as truth
import harness
import pytest
from art_truth import chain_is_right, dalvikvm
from harness import Process, Profile, Stack

pytestmark = pytest.mark.skipif(
    not (os.environ.get("ART_HOME") and os.environ.get("R8_JAR")),
    reason="ART_HOME and R8_JAR do not name an ART and its dexer",
)

DEBUG_INFO = ["-Xcompiler-option", "--generate-mini-debug-info"]
SMALL_CODE_CACHE = ["-Xjitinitialsize:8K", "-Xjitmaxsize:8K", "-Xjitthreshold:200", "-verbose:jit"]
MODES = {
    "jit": [],
    "jit-with-debug-info": DEBUG_INFO,
    "nterp-and-mterp": ["-Xint"],
    # A class that has to check access as it runs is left to the switch interpreter.
    "switch": ["-Xint", "-Xverify:softfail"],
    "switch-and-jit": ["-Xverify:softfail"],
}


@pytest.fixture(scope="module")
def jar(tmp_path_factory: pytest.TempPathFactory) -> Path:
    sources = [harness.workload(f"art/{name}.java") for name in ("Chain", "Loop", "Twins")]
    sources.append(harness.workload("hotspot/Parked.java"))
    return truth.to_dex(sources, tmp_path_factory.mktemp("art") / "workloads.jar")


@pytest.fixture(scope="module")
def twins(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return truth.write_twins(tmp_path_factory.mktemp("twins"))


def record_chain(jar: Path, flags: list[str], samples: int = 10_000) -> harness.Recording:
    return harness.record_from_launch(dalvikvm(jar, flags, "Chain", 1), samples, hz=2999)


def require_chain(name: str, recording: harness.Recording) -> Profile:
    score = harness.figure(f"ART {name}", recording.profile.thread("worker").judge(chain_is_right))
    score.require(right=0.99, wrong=0.002, samples=5000)
    assert all(score.right.containing(name).samples for name in ("native_leaf", "Java_Chain_wide"))
    return score.right


def require_lines(recording: harness.Recording) -> None:
    places = {
        "run": "the loop",
        "descend": "the recursion",
        "round": "the call back into Java",
        "up": "the call into C",
    }
    wanted = {f"Chain.{m} (Chain.java:{truth.line_of(place)})" for m, place in places.items()}
    in_leaf = recording.folded("--lines").where(lambda stack: "native_leaf" in str(stack))
    score = in_leaf.judge(lambda stack: wanted <= set(stack.frames))
    assert score.right.samples and not score.wrong.samples, score.wrong


def kinds(profile: Profile, name: str) -> set[str]:
    return {stack.kinds[stack.frames.index(name)] for stack in profile.containing(name)}


@pytest.mark.parametrize("mode", MODES)
def test_a_deep_chain_through_jni_is_right_from_launch(mode: str, jar: Path) -> None:
    recording = record_chain(jar, MODES[mode])
    right = require_chain(mode, recording)
    assert ("j" in kinds(right, "Chain.round")) == ("jit" in mode)
    if "switch" not in mode:
        require_lines(recording)


def compile_ahead(jar: Path, folder: Path, *options: str) -> Path:
    if not (truth.HOME / "bin/dex2oat").exists():
        pytest.skip("ART_HOME has no bin/dex2oat")
    copy = Path(shutil.copy(jar, folder))
    odex = folder / "oat/x86_64" / f"{jar.stem}.odex"
    odex.parent.mkdir(parents=True)
    files = [f"--dex-file={copy}", f"--oat-file={odex}", "--instruction-set=x86_64"]
    subprocess.run([truth.HOME / "bin/dex2oat", *files, *options], check=True)
    return copy


@pytest.mark.parametrize("debug_info", [[], DEBUG_INFO[1:]], ids=["bare", "with-debug-info"])
def test_code_from_dex2oat_is_right(debug_info: list[str], jar: Path, tmp_path: Path) -> None:
    compiled = compile_ahead(jar, tmp_path, "--compiler-filter=speed", *debug_info)
    recording = record_chain(compiled, ["-Xusejit:false"])
    right = require_chain(f"AOT {' '.join(debug_info)}", recording)
    assert kinds(right, "Chain.run") == {"j"}
    assert any("i" in kinds(right, name) for name in truth.CALLERS)
    require_lines(recording)


def test_equal_methods_in_a_compact_dex_file_keep_their_names(
    jar: Path, twins: Path, tmp_path: Path
) -> None:
    options = "--compiler-filter=verify", "--compact-dex-level=fast", "--copy-dex-files=always"
    compact = compile_ahead(jar, tmp_path, *options)
    assert b"cdex001" in next(tmp_path.glob("oat/*/*.vdex")).read_bytes()
    with Process(dalvikvm(compact, ["-Xint"], "Twins", twins)) as target:
        target.wait_for("^unloaded 1$")
        profile = harness.record_pid(target.pid, samples=5000).profile
    assert all(profile.containing(f"Twins.via{number}").samples for number in range(4))
    profile.where(truth.runs_twin).judge(truth.twin_is_right).require(right=0.95, wrong=0)


@pytest.mark.parametrize("flags", [[], ["-Xverify:none"], ["-Xverify:softfail"]])
def test_a_method_that_is_replaced_on_the_stack_appears_once(flags: list[str], jar: Path) -> None:
    with Process(dalvikvm(jar, flags, "Loop"), ready="ready") as target:
        profile = harness.record_pid(target.pid).profile.containing("Loop.forever")

    def is_right(stack: Stack) -> bool:
        return [f for f in stack.frames if f.startswith("Loop.")] == ["Loop.main", "Loop.forever"]

    profile.judge(is_right).require(right=0.99, wrong=0)
    assert "j" in kinds(profile, "Loop.forever")


def test_the_interpreters_own_frames_are_shown_only_on_request(jar: Path) -> None:
    recording = record_chain(jar, ["-Xint"], 1000)
    for name in "art::ArtMethod::Invoke", "art::interpreter::", "artQuickGenericJni":
        assert name not in recording.report("--format", "folded")
        assert name in recording.report("--format", "folded", "--hidden")


@pytest.mark.parametrize("mode", ["jit", "jit-with-debug-info", "nterp-and-mterp"])
def test_classes_from_memory_at_one_address_keep_their_names(
    mode: str, jar: Path, twins: Path
) -> None:
    flags = [*MODES[mode], "-Xjitthreshold:200"]
    with Process(dalvikvm(jar, flags, "Twins", twins), ready="unloaded 1") as target:
        with harness.recording("-p", target.pid, hz=2999) as recording:
            last = int(target.stdout.split("\n")[-2].split()[1])
            target.wait_for(f"^unloaded {last + 40}$")
    score = recording.profile.where(truth.runs_twin).judge(truth.twin_is_right)
    harness.figure(f"ART {mode}, look-alike classes", score).require(right=0.95, wrong=0)
    assert all(score.right.containing(f"Twin{number}.spin").samples for number in range(4))


@pytest.mark.parametrize("mode", ["jit", "jit-with-debug-info"])
def test_names_stay_right_while_the_code_cache_is_collected(mode: str, jar: Path) -> None:
    flags = [*MODES[mode], *SMALL_CODE_CACHE]
    with Process(dalvikvm(jar, flags, "Chain", 1), ready="ready") as target:
        before = target.stderr.count("After code cache collection")
        recording = harness.record_pid(target.pid, samples=10_000)
        assert target.stderr.count("After code cache collection") > before + 10
    assert kinds(require_chain(f"{mode}, small code cache", recording), "Chain.descend") - {"0"}


@pytest.mark.parametrize("mode", ["jit", "nterp-and-mterp"])
def test_each_instruction_is_right_or_marked(mode: str, jar: Path) -> None:
    with Process(dalvikvm(jar, MODES[mode], "Chain", 300), ready="ready") as target:
        command = [harness.workload("hotspot/single_step"), str(target.pid), "worker", "30000"]
        steps = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    score = harness.figure(f"ART {mode}, single steps", Profile.parse(steps).judge(chain_is_right))
    score.require(right=0.99, wrong=0.002, samples=1000)


@pytest.fixture(scope="module")
def r8(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return truth.to_dex([truth.R8_JAR], tmp_path_factory.mktemp("r8") / "r8.jar")


@pytest.mark.parametrize("mode", ["jit", "small-code-cache", "ahead-of-time"])
def test_r8s_stacks_are_whole_and_agree_with_its_bytecode(
    mode: str, r8: Path, tmp_path: Path
) -> None:
    """Its input is a quarter of its own classes, which keeps the heap small."""
    part, output = tmp_path / "part.jar", tmp_path / "output.jar"
    with zipfile.ZipFile(truth.R8_JAR) as whole, zipfile.ZipFile(part, "w") as written:
        for name in [name for name in whole.namelist() if name.endswith(".class")][::4]:
            written.writestr(name, whole.read(name))
    if mode == "ahead-of-time":
        r8 = compile_ahead(r8, tmp_path, "--compiler-filter=speed")
    flags = ["-Xmx400m", *["-Xjitmaxsize:1M"] * (mode == "small-code-cache")]
    command = dalvikvm(r8, flags, "com.android.tools.r8.D8", "--no-desugaring", "--min-api", 30)
    recording = harness.record([*command, "--output", output, part], hz=999)
    assert "classes.dex" in zipfile.ZipFile(output).namelist()
    invoked = truth.invoked_names(r8)
    score = recording.folded("--lines").judge(lambda s: truth.calls_are_in_bytecode(s, invoked))
    harness.figure(f"ART {mode}, R8", score).require(right=0.98, wrong=0.002, samples=2000)
    score.right.require_share(lambda stack: "com.android.tools.r8" in str(stack), above=0.3)


def parked_threads(dump: str, header: str, frame: str) -> dict[str, list[tuple[str, str]]]:
    """By the start of each name, which is as much as ART gives to the kernel."""
    blocks = re.split(header, dump, flags=re.MULTILINE)[1:]
    return {
        name[:15]: re.findall(frame, block, re.MULTILINE)
        for name, block in zip(blocks[::2], blocks[1::2], strict=True)
        if name.startswith("parked-")
    }


@pytest.mark.parametrize("mode", ["jit", "nterp-and-mterp"])
def test_stack_agrees_with_the_vms_thread_dump_line_for_line(mode: str, jar: Path) -> None:
    with Process(dalvikvm(jar, MODES[mode], "Parked"), ready="ready") as target:
        ours = harness.unspool("stack", "-p", target.pid).stdout
        os.kill(target.pid, signal.SIGQUIT)
        target.wait_until(lambda: "----- end" in target.stderr, "the thread dump")
        theirs = re.sub(r"(?m)^dalvikvm.*?\] ", "", target.stderr)
    # The dump leaves out one more of a run of equal frames than it says.
    theirs = re.sub(
        r"(.*\n)  \.\.\. repeated (\d+) times\n", lambda m: m[1] * (2 + int(m[2])), theirs
    )
    expected = parked_threads(theirs, r'^"(.*?)" ', r"^  at (\S+?)\((?:\w+\.java(:\d+))?")
    assert len(expected) == 5
    assert expected == parked_threads(
        ours, r'^Thread \d+ "(.*?)"', r"^  (\S+)(?: \(.*?(:\d+|)\))?  \[java, "
    )


def test_trace_gives_the_java_stack_of_a_native_function(jar: Path) -> None:
    library = harness.workload("hotspot/libchain.so")
    script = f"uprobe:{library}:Java_Chain_bottom {{ @[ustack] = count(); @n++; "
    script += "if (@n > 2000) { exit(); } }"
    with Process(dalvikvm(jar, [], "Chain", 300), ready="ready") as target:
        output = harness.unspool("trace", "-p", target.pid, "-f", "folded", "-e", script).stdout
    stacks = "\n".join(line for line in output.split("\n") if ";" in line)
    Profile.parse(stacks).judge(chain_is_right).require(right=0.99, wrong=0)


def test_the_agent_is_right(jar: Path, tmp_path: Path) -> None:
    with (
        Process(dalvikvm(jar, [], "Chain", 300), ready="ready") as target,
        agents.running(tmp_path, "-F", harness.HZ, "-p", target.pid) as (agent, _),
    ):
        harness.wait_for_samples(target.pid, 5000, hz=harness.HZ)
        assert agent.stop() == 0
    in_worker = agents.stacks(tmp_path).where(lambda s: s.marked or "Chain.run" in s.frames)
    harness.figure("ART, agent", in_worker.judge(chain_is_right)).require(right=0.99, wrong=0.002)


def test_top_finds_the_recursion_under_nearly_every_sample(jar: Path) -> None:
    with Process(dalvikvm(jar, [], "Chain", 300), ready="ready") as target:
        only = "-l", f"tid={harness.thread_named(target.pid, 'worker')}"
        run = harness.unspool_until(
            lambda: harness.wait_for_samples(target.pid, 2500, hz=harness.HZ),
            *("top", "-F", harness.HZ, "-d", "1h", "-n", 1000, "-p", target.pid, *only),
        )
    total = re.search(r"^ *[\d.]+% +([\d.]+)%  java .* Chain\.descend", run.stdout, re.MULTILINE)
    assert total and float(total[1]) >= 98, run.stdout


def test_annotate_has_the_lines_of_calls_and_says_why_others_are_missing(jar: Path) -> None:
    source = harness.workload("art/Chain.java").parent
    path = record_chain(jar, [], 3000).path
    text = harness.unspool("annotate", path, "Chain.round", "--source", source).stdout
    assert re.search(r"%.* x \+= down\(x\);.*-> Chain\.down", text)
    assert "ART's compiled code knows its line only at calls" in text


def test_doctor_names_the_release(jar: Path) -> None:
    with Process(dalvikvm(jar, [], "Parked"), ready="ready") as target:
        assert "ART 11: " in harness.unspool("doctor", "-p", target.pid, status=None).stdout


@pytest.mark.parametrize("flags", [[], DEBUG_INFO], ids=["bare", "with-debug-info"])
def test_an_unknown_release_needs_its_descriptor_and_says_so(
    flags: list[str], jar: Path, tmp_path: Path
) -> None:
    """A copy of libart with another image version stands for it."""
    with Process(dalvikvm(jar, [], "Parked"), ready="ready") as target:
        maps = Path(f"/proc/{target.pid}/maps").read_text().split()
    library = Path(next(word for word in maps if "/libart.so" in word))
    symbols = subprocess.check_output(["nm", "-D", library], text=True)
    (address,) = re.findall(r"(\w+) R \w+kImageVersion", symbols)
    changed = bytearray(library.read_bytes())
    assert changed[(at := int(address, 16)) : at + 3] == b"085"
    changed[at : at + 3] = b"999"
    (tmp_path / library.name).write_bytes(changed)
    if library.name != "libart.so":
        (tmp_path / "libart.so").symlink_to(library.name)
    environment = {"LD_LIBRARY_PATH": str(tmp_path)}
    with Process(dalvikvm(jar, flags, "Chain", 300), env=environment, ready="ready") as target:
        recording = harness.record_pid(target.pid)
    worker = recording.profile.thread("worker")
    assert ("--generate-mini-debug-info" in recording.stderr) != bool(flags)
    # A descriptor tells neither what is inlined, nor which native method a stub stands for.
    score = worker.judge(
        lambda stack: (
            "Chain.run" in stack.frames
            and ("Java_Chain_down" not in stack.frames or "Chain.descend" in stack.frames)
        )
    )
    score.require(right=0.98 if flags else 0, wrong=0.002)
