"""Ruby: Debian's in `make test`, and every release in `make matrix`."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import harness
import pytest
import weaving
from harness import Word
from weaving import beginnings, is_one_of, managed, require, woven

RELEASES = ["3.1", "3.2", "3.3", "3.4", "4.0"]
EVERY_RELEASE = ["debian", *(pytest.param(name, marks=pytest.mark.matrix) for name in RELEASES)]
# conda-forge builds 3.2 without YJIT.
WITH_YJIT = [*(f"{name}+yjit" for name in RELEASES if name != "3.2"), "3.4+yjit-perf=fp"]
EVERY_MODE = [*EVERY_RELEASE, "debian+yjit"]
EVERY_MODE += [pytest.param(name, marks=pytest.mark.matrix) for name in WITH_YJIT]
DOCUMENT = "RDoc::RDoc.new.document(ARGV.dup)"
OUTER = ["Native.outer", "native_outer", "native_inner"]

every_release = pytest.mark.parametrize("release", EVERY_RELEASE)
every_mode = pytest.mark.parametrize("release", EVERY_MODE)


def warm(mode: str) -> list[str]:
    return ["<main>", f"Object#{mode}", "Object#warm", f"block in Object#{mode}"]


CALLBACK = [*warm("callback"), "Parser#parse", *OUTER, "block in Parser#parse", "Object#count"]


def interpreter(release: str) -> list[Word]:
    name, _, jit = release.partition("+")
    if jit and name == "debian" and harness.ARCH == "arm64":
        pytest.skip("Debian builds Ruby for arm64 without YJIT")
    ruby = harness.program("ruby") if name == "debian" else prefix(name) / "bin/ruby"
    return [ruby, "--disable-gems", *(["--yjit", f"--{jit}"] if jit else [])]


def prefix(release: str) -> Path:
    return harness.matrix(f"ruby-{release}")


def script(name: str, *arguments: Word) -> list[Word]:
    return [harness.workload(f"ruby/{name}.rb"), harness.workload("ruby/extension.so"), *arguments]


def started(release: str, *mode: Word, env: dict[str, str] | None = None) -> harness.Process:
    return harness.Process(interpreter(release) + script("chains", *mode), ready="ready", env=env)


def recorded(
    release: str, *mode: Word, samples: int = harness.SAMPLES, env: dict[str, str] | None = None
) -> harness.Recording:
    with started(release, *mode, env=env) as target:
        return harness.record_pid(target.pid, samples=samples, hz=weaving.rate_for(mode))


@every_mode
@pytest.mark.arm64_matrix
def test_a_chain_through_a_native_callback_is_in_call_order(release: str) -> None:
    profile = recorded(release, "callback").profile
    require(f"Ruby {release}, callback", profile, CALLBACK)
    tier = "1" if "yjit" in release else "0"
    profile.require_share(lambda s: [k for k in s.kinds if k.isdigit()][-1:] == [tier], above=0.95)


@pytest.mark.vm
def test_ruby_is_unwound_on_this_kernel() -> None:
    require("Ruby on this kernel", recorded("debian", "callback").profile, CALLBACK)


@every_release
def test_a_c_function_that_c_called_stands_among_the_native_frames(release: str) -> None:
    chain = [*warm("nested"), "Native.each", "native_each", "Array#each_index"]
    chain += ["block (2 levels) in Object#nested", "Object#count"]
    require(f"Ruby {release}, nested", recorded(release, "nested").profile, chain)


@every_mode
@pytest.mark.arm64_matrix
def test_frames_stay_in_place_while_the_loop_is_entered_and_left(release: str) -> None:
    chain = [*warm("transitions"), *OUTER, "block (2 levels) in Object#transitions"]
    chain += ["Object#middle", *OUTER, "block in Object#middle", "Object#tiny"]
    profile = recorded(release, "transitions").profile
    require(f"Ruby {release}, transitions", profile, *beginnings(chain, 6))
    assert profile.containing("Object#tiny").samples


@every_mode
def test_a_thousand_frames_are_whole(release: str) -> None:
    profile = recorded(release, "deep", 1000).profile
    chain = [*warm("deep"), *["Object#descend"] * 1000, "Object#count"]
    require(f"Ruby {release}, 1,000 deep", profile, chain)


def test_past_the_depth_limit_the_innermost_frames_stay() -> None:
    profile = recorded("debian", "deep", 5000, samples=500).profile
    weaving.require_cut_at_depth_limit(profile, "Object#descend", "Object#count")


@every_mode
@pytest.mark.arm64_matrix
def test_names_files_and_lines_are_those_of_rubys_own_backtrace(release: str) -> None:
    with harness.Process(interpreter(release) + script("shapes"), ready="^round") as target:
        if "yjit" in release:
            target.wait_until(lambda: target.stdout.count("round\n") > 30, "YJIT compiled it")
        with harness.recording("-p", target.pid) as recording:
            rounds = target.stdout.count("round\n")
            target.wait_until(lambda: target.stdout.count("round\n") > rounds + 2, "two rounds")
        own = set(target.stdout.split("\n")[:-1]) - {"round"}

    # Ruby gives a C function its caller's place, and before 3.4 has no classes in its labels.
    expected = {re.sub(r"outer \([^)]*\)", "outer", line) for line in own}
    spinning = recording.folded("--lines").where(
        lambda stack: not stack.marked and stack.frames[-1].startswith("spin")
    )
    found = {";".join(managed(stack)[:-1]) for stack in spinning}
    if not any("Object#here" in line for line in own):
        found = {re.sub(r"\b[A-Z][\w:]*[#.]", "", line) for line in found}
    assert found == expected

    assert {name for stack in recording.profile for name in stack.frames} >= {
        *("Shapes::Mixin#mixed", "Shapes::Base#inherited_one", "Shapes::Derived.make", "nameless"),
        *("block (2 levels) in Shapes::Derived#blocks", "block in Shapes::Derived#closure"),
        *("Shapes::Derived#größe", "block in <class:Derived>", "Native.spin"),
    }


@every_mode
def test_each_thread_has_its_own_frames_with_or_without_the_lock(release: str) -> None:
    with started(release, "threads") as target:
        # The lock goes round until all three have begun, and the main thread has gone to sleep.
        harness.wait_for_cpu(target.pid, 0.8)
        profile = harness.record_pid(target.pid, cpu=0.8).profile
    start = "block in Object#threads"
    released = ["Object#released", "Native.release", "native_release", "native_unlocked"]
    is_known = is_one_of(
        ["<main>", "Object#threads", "Kernel#sleep"],
        *beginnings([start, "Object#holding", "Native.spin", "native_spin"], 2),
        *beginnings([start, *released], 2),
        *beginnings([start, "Object#computing", "Object#count"], 2),
    )
    score = profile.judge(
        lambda stack: not woven(stack) if "timer_thread_func" in stack.frames else is_known(stack)
    )
    harness.figure(f"Ruby {release}, threads", score).require(right=0.99, wrong=0.002)
    for name in "Object#holding", "Object#released", "Object#computing":
        assert profile.containing(name).samples, name


@every_mode
@pytest.mark.arm64_matrix
def test_each_fiber_has_its_own_frames_and_its_own_root(release: str) -> None:
    profile = recorded(release, "fibers").profile
    expected = [
        [*start, *leaf]
        for start, switch in (
            (["<main>", "Object#fibers"], "Fiber#resume"),
            (["block in Object#fibers", "Object#left"], "Fiber.yield"),
            (["block in Object#fibers", "Object#right"], "Fiber.yield"),
        )
        for leaf in ([], ["Object#count"], [switch])
    ]
    score = profile.judge(lambda stack: woven(stack) in expected)
    harness.figure(f"Ruby {release}, fibers", score).require(right=0.99, wrong=0.002)
    for name in "Object#left", "Object#right", "Object#fibers":
        profile.require_share(lambda s, name=name: name in s.frames, above=0.2, usual=1 / 3)


@every_release
def test_a_ractor_has_ruby_frames(release: str) -> None:
    profile = recorded(release, "ractors").profile.containing("Object#computing")
    chain = ["block in Object#ractors", "Object#computing", "Object#count"]
    score = profile.judge(lambda stack: woven(stack) in beginnings(chain, 2))
    harness.figure(f"Ruby {release}, ractor", score).require(right=0.99, wrong=0.002)


def test_a_forked_child_has_ruby_frames() -> None:
    with started("debian", "forks") as target:
        child = int(target.wait_for(r"child (\d+)")[1])
        profile = harness.record_pid(child).profile
    chain = ["<main>", "Object#forks", "Kernel#fork", "block in Object#forks", "Object#computing"]
    require("Ruby, fork", profile, chain, [*chain, "Object#count"])


@every_release
@pytest.mark.parametrize("mode", ["churn", "aging"])
def test_a_dead_method_never_has_its_successors_name(release: str, mode: str) -> None:
    calls: Counter[str] = Counter()
    for stack in recorded(release, mode).profile:
        if call := re.search(r"caller_(\d);([^;]*);Object#count", ";".join(stack.frames)):
            assert call[2] == "[stale]" or call[2].startswith(f"made_{call[1]}_"), stack
            calls["stale" if call[2] == "[stale]" else "named"] += stack.count
    assert calls["named"] > 100, calls


@every_release
@pytest.mark.arm64_matrix
def test_the_collector_is_recognised(release: str) -> None:
    with started(release, "parked") as target:
        shown = harness.unspool("doctor", "-p", target.pid).stdout
    assert "The offsets fit its built-in methods" in shown
    assert "collector was not recognised" not in shown


def test_an_embedded_interpreter_is_found_before_it_starts() -> None:
    command = [harness.workload("ruby/host"), "--disable-gems", *script("chains", "deep", 1)]
    with harness.Process(command, ready="waiting") as target:
        with harness.recording("-p", target.pid, hz=harness.FAST_HZ) as recording:
            target.send()
            target.wait_for("ready")
            recording.wait_for_samples(target.pid)
    assert not messages(recording)
    counting = recording.profile.containing("Object#count")
    require("Ruby embedded", counting, [*warm("deep"), "Object#descend", "Object#count"])


@pytest.mark.arm64
def test_python_in_the_same_process_is_woven_into_the_same_stack() -> None:
    profile = recorded("debian", "python", env={"PATH": "/usr/bin"}).profile
    chain = ["<main>", "Object#python", "Fiddle::Function#call", "<module>", "guest"]
    require("Ruby and CPython", profile, chain)


def test_stack_shows_a_parked_thread_with_its_lines() -> None:
    source = harness.workload("ruby/chains.rb").read_text()
    line = source.splitlines().index("    $stdin.gets # parked") + 1
    with started("debian", "parked") as target:
        wchan = Path(f"/proc/{target.pid}/wchan")
        target.wait_until(lambda: re.search("pipe|poll", wchan.read_text()), "it waited for input")
        shown = harness.unspool("stack", "-p", target.pid).stdout
    innermost = rf"IO#gets.*block in Object#parked[^\n]*chains\.rb:{line}\b"
    assert re.search(rf"{innermost}.*native_outer.*Object#parked.*<main>.*\b_start\b", shown, re.S)


def test_a_probe_that_fires_once_has_the_ruby_frames() -> None:
    with started("debian", "rounds") as target:
        shown = weaving.probe_once(target, harness.workload("ruby/extension.so"))
    assert re.search(r"native_outer.*Native\.outer.*Object#rounds.*_start", shown, re.S)


def with_library(release: str, folder: Path, version: str = "") -> dict[str, str]:
    """An environment in which Ruby runs from a stripped and renamed library that has `version`."""
    ask = "print RUBY_VERSION, ' ', File.read('/proc/self/maps')[/\\S*libruby\\S*/]"
    command = [*map(str, interpreter(release)), "-e", ask]
    real, original = subprocess.check_output(command, text=True).split()
    copy = Path(shutil.copy(original, folder / "libservice.so"))
    subprocess.run(["strip", "--remove-section=.note.gnu.build-id", copy], check=True)
    if version:
        copy.write_bytes(copy.read_bytes().replace(f"{real}\0".encode(), f"{version}\0".encode()))
    libraries = Path(original).parent
    return {"LD_PRELOAD": str(copy), "LD_LIBRARY_PATH": str(libraries)} | {
        "RUBYLIB": ":".join(map(str, libraries.glob("ruby/*/*-linux")))
    }


@every_release
def test_a_renamed_and_stripped_interpreter_is_recognised(release: str, tmp_path: Path) -> None:
    recording = recorded(release, "callback", env=with_library(release, tmp_path))
    require(f"Ruby {release}, stripped", recording.profile, CALLBACK)
    assert "libservice.so" in recording.report("--format", "folded")


def messages(recording: harness.Recording) -> list[str]:
    """The summary's rows are no messages, though they may name the runtime too."""
    return re.findall(r"^unspool: .*Ruby.*", recording.stderr, re.MULTILINE)


def test_an_unknown_release_has_native_frames_and_one_message(tmp_path: Path) -> None:
    recording = recorded("debian", "callback", env=with_library("debian", tmp_path, "9.9.9"))
    (message,) = messages(recording)
    assert "Ruby 9.9.9 is not supported" in message
    require("Ruby 9.9", recording.profile, ["native_outer", "native_inner"])


@pytest.mark.parametrize(
    ("release", "claimed"),
    [
        ("debian", "3.2.0"),
        pytest.param("3.3", "3.4.0", marks=pytest.mark.matrix),
        pytest.param("3.4", "4.0.0", marks=pytest.mark.matrix),
    ],
)
@pytest.mark.arm64_matrix
def test_offsets_of_another_layout_are_noticed(release: str, claimed: str, tmp_path: Path) -> None:
    environment = with_library(release, tmp_path, claimed)
    recording = recorded(release, "callback", samples=600, env=environment)
    (message,) = messages(recording)
    assert "not laid out as expected" in message
    assert recording.profile.share(lambda stack: stack.marked) == 1
    assert {tuple(woven(stack)) for stack in recording.profile} == {tuple(OUTER[1:])}


@pytest.mark.parametrize("release", EVERY_RELEASE[:3])
def test_the_committed_offsets_are_those_of_the_headers(release: str, tmp_path: Path) -> None:
    ask = "print RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir').join(':')"
    command = [*map(str, interpreter(release)), "-rrbconfig", "-e", ask]
    weaving.require_committed_offsets("ruby", subprocess.check_output(command, text=True), tmp_path)


@pytest.mark.matrix
@harness.only_on("x86_64", "on arm64 they are the machine's own headers")
def test_the_committed_offsets_are_those_of_arm64_too(tmp_path: Path) -> None:
    include = weaving.arm64_usr() / "include"
    folders = [*include.glob("ruby-*"), *include.glob("aarch64-linux-gnu/ruby-*")]
    weaving.require_committed_offsets("ruby", f"arm64={':'.join(map(str, folders))}", tmp_path)


def rdoc(release: str, folder: Path, run: str = DOCUMENT) -> list[Word]:
    """A command that documents a part of the standard library."""
    ruby, _, *jit = interpreter(release)
    (library,) = Path("/usr/lib/ruby").glob("[0-9]*/net")
    return [ruby, *jit, "-rrdoc/rdoc", "-e", run, "--", "--quiet", "--op", folder / "html", library]


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["debian", "3.4+yjit"])
def test_an_rdoc_run_is_complete_from_start_to_exit(release: str, tmp_path: Path) -> None:
    profile = harness.record(rdoc(release, tmp_path), hz=4999).profile
    score = harness.figure(f"RDoc on Ruby {release}", profile.judge(lambda _: True))
    score.require(right=0.99, samples=2000)
    # The rest is the interpreter's own start and exit.
    harness.figure("RDoc, share with Ruby frames", profile.require_share(managed, above=0.9))
    assert profile.containing("RDoc::RDoc#document").samples


@pytest.mark.matrix
def test_the_hottest_methods_of_rdoc_are_those_that_rbspy_finds(tmp_path: Path) -> None:
    # It counts wall time, so at a higher rate it would count a preempted stack several times.
    spy: list[Word] = [harness.matrix("rbspy") / "bin/rbspy", "record", "--silent", "--rate=50"]
    spy += ["--duration=25", "--nonblocking", "--format=collapsed"]
    spy += ["--file", tmp_path / "spy.folded", "--raw-file", tmp_path / "spy.raw"]
    again = f"loop {{ {DOCUMENT}; warn 'ready'; FileUtils.rm_r(ARGV[2]) }}"
    # It names C functions only in a Ruby that is not stripped.
    with (
        harness.Process(rdoc("3.3", tmp_path, again), ready="ready") as target,
        harness.recording("-p", target.pid, hz=999) as recording,
        harness.Process([*spy, "--pid", target.pid]) as rbspy,
    ):
        assert rbspy.wait() == 0, rbspy.stderr

    def method(frame: str) -> str:
        """Its bare name, which is as much as both have of every kind of frame."""
        return re.sub(r"#<Class:\w+>#|\b[A-Z][\w:]*[#.]| \[c function\].*| - .*", "", frame)

    ours: Counter[str] = Counter()
    for stack in recording.profile:
        if frames := managed(stack):
            ours[method(frames[-1])] += stack.count
    theirs: Counter[str] = Counter()
    for line in (tmp_path / "spy.folded").read_text().splitlines():
        frames_text, count = line.rsplit(" ", 1)
        # It also shows the dummy frames that Ruby's own backtraces leave out.
        names = [name for name in map(method, frames_text.split(";")) if name != "(unknown)"]
        theirs[names[-1] if names else ""] += int(count)

    weaving.require_agreement("RDoc", ours, "rbspy", theirs)
