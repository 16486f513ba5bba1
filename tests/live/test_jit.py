"""JITs that describe their code: by a perf map, a jitdump or GDB's interface."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import harness
import pytest
from listing import inspect, parse

TOY_CHAINS: list[harness.Chain] = [
    ["_start", ..., "main", f"caller_{n}", f"code {n}"] for n in range(3)
]


def perf_map(pid: int) -> Path:
    return Path(f"/tmp/perf-{pid}.map")


@contextlib.contextmanager
def running(command: Sequence[harness.Word], **options: Any) -> Iterator[harness.Process]:
    """A JIT that has said `ready`. What it leaves in /tmp goes with it."""
    with harness.Process(command, ready="ready", **options) as target:
        try:
            yield target
        finally:
            target.kill()
            for litter in "perf-{}.map", "perfinfo-{}.map", "jit-{}.dump":
                Path("/tmp", litter.format(target.pid)).unlink(missing_ok=True)


def toy(*args: harness.Word, **options: Any) -> contextlib.AbstractContextManager[harness.Process]:
    return running([harness.workload("jit/toy"), *args], **options)


def code_address(target: harness.Process) -> int:
    return int(target.wait_for(r"ready \d+ (\S+)")[1], 16)


def in_jit_code(profile: harness.Profile) -> harness.Profile:
    """All but the samples in the toy's own C code. A frame without a name is in brackets."""
    return profile.where(lambda s: s.marked or any(f.startswith(("code ", "[")) for f in s.frames))


# GDB's list has no times, so its samples are right only to within half a poll.
@pytest.mark.parametrize(
    ("mode", "right"),
    [("perf-map", 0.97), ("jitdump", 0.999), ("jitdump-tsc", 0.999), ("gdb", 0.6)],
)
def test_code_at_a_reused_address_is_named_for_the_time_of_each_sample(
    mode: str, right: float, tmp_path: Path
) -> None:
    with toy(mode, *([tmp_path / "any name"] if "jitdump" in mode else [])) as target:
        recording = harness.record_pid(target.pid, cpu=1.3, samples=5000)
    score = in_jit_code(recording.profile).score(*TOY_CHAINS)
    harness.figure(f"one address, {mode}", score).require(right=right, samples=5000)
    assert {stack.frames[-1] for stack in score.right} == {"code 0", "code 1", "code 2"}
    assert os.listdir(tmp_path) in ([], ["any name"])


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_code_with_no_layout_and_no_frame_pointer_keeps_its_caller() -> None:
    with toy("bare-perf-map") as target:
        profile = harness.record_pid(target.pid, cpu=1, samples=400).profile
        shown = harness.unspool("stack", "-p", target.pid).stdout
    score = in_jit_code(profile).score(TOY_CHAINS[0])
    harness.figure("perf map, no frame pointer", score).require(right=0.8, wrong=0)
    assert re.search(r"caller_0.*\n  main .*_start", shown, re.DOTALL), shown


@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_a_jitdump_gives_whole_stacks_and_lines_from_the_first_sample(tmp_path: Path) -> None:
    recording = harness.record([harness.workload("jit/toy"), "jitdump", tmp_path / "dump", 3])
    in_jit_code(recording.profile).score(*TOY_CHAINS).require(right=0.97, samples=20)
    assert "code 1 (toy.src:11)" in recording.report("--format", "folded", "--lines")


@pytest.mark.arm64_matrix
def test_inspect_lists_the_mappings_and_code_of_a_process() -> None:
    with toy("gdb") as target:
        rows = inspect("-p", target.pid)
        (code,) = (row for row in rows if row.source == "gdb-jit")
        assert (code.start, code.name[:5], code.layout) == (code_address(target), "code ", True)
    assert any(row.name.endswith("/toy") and row.source == "elf" and row.layout for row in rows)


def test_a_perf_map_is_followed_after_it_is_deleted_and_when_another_takes_its_place() -> None:
    with toy("perf-map") as target, harness.recording("-p", target.pid) as recording:
        path = perf_map(target.pid)
        harness.wait_until(lambda: is_open(recording.recorder, path), "the map to be opened")
        path.unlink()
        harness.wait_for_cpu(target.pid, 0.9)
        path.write_text(f"{code_address(target):x} 100 from the new file\n")
        harness.wait_until(lambda: is_open(recording.recorder, path), "the new map to be opened")
        harness.wait_for_cpu(target.pid, 0.1)
    names = {stack.frames[-1] for stack in recording.profile if stack.frames}
    assert names >= {"code 0", "code 1", "code 2", "from the new file"}


def is_open(pid: int, path: Path) -> bool:
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            if link.readlink() == path:
                return True
    return False


def names_from_perf_map(pid: int) -> tuple[list[str], str]:
    result = harness.unspool("inspect", "-p", pid)
    return [row.name for row in parse(result.stdout) if row.source == "perf-map"], result.stderr


def test_a_perf_map_that_is_left_over_from_an_earlier_process_is_not_used() -> None:
    with toy("gdb") as target:
        path = perf_map(target.pid)
        path.write_text("1000 10 old\n")
        assert names_from_perf_map(target.pid) == (["old"], "")
        os.utime(path, (0, path.stat().st_mtime - 3600))
        names, warning = names_from_perf_map(target.pid)
    assert not names
    assert "older than the process" in warning


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_perf_map_of_a_stranger_is_refused() -> None:
    with toy("gdb") as target:
        perf_map(target.pid).write_text("1000 10 planted\n")
        os.chown(perf_map(target.pid), 12345, 12345)
        names, warning = names_from_perf_map(target.pid)
    assert not names
    assert "neither to the process's user nor to root" in warning


def test_a_fifo_in_place_of_a_perf_map_is_refused() -> None:
    with toy("gdb") as target:
        os.mkfifo(perf_map(target.pid))
        assert "not a regular file" in names_from_perf_map(target.pid)[1]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its root")
def test_a_link_in_place_of_a_perf_map_stays_in_the_targets_root(tmp_path: Path) -> None:
    outside, root = tmp_path / "outside.map", tmp_path / "root"
    outside.write_text("1000 10 outside\n")
    (root / "tmp").mkdir(parents=True)
    shutil.copy(harness.workload("jit/toy-static"), root / "toy")
    with running([harness.program("chroot"), root, "/toy", "gdb"]) as target:
        os.utime(outside)
        link = root / perf_map(target.pid).relative_to("/")
        link.symlink_to(outside)
        assert names_from_perf_map(target.pid)[0] == []
        inside = root / outside.relative_to("/")
        inside.parent.mkdir(parents=True)
        inside.write_text("1000 10 inside\n")
        assert names_from_perf_map(target.pid)[0] == ["inside"]


@pytest.mark.parametrize("kind", ["orc", "mcjit"])
def test_lli_is_walked_without_frame_pointers(kind: str, tmp_path: Path) -> None:
    command = [harness.program("lli"), f"--jit-kind={kind}", harness.workload("jit/chain.ll")]
    # MCJIT also writes a jitdump, which has no layouts.
    with running(command, env={"JITDUMPDIR": str(tmp_path)}) as target:
        recording = harness.record_pid(target.pid, hz=harness.HZ, options=harness.LARGE_RING)
    # The first main is lli's own.
    chain = ["_start", ..., "main", ..., "main", "outer", "middle", "leaf"]
    score = recording.profile.score(*(chain[:end] for end in (5, 6, 7, 8)))
    harness.figure(f"lli {kind}", score).require(right=0.98, wrong=0.002)
    assert re.search(r";leaf \(.*chain\.c:1[01]\)", recording.report("--format=folded", "--lines"))


@pytest.mark.parametrize("mode", ["tracing", "function"])
def test_php_is_walked_through_its_descriptor(mode: str) -> None:
    settings = ["enable_cli=1", "jit_buffer_size=16M", f"jit={mode}", "jit_debug=0x100"]
    options = [f"-dopcache.{each}" for each in [*settings, "file_update_protection=0"]]
    with running([harness.program("php"), *options, harness.workload("jit/hot.php")]) as target:
        profile = harness.record_pid(target.pid).profile
    chain: harness.Chain = ["_start", ..., "zend_execute", ..., re.compile(r"(TRACE|JIT).*hot.*")]
    harness.figure(f"PHP {mode}", profile.score(chain)).require(right=0.98)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_is_named_by_its_own_files(flag: str, tmp_path: Path) -> None:
    command = [harness.program("node"), flag, "--no-turbo-inlining"]
    with running([*command, harness.workload("jit/chain.js")], cwd=tmp_path) as target:
        options: list[harness.Word] = ["-p", target.pid, *harness.LARGE_RING]
        with harness.recording(*options, env={"UNSPOOL_WITHOUT": "v8"}) as recording:
            recording.wait_for_samples(target.pid, 1000, thread=target.pid)
    names = (re.compile(rf"\w+:[*^+~]?{name} .*") for name in ("outer", "middle", "leaf"))
    score = recording.profile.where(lambda s: s.thread == "node").score(["_start", ..., *names])
    harness.figure(f"node {flag}", score).require(right=0.95)


@pytest.mark.parametrize("entry", ["main", "brief_calls"])
def test_erlang_is_named_by_its_jitdump(entry: str) -> None:
    folder = harness.workload("jit/chain.beam").parent
    command = [harness.program("erl"), "+JPperf", "true", "+S", "1", "+sbwt", "none", "-noshell"]
    with running([*command, "-pa", folder, "-s", "chain", entry]) as target:
        profile = harness.record_pid(target.pid).profile
    calls = [f"chain:{name}" for name in ("loop/1", "outer/1", "middle/1", "leaf/2")]

    def in_erlang(stack: harness.Stack) -> list[str]:
        """The jitdump has a name of its own for the first instructions of each function."""
        names = (frame.removesuffix("-CodeInfoPrologue") for frame in stack.frames)
        return [name for name in names if name.startswith("chain:")]

    def has_every_caller(stack: harness.Stack) -> bool:
        return in_erlang(stack) == calls[: len(in_erlang(stack))]

    # The rest is the scheduler's, which has its turn every 4,000 calls.
    profile.require_share(in_erlang, above=0.7)
    share = profile.where(in_erlang).require_share(has_every_caller, above=0.99)
    harness.figure(f"Erlang, {entry}, samples with every caller", share)
    if entry == "main":
        profile.where(in_erlang).require_share(lambda s: in_erlang(s) == calls, above=0.95)


def compile_csharp(home: Path, folder: Path) -> Path:
    """With the compiler alone: a project's build would reach for the network."""
    (compiler,) = home.glob("sdk/*/Roslyn/bincore/csc.dll")
    (framework,) = home.glob("shared/Microsoft.NETCore.App/*")
    names = "Private.CoreLib", "Runtime", "Console"
    references = [f"-r:{framework}/System.{name}.dll" for name in names]
    source, program = harness.workload("jit/Chain.cs"), folder / "Chain.dll"
    subprocess.run(
        [home / "dotnet", compiler, "-nologo", "-optimize", f"-out:{program}", *references, source],
        check=True,
        env=os.environ | DOTNET,
    )
    version = f'{{"name": "Microsoft.NETCore.App", "version": "{framework.name}"}}'
    config = f'{{"runtimeOptions": {{"framework": {version}}}}}'
    program.with_suffix(".runtimeconfig.json").write_text(config)
    return program


DOTNET = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_EnableDiagnostics_IPC": "0"}


@pytest.mark.matrix
@pytest.mark.parametrize(("setting", "source"), [("3", "perf-map"), ("2", "jitdump")])
def test_dotnet_is_named_by_its_own_files(setting: str, source: str, tmp_path: Path) -> None:
    home = harness.matrix("dotnet-8") / "lib/dotnet"
    environment = DOTNET | {"DOTNET_PerfMapEnabled": setting, "DOTNET_TieredCompilation": "0"}
    with running([home / "dotnet", compile_csharp(home, tmp_path)], env=environment) as target:
        profile = harness.record_pid(target.pid, cpu=3).profile
        assert {row.source for row in inspect("-p", target.pid) if "::Leaf" in row.name} == {source}
    names = [re.compile(rf".*Chain::{name}\(.*") for name in ("Main", "Outer", "Middle", "Leaf")]
    start: harness.Chain = [..., "coreclr_execute_assembly", ...]
    score = profile.score(*([*start, *names[:depth]] for depth in (1, 2, 3, 4)))
    profile.require_share(lambda stack: names[-1].match(stack.frames[-1]), above=0.9)
    harness.figure(f".NET {source}", score).require(right=0.98, wrong=0.002)
