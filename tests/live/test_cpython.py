"""CPython: Debian's in `make test`, and every release in `make matrix`."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import chains
import harness
import pytest
import weaving
from weaving import beginnings, managed, require, woven

RELEASES = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
EVERY_RELEASE = ["debian", *(pytest.param(name, marks=pytest.mark.matrix) for name in RELEASES)]
THREAD_START = ["Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run"]
CALLBACK = [
    *("<module>", "callback", "Parser.parse", "native_outer", "native_inner"),
    *("Parser.parse.<locals>.callback", "forever"),
]
GUEST = "def guest():\n print('running', flush=True)\n while True: sum(range(9))\nguest()"

every_release = pytest.mark.parametrize("release", EVERY_RELEASE)


def interpreter(release: str) -> Path:
    if release == "debian":
        return harness.program("python3")
    return harness.matrix(f"python-{release}") / "bin/python3"


def script(python: Path, name: str, *arguments: harness.Word) -> list[harness.Word]:
    extension = harness.workload("cpython/extension.so")
    return [python, "-BS", harness.workload(f"cpython/{name}.py"), extension, *arguments]


def started(python: Path, *mode: harness.Word) -> harness.Process:
    return harness.Process(script(python, "chains", *mode), ready="ready")


def profile_of(
    python: Path, *mode: harness.Word, samples: int = harness.SAMPLES
) -> harness.Recording:
    with started(python, *mode) as target:
        return harness.record_pid(target.pid, samples=samples, hz=weaving.rate_for(mode))


@every_release
@pytest.mark.arm64_matrix
def test_a_chain_through_a_native_callback_is_in_call_order(release: str) -> None:
    recording = profile_of(interpreter(release), "callback")
    require(f"CPython {release}, callback", recording.profile, CALLBACK)


@pytest.mark.vm
def test_python_is_unwound_on_this_kernel() -> None:
    recording = profile_of(interpreter("debian"), "callback")
    require("CPython on this kernel", recording.profile, CALLBACK)


@every_release
@pytest.mark.arm64_matrix
def test_frames_stay_in_place_while_the_loop_is_entered_and_left(release: str) -> None:
    chain = ["<module>", "transitions", "native_outer", "native_inner", "middle", "tiny"]
    profile = profile_of(interpreter(release), "transitions", samples=3000).profile
    require(f"CPython {release}, transitions", profile, *beginnings(chain, 3))
    assert profile.containing("tiny").samples


@every_release
def test_a_thousand_frames_are_whole(release: str) -> None:
    profile = profile_of(interpreter(release), "deep", 1000).profile
    chain = ["<module>", "deep", *["descend"] * 1000, "forever"]
    require(f"CPython {release}, 1,000 deep", profile, chain)


def test_past_the_depth_limit_the_innermost_frames_stay() -> None:
    profile = profile_of(interpreter("debian"), "deep", 3000, samples=500).profile
    weaving.require_cut_at_depth_limit(profile, "descend", "forever")


@every_release
@pytest.mark.arm64_matrix
def test_names_files_and_lines_are_those_of_pythons_own_frames(release: str) -> None:
    with harness.Process(script(interpreter(release), "shapes"), ready="^round") as target:
        with harness.recording("-p", target.pid) as recording:
            rounds = target.stdout.count("round\n")
            target.wait_until(lambda: target.stdout.count("round\n") > rounds + 1, "a round")
        printed = [json.loads(line) for line in target.stdout.splitlines() if line != "round"]
    expected = {tuple(f"{name} ({file}:{line})" for name, file, line in own) for own in printed}

    spinning = recording.folded("--lines").where(
        lambda stack: not stack.marked and stack.frames[-1].startswith("spin")
    )
    found = {tuple(managed(stack)) for stack in spinning}
    if release in ("3.9", "3.10"):  # Their own frames have no qualified names.
        found = {tuple(re.sub(r"^\S*\.", "", name) for name in stack) for stack in found}
    assert found == expected

    assert {name for stack in recording.profile for name in stack.frames} >= {
        *("Outer.Inner.method.<locals>.local.<locals>.<lambda>", "one_round.<locals>.<genexpr>"),
        *("Outer.value", "Outer.static", "Outer.decorated", "decorator.<locals>.wrapper"),
        *("Outer.cached", "Outer.delegate", "Outer.stream", "BaseEventLoop._run_once"),
        "größe.<locals>.関数",
    }


@every_release
def test_line_tables_are_decoded_as_the_interpreter_does(release: str) -> None:
    compare = harness.workload("cpython/line_tables.py")
    command = [interpreter(release), compare, harness.workload("cpython/lines.so")]
    assert int(subprocess.check_output(command)) > 10000


@every_release
@pytest.mark.arm64_matrix
def test_each_thread_has_its_own_frames_with_or_without_the_gil(release: str) -> None:
    profile = profile_of(interpreter(release), "threads", samples=5000).profile
    require(
        f"CPython {release}, threads",
        profile,
        *beginnings([*THREAD_START, "holding", "native_spin"], 4),
        *beginnings([*THREAD_START, "released", "native_spin"], 4),
        [*THREAD_START, "computing"],
        *beginnings(["native_thread", "foreign", "native_spin"], 1),
    )
    for name in "holding", "released", "computing", "foreign":
        assert profile.containing(name).samples, name


def test_a_thread_is_found_among_hundreds() -> None:
    profile = profile_of(interpreter("debian"), "crowd").profile
    require("CPython, 500 threads", profile, ["<module>", "crowd", "forever"])


@every_release
@pytest.mark.arm64_matrix
def test_frames_stay_in_place_while_a_generator_yields(release: str) -> None:
    chain = ["<module>", "yields", "relay", "numbers"]
    profile = profile_of(interpreter(release), "yields").profile
    require(f"CPython {release}, yields", profile, *beginnings(chain, 2))


@every_release
def test_a_subinterpreter_is_woven_above_the_one_that_called_it(release: str) -> None:
    profile = profile_of(interpreter(release), "subinterpreter").profile
    chain = ["<module>", "subinterpreter", "native_subinterpreter", "<module>", "guest"]
    require(f"CPython {release}, subinterpreter", profile, chain)


@every_release
def test_a_forked_child_has_python_frames(release: str) -> None:
    with started(interpreter(release), "forks") as target:
        child = int(target.wait_for(r"child (\d+)")[1])
        profile = harness.record_pid(child).profile
    require(f"CPython {release}, fork", profile, ["<module>", "forks", "child", "forever"])


@every_release
def test_a_dead_function_has_its_own_name_and_never_its_successors(release: str) -> None:
    profile = profile_of(interpreter(release), "churn").profile
    named = 0
    for stack in profile:
        if call := re.search(r"caller_(\d);(.*)", ";".join(woven(stack))):
            assert call[2] == "[stale]" or call[2].startswith(f"made_{call[1]}_"), stack
            named += stack.count
    assert named > 1000
    profile.require_share(lambda stack: "[stale]" not in stack.frames, above=0.995)


@every_release
def test_a_module_body_that_has_ended_keeps_its_name_and_file(release: str) -> None:
    recording = profile_of(interpreter(release), "imports")
    chain = ["<module>", "imports", "<module>"]
    require(f"CPython {release}, imports", recording.profile, *beginnings(chain, 2))
    assert len(set(re.findall(r"module_\d+\.py", recording.report("--format", "json")))) > 50


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["3.12", "3.13", "3.14", "3.15"])
@pytest.mark.arm64
def test_trampolines_for_perf_do_not_cut_the_stack(release: str) -> None:
    command = script(interpreter(release), "chains", "callback")
    with harness.Process(command, ready="ready", env={"PYTHONPERFSUPPORT": "1"}) as target:
        profile = harness.record_pid(target.pid).profile
    Path(f"/tmp/perf-{target.pid}.map").unlink()
    require(f"CPython {release}, -X perf", profile, CALLBACK)


def jit_profile(release: str, mode: str) -> harness.Profile:
    ask = "import sysconfig; print(sysconfig.get_config_var('CONFIG_ARGS'))"
    if "jit=no" in subprocess.check_output([interpreter(release), "-c", ask], text=True):
        pytest.skip(f"this build of {release} has no JIT")
    command = script(interpreter(release), "chains", mode)
    with harness.Process(command, ready="ready", env={"PYTHON_JIT": "1"}) as target:
        profile = harness.record_pid(target.pid, samples=5000, hz=harness.FAST_HZ).profile
        traces = re.findall(
            r"r-xp 0+ 00:00 0 *$", Path(f"/proc/{target.pid}/maps").read_text(), re.M
        )
    assert traces, "the JIT compiled nothing"
    return profile


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["3.13", "3.14", "3.15"])
@pytest.mark.arm64
def test_code_of_the_jit_is_whole(release: str) -> None:
    require(f"CPython {release}, JIT", jit_profile(release, "callback"), CALLBACK)


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["3.13", "3.14", "3.15"])
@pytest.mark.arm64
def test_traces_that_call_and_are_called_keep_their_frames(release: str) -> None:
    profile = jit_profile(release, "traces")
    outer = ["<module>", "traces", "outer_trace"]
    through_c = [*outer, "native_outer", "native_inner", "inner_trace", "middle", "tiny"]
    expected = beginnings(through_c, 2) + beginnings([*outer, "middle", "tiny"], 4)
    require(f"CPython {release}, nested traces", profile, *expected)
    assert profile.containing("inner_trace").samples and profile.containing("tiny").samples


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_an_embedded_interpreter_is_found_before_it_runs_anything(linking: str) -> None:
    host = harness.workload(f"cpython/host-{linking}")
    path = {"PATH": "/usr/bin"}  # It looks there for its library.
    with harness.Process([host, GUEST], ready="ready", env=path) as target:
        with harness.recording("-p", target.pid, hz=harness.FAST_HZ) as recording:
            target.send()
            target.wait_for("running")
            recording.wait_for_samples(target.pid)
    chain = ["native_host", "<module>", "guest"]
    require(f"CPython embedded, {linking}", recording.profile, *beginnings(chain, 0))
    recording.profile.require_share(lambda stack: woven(stack) == chain, above=0.95)


@pytest.mark.matrix
@pytest.mark.parametrize(("form", "program"), [("file", "frozen"), ("dir", "frozen/frozen")])
def test_a_frozen_program_is_whole_once_its_python_is_known(
    form: str, program: str, tmp_path: Path
) -> None:
    freezer = harness.matrix("pyinstaller") / "bin/pyinstaller"
    source = harness.workload("cpython/frozen.py")
    subprocess.run([freezer, "--log-level=ERROR", f"--one{form}", source], cwd=tmp_path, check=True)
    profile = harness.record([tmp_path / "dist" / program], hz=harness.FAST_HZ).profile
    harness.figure(f"PyInstaller, one {form}, from launch", profile.judge(lambda _: True))
    # It loads a library that was never seen, and the wait for its analysis depends on the load.
    known = profile.where(lambda stack: stack.truncated != "runtime not ready")
    known.judge(lambda _: True).require(right=0.995)
    chain = ["<module>", "main", "compute"]
    known.require_share(lambda stack: managed(stack) == chain, above=0.3)


def test_a_jvm_in_the_same_process_is_woven_into_the_same_stack() -> None:
    library = harness.program("java").resolve().parents[1] / "lib/server/libjvm.so"
    with started(interpreter("debian"), "java", library) as target:
        profile = harness.record_pid(target.pid, thread=target.pid).profile
    power = "java.math.BigInteger.pow"
    chain: harness.Chain = [
        *chains.LIBC_START,
        ...,
        "<module>",
        ...,
        "java",
        "java.<locals>.jni",
        ...,
        power,
        ...,
    ]
    score = harness.figure("CPython and HotSpot", profile.containing(power).score(chain))
    score.require(right=0.9, wrong=0.002)


def test_stack_shows_a_parked_thread_with_its_lines() -> None:
    source = harness.workload("cpython/chains.py")
    line = source.read_text().splitlines().index("        input()  # parked") + 1
    with started(interpreter("debian"), "parked") as target:
        wchan = Path(f"/proc/{target.pid}/wchan")
        target.wait_until(lambda: "pipe" in wchan.read_text(), "it waited for input")
        shown = harness.unspool("stack", "-p", target.pid).stdout
    innermost = rf"parked\.<locals>\.callback\b[^\n]*chains\.py:{line}\b"
    assert re.search(rf"{innermost}.*native_outer.*\bparked\b.*<module>.*\b_start\b", shown, re.S)


def test_a_probe_that_fires_once_has_the_python_frames() -> None:
    with started(interpreter("debian"), "rounds") as target:
        shown = weaving.probe_once(target, harness.workload("cpython/extension.so"))
    assert re.search(r"native_outer.*\brounds\b.*<module>.*\b_start\b", shown, re.S)


def copy_of(python: Path, folder: Path) -> Path:
    """The interpreter under another name, where it still finds its libraries."""
    (folder / "bin").mkdir()
    (folder / "lib").symlink_to(python.resolve().parents[1] / "lib")
    return Path(shutil.copy(python, folder / "bin/service"))


def patch(program: Path, symbol: str, offset: int, change: Callable[[int], int]) -> None:
    """Change the word at a symbol, in the file."""
    symbols = subprocess.check_output(["nm", "-D", program], text=True)
    address = int(re.findall(rf"^(\w+) . {symbol}$", symbols, re.MULTILINE)[0], 16) + offset
    headers = subprocess.check_output(["readelf", "-lW", program], text=True)
    segments = [(int(a, 16), int(o, 16)) for o, a in re.findall(r"LOAD +(\w+) (\w+)", headers)]
    start, file_offset = max(segment for segment in segments if segment[0] <= address)
    data = bytearray(program.read_bytes())
    word = slice(address - start + file_offset, address - start + file_offset + 8)
    data[word] = change(int.from_bytes(data[word], "little")).to_bytes(8, "little")
    program.write_bytes(data)


@every_release
def test_a_renamed_and_stripped_interpreter_is_recognised(release: str, tmp_path: Path) -> None:
    service = copy_of(interpreter(release), tmp_path)
    subprocess.run(["strip", "--remove-section=.note.gnu.build-id", service], check=True)
    require(f"CPython {release}, stripped", profile_of(service, "callback").profile, CALLBACK)


def messages(recording: harness.Recording) -> list[str]:
    """The summary's rows are no messages, though they may name the runtime too."""
    return re.findall(r"^unspool: .*CPython.*", recording.stderr, re.MULTILINE)


def test_an_unknown_release_has_native_frames_and_one_message(tmp_path: Path) -> None:
    service = copy_of(interpreter("debian"), tmp_path)
    patch(service, "Py_Version", 0, lambda _: 0x036300F0)
    recording = profile_of(service, "callback")
    (message,) = messages(recording)
    assert "CPython 3.99 is not supported" in message
    require("CPython 3.99", recording.profile, ["native_outer", "native_inner"])


def assert_marked_and_not_misnamed(recording: harness.Recording) -> None:
    (message,) = messages(recording)
    assert "not laid out as expected" in message
    assert recording.profile.share(lambda stack: stack.marked) == 1
    assert {tuple(woven(stack)) for stack in recording.profile} == {
        ("native_outer", "native_inner")
    }


@pytest.mark.parametrize("minor", [10, 12])
def test_offsets_of_another_layout_are_noticed_at_attach(minor: int, tmp_path: Path) -> None:
    service = copy_of(interpreter("debian"), tmp_path)
    patch(service, "Py_Version", 0, lambda _: 3 << 24 | minor << 16 | 0xF0)
    assert_marked_and_not_misnamed(profile_of(service, "callback", samples=400))


def with_moved(member: str, folder: Path) -> Path:
    """A 3.13 whose own table has one member a word too far."""
    releases = (harness.ROOT / "user/runtime/cpython/releases.c").read_text()
    place = re.findall(rf"\.minor = 13,.*?\.{member} = (\d+)", releases, re.DOTALL)[0]
    service = copy_of(interpreter("3.13"), folder)
    patch(service, "_PyRuntime", int(place), lambda offset: offset + 8)
    return service


@pytest.mark.matrix
@pytest.mark.parametrize("member", ["thread_id", "frame_code", "frame_instruction", "code_lines"])
def test_one_moved_offset_is_noticed_at_attach(member: str, tmp_path: Path) -> None:
    assert_marked_and_not_misnamed(
        profile_of(with_moved(member, tmp_path), "callback", samples=400)
    )


@pytest.mark.matrix
def test_a_moved_offset_that_hides_all_frames_marks_the_stacks(tmp_path: Path) -> None:
    profile = profile_of(with_moved("thread_top", tmp_path), "callback", samples=400).profile
    assert {stack.truncated for stack in profile} == {"unknown runtime thread"}


@every_release
def test_the_committed_offsets_are_those_of_the_headers(release: str, tmp_path: Path) -> None:
    ask = "import sysconfig; print(sysconfig.get_path('include'), end='')"
    headers = subprocess.check_output([interpreter(release), "-c", ask], text=True)
    weaving.require_committed_offsets("cpython", headers, tmp_path)


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["debian", "3.9", "3.12", "3.14"])
@harness.only_on("x86_64", "on arm64 they are the machine's own headers")
def test_the_committed_offsets_are_those_of_arm64_too(release: str, tmp_path: Path) -> None:
    debian = release == "debian"
    prefix = weaving.arm64_usr() if debian else harness.matrix(f"arm64/python-{release}")
    (headers,) = prefix.glob("include/python3.*")
    weaving.require_committed_offsets("cpython", f"arm64={headers}", tmp_path)


def sphinx_build(folder: Path, pages: int) -> list[harness.Word]:
    """A command that documents modules of the standard library."""
    modules = "argparse tarfile logging typing inspect zipfile pathlib decimal mailbox".split()
    (folder / "conf.py").write_text("extensions = ['sphinx.ext.autodoc', 'sphinx.ext.viewcode']")
    (folder / "index.rst").write_text("Index\n=====\n\n.. toctree::\n   :glob:\n\n   *\n")
    for name in modules[:pages]:
        body = f".. automodule:: {name}\n   :members:\n   :undoc-members:\n"
        (folder / f"{name}.rst").write_text(f"{name}\n{'=' * len(name)}\n\n{body}")
    return [interpreter("debian"), "-m", "sphinx", "-Q", folder, folder / "html"]


@pytest.mark.matrix
def test_a_sphinx_run_is_complete_from_start_to_exit(tmp_path: Path) -> None:
    recording = harness.record(sphinx_build(tmp_path, 9), hz=999)
    score = harness.figure("Sphinx", recording.profile.judge(lambda _: True))
    score.require(right=0.99, samples=2000)


@pytest.mark.matrix
def test_the_hottest_functions_of_sphinx_are_those_that_py_spy_finds(tmp_path: Path) -> None:
    if os.getloadavg()[0] > 2 * len(os.sched_getaffinity(0)):
        pytest.skip("py-spy counts wall time, which is not CPU time on so busy a machine")
    # It samples by the wall clock: faster, it would count a preempted stack several times,
    # and without --gil the wait for a CPU after each read of a file.
    spy = [harness.matrix("py-spy") / "bin/py-spy", "record", "--format=raw", "--full-filenames"]
    spy += ["--rate=50", "--nonblocking", "--gil", "--output", tmp_path / "spy.folded", "--"]
    recording = harness.record([*spy, *sphinx_build(tmp_path, 3)], hz=999, status=None)

    def function(frame: str) -> str:
        return re.sub(r"^\S*\.(?=\S* \()|:\d+(?=\)$)", "", frame)

    ours: Counter[str] = Counter()
    for stack in recording.folded("--lines"):
        if frames := managed(stack):
            ours[function(frames[-1])] += stack.count
    theirs: Counter[str] = Counter()
    for line in (tmp_path / "spy.folded").read_text().splitlines():
        frames_text, count = line.rsplit(" ", 1)
        if frames_text:  # As above: the interpreter also runs with no Python frame.
            theirs[function(frames_text.split(";")[-1])] += int(count)

    weaving.require_agreement("Sphinx", ours, "py-spy", theirs)
