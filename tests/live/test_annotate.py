"""`unspool annotate`, and HotSpot's compilation logs."""

import os
import re
import signal
import subprocess
from pathlib import Path

import harness
import pytest

SOURCES = harness.ROOT / "tests/workloads"
LOGGING = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=jit.log"]
STEERING = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Loop::apart"]
PRINTING = ["-XX:CompileCommand=print,Loop::hot"]
ROW = re.compile(r"^ *([\d.]+)% +(?:[\d.]+% +)?([0-9a-f]+)  (.*)$", re.MULTILINE)


def loop(rounds, *flags, java=None):
    classes = harness.workload("core/Loop.class").parent
    return [java or harness.program("java"), *flags, *STEERING, "-cp", classes, "Loop", rounds]


def annotate(recording, function, *options, **run):
    return harness.unspool("annotate", recording.path, function, *options, **run).stdout


def parts(text):
    """The rows with samples, by line and by instruction: share, line or address, and text."""
    lines, _, code = text.partition("\nCode of ")
    return [[(float(a), b, c) for a, b, c in ROW.findall(part)] for part in (lines, code)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("loop")


@pytest.fixture(scope="module")
def java(folder):
    flags = [*LOGGING, *PRINTING, "-XX:+DebugNonSafepoints"]
    return harness.record(loop(1500, *flags), hz=999, cwd=folder)


def test_a_hot_java_loop_has_its_samples_with_default_flags():
    text = annotate(harness.record(loop(1500), hz=999), "Loop.hot", "-s", SOURCES / "core")
    lines, code = parts(text)
    share = sum(share for share, _, source in lines if "// the loop" in source)
    assert harness.figure("percent on the loop's lines", share) >= 90
    assert sum(share for share, _, _ in code) >= 85
    assert re.search(r" (i?mul|madd) ", text)
    assert re.search(r"lines are approximate.*\n.*\n.*DebugNonSafepoints", text)


def test_inlined_code_is_shown_at_its_call_and_under_its_own_name(java):
    assert re.search(
        r"; Loop\.square \(Loop\.java:6\) in Loop\.hot \(Loop\.java:19\)", annotate(java, "hot")
    )
    text = annotate(java, "square", "--source", SOURCES / "core")
    assert [source.strip() for _, _, source in parts(text)[0]] == ["return x * x % 1000003;"]
    assert "Code of Loop.hot (optimized)" in text
    assert "approximate" not in text


@pytest.mark.arm64_matrix
def test_the_log_tells_of_tiers_frames_traps_and_calls_that_stayed(java, folder):
    text = annotate(java, "Loop.hot", "--jit-log", folder / "jit.log")
    assert re.search(r"Code of Loop\.hot \(compilation \d+, c2, level 4, \d+-byte frame\)", text)
    assert re.search(r"c1, level 3, \d+-byte frame, discarded", text)
    assert "deoptimised 1 time: unstable_if in Loop.hot at bytecode 7" in text
    assert "Loop.apart into Loop.hot at bytecode 2: disallowed by CompileCommand" in text
    assert "not inlined: Loop.square" not in text


@pytest.mark.arm64_matrix
def test_native_instructions_are_those_of_objdump():
    program = harness.workload("native/shapes")
    text = annotate(harness.record([program, "chain", 200]), "spin", cwd=harness.ROOT)
    lines, code = parts(text)
    assert sum(share for share, _, source in lines if "REPEAT_FOR(" in source) > 99
    syntax = ["-Mintel"] if harness.ARCH == "x86_64" else []
    listing = subprocess.check_output(
        ["objdump", "-d", *syntax, "--no-show-raw-insn", program], text=True
    )
    truth = dict(re.findall(r"^ +([0-9a-f]+):\t([\w.]+)", listing, re.MULTILINE))
    assert sum(share for share, _, _ in code) > 99
    assert all(truth[address] == words.split()[0] for _, address, words in code)


def test_jitdump_code_is_annotated_after_its_process_is_gone(tmp_path):
    recording = harness.record([harness.workload("jit/toy"), "jitdump", tmp_path / "dump", 1])
    (tmp_path / "dump").unlink()
    code = parts(annotate(recording, "code 0"))[1]
    in_loop = {"x86_64": ("dec", "jne"), "arm64": ("subs", "b.ne")}[harness.ARCH]
    assert sum(share for share, _, words in code if words.split()[0] in in_loop) > 95


def test_an_unknown_function_gets_the_nearest_names(java):
    result = harness.unspool("annotate", java.path, "Loop.hto", status=1)
    assert re.fullmatch(
        r"unspool: no sample is in 'Loop.hto'; .* are Loop\.hot, .*\n", result.stderr
    )


def test_source_text_stays_text(java, tmp_path):
    original = (SOURCES / "core/Loop.java").read_bytes()
    (tmp_path / "Loop.java").write_bytes(
        b"\xef\xbb\xbf" + original.replace(b"\n", b"\033[2J\xff\r\n")
    )
    text = annotate(java, "Loop.hot", "--no-code", "-s", tmp_path)
    assert "// the loop?[2J?" in text
    assert not re.search("[\033\r]", text)


def listed(path, *options):
    """Each compilation of Loop.hot by its id: start, size and what follows the id."""
    text = harness.unspool("inspect", *options, path).stdout
    rows = re.findall(r"(\w+) +(\w+)  hotspot +\w+ +Loop\.hot \(compilation (\d+), (.*)\)", text)
    return {int(id): (int(start, 16), int(size, 16), rest) for start, size, id, rest in rows}


@pytest.mark.parametrize(
    "jdk", [None, *(pytest.param(n, marks=pytest.mark.matrix) for n in (8, 11, 21, 25))]
)
def test_inspect_agrees_with_what_the_jvm_prints(jdk, tmp_path):
    java = jdk and harness.matrix(f"jdk-{jdk}") / "bin/java"
    classes = ["-cp", tmp_path, "Loop", 1]
    javac = [harness.program("javac"), "--release", 8, "-d", tmp_path, SOURCES / "core/Loop.java"]
    subprocess.run(map(str, javac), check=True)
    command = [*loop(1, *LOGGING, *PRINTING, "-XX:+PrintCompilation", java=java)[:-4], *classes]
    printed = subprocess.check_output(list(map(str, command)), cwd=tmp_path, text=True)
    levels = re.findall(r"\d+ +(\d+) +b +(\d) +Loop::hot \(", printed, re.MULTILINE)
    found = listed(tmp_path / "jit.log")
    assert {level for _, level in levels} == {"3", "4"}
    assert all(f"level {level}" in found[int(id)][2] for id, level in levels)
    assert "unstable_if in Loop.hot" in harness.unspool("inspect", tmp_path / "jit.log").stdout
    if "main code" in printed:
        (tmp_path / "printed.txt").write_text(printed)
        plain = listed(tmp_path / "printed.txt")
        assert {id: row[:2] for id, row in plain.items()} == {
            id: row[:2] for id, row in found.items()
        }


def test_printed_code_is_found_after_a_programs_own_output(tmp_path):
    flags = ["-XX:+UnlockDiagnosticVMOptions", *PRINTING]
    printed = subprocess.check_output(list(map(str, loop(1, *flags))))
    (tmp_path / "alone").write_bytes(printed)
    (tmp_path / "late").write_bytes(b"12 25 started\n" * 100_000 + printed)
    assert listed(tmp_path / "late") == listed(tmp_path / "alone") != {}


@pytest.mark.parametrize("padding", [b"", b"     "])
def test_a_list_of_compilations_is_not_taken_for_a_perf_map(padding, tmp_path):
    printed = subprocess.check_output(list(map(str, loop(1, "-XX:+PrintCompilation"))))
    lines = printed.splitlines(keepends=True)
    (tmp_path / "printed").write_bytes(b"".join(padding + line.lstrip() for line in lines))
    result = harness.unspool("inspect", tmp_path / "printed", status=1)
    assert "-XX:+LogCompilation" in result.stderr
    assert not result.stdout


def test_a_log_reads_alike_however_it_was_saved_or_torn(java, folder, tmp_path):
    whole = (folder / "jit.log").read_bytes()
    forms = {
        "windows": b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n\r\n"),
        "torn": whole.replace(b"<tty>\n", b"<tty>\n<writer thr<x\n\xff & <open a='\n<cut a='\n", 1),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        assert listed(tmp_path / name) == listed(folder / "jit.log")
    assert "skipped 3 lines" in harness.unspool("inspect", tmp_path / "torn").stderr
    assert not harness.unspool("inspect", tmp_path / "windows").stderr


def test_the_log_of_a_killed_jvm_gives_what_it_has(tmp_path):
    log = tmp_path / "jit.log"
    with harness.Process(loop(10**9, *LOGGING, *PRINTING), cwd=tmp_path) as jvm:
        jvm.wait_until(lambda: log.exists() and "reason='unstable_if'" in log.read_text(), "a trap")
        jvm.stop(signal.SIGKILL)
    result = harness.unspool("inspect", "--lines", log)
    for path in Path("/tmp").glob(f"hs_c*_pid{jvm.pid}.log"):
        path.unlink()
    assert "is cut off" in result.stderr
    assert "deoptimised 1 time" in result.stdout
    assert "not inlined: Loop.apart into Loop.hot" in result.stdout


def test_logs_of_other_jdks_and_disassemblers_are_read():
    logs = sorted(Path(os.environ.get("UNSPOOL_SAMPLES", os.devnull)).glob("hotspot-*.log"))
    if not logs:
        pytest.skip("UNSPOOL_SAMPLES names no folder of logs")
    for log in logs:
        result = harness.unspool("inspect", log)
        text = log.read_text()
        assert not result.stderr
        assert result.stdout.count("(compilation ") == text.count("<nmethod ")
        frames = [str(int(size, 16)) for size in re.findall(r"\[sp\+(\w+)\] +\(sp of", text)]
        assert re.findall(r"(\d+)-byte frame", result.stdout) == frames
