"""`-e alloc` outside the JVM. The truth is each runtime's own count of its bytes."""

import math
import re
import subprocess
from pathlib import Path

import go_builds
import harness
import pytest
from harness import record, unspool, workload
from stacks import Profile
from test_v8 import RELEASES as NODE_RELEASES
from test_v8 import TSC, node

ALLOC = ["-e", "alloc", *harness.LARGE_RING]
MIB = 1 << 20
# The classes of the workload's two sites, which allocate three to one.
GO_CLASSES = {
    "classes": ("main.Order", "main.Refund"),
    "same": ("[]int64", "main.Refund"),
    "tiny": ("int32", "main.Refund"),
    "large": ("[]uint8", "[]int64"),
}


def check_sites(
    name: str, recording: harness.Recording, prefix: str, sample_size: int
) -> list[Profile]:
    """The margins are five standard deviations, if a sample stands for `sample_size` bytes."""
    profile = recording.profile
    counted = int(recording.stdout.split()[-1])
    margin = 5 / math.sqrt(counted / sample_size)
    sites = [profile.containing(prefix + site) for site in ("most", "rest")]
    share = sites[0].samples / (sites[0].samples + sites[1].samples)
    total = profile.samples / counted
    harness.figure(f"{name}: share, total", f"{share:.3f}, {total:.3f}")
    assert share == pytest.approx(0.75, abs=margin * math.sqrt(0.75 * 0.25))
    # A runtime's start and the buffers that are in use at the end are counted by only one side.
    assert total == pytest.approx(1, abs=margin + 16 * MIB / counted)
    return sites


def check_go(program: Path, kind: str, megabytes: int, sample_size: int) -> None:
    recording = record([program, kind, megabytes], options=ALLOC)
    sites = check_sites(f"{program.name} {kind}", recording, "main.", sample_size)
    for site, name in zip(sites, GO_CLASSES[kind], strict=True):
        # The collector may allocate while it runs for a site.
        own = site.where(lambda stack: not any("runtime.gc" in frame for frame in stack.frames))
        assert {stack.frames[-1] for stack in own} == {name}
        assert all(stack.frames[-2].startswith("main.") and not stack.marked for stack in own)


@pytest.mark.parametrize(
    ("build", "megabytes", "sample_size"),
    [("profiled", 500, MIB // 2), pytest.param("unprofiled", 125, MIB // 8, marks=pytest.mark.vm)],
)
@pytest.mark.arm64_matrix
def test_a_stripped_go_program_is_sampled_by_its_bytes(
    build: str, megabytes: int, sample_size: int
) -> None:
    check_go(workload(f"object/go-allocates-{build}"), "classes", megabytes, sample_size)


@pytest.mark.matrix
@pytest.mark.parametrize("tags", ["profiled", "unprofiled", "profiled,turned_off"])
@pytest.mark.parametrize("release", ["go-1.18", "debian", *(f"go-1.{n}" for n in range(20, 28))])
def test_every_release_of_go(release: str, tags: str, tmp_path: Path) -> None:
    program = tmp_path / f"{release}-{tags}"
    flags = ["-tags", tags, "-ldflags=-s -w", *["-buildmode=pie"] * (tags != "unprofiled")]
    go_builds.build(go_builds.go_of(release), "go_allocates", program, *flags)
    command = [*ALLOC, "-o", tmp_path / "out", program, "large", "50"]
    if release == "go-1.18" and tags == "unprofiled":
        assert "call runtime.MemProfile" in unspool("record", *command, status=1).stderr
    elif release == "go-1.18" and tags != "profiled":
        assert "MemProfileRate is 0" in unspool("record", *command).stderr
    else:
        for kind in "classes", "large":
            check_go(program, kind, 500, MIB // 2 if tags == "profiled" else MIB // 8)


@pytest.mark.matrix
@pytest.mark.parametrize("kind", GO_CLASSES)
@pytest.mark.parametrize("build", ["profiled", "unprofiled"])
def test_go_has_no_bias_for_any_size(build: str, kind: str) -> None:
    # Sites that take turns in one span get a new place in it only at each collection.
    sample_size = 8 * MIB if (build, kind) == ("unprofiled", "same") else MIB // 2
    check_go(workload(f"object/go-allocates-{build}"), kind, 3000, sample_size)


@pytest.mark.matrix
def test_a_profile_that_the_environment_turns_off_says_so(tmp_path: Path) -> None:
    go = go_builds.go_of("go-1.27")
    program = go_builds.build(go, "go_allocates", tmp_path / "program", "-tags", "profiled")
    recording = record([program, "large", 50], options=ALLOC, env={"GODEBUG": "memprofilerate=0"})
    assert recording.profile.containing("[not sampled: MemProfileRate is 0]").samples


@pytest.mark.matrix
@pytest.mark.parametrize("profile", ["on", "off"])
def test_the_compiler_of_go_agrees_with_its_own_profile(profile: str, tmp_path: Path) -> None:
    """It is a profile-guided build, which turns the profile off unless it is asked for one."""

    def go(*arguments: harness.Word) -> str:
        command = ["env", "-u", "GOROOT", go_builds.go_of("go-1.27"), *arguments]
        return subprocess.check_output([str(word) for word in command], text=True)

    imports = go("list", "-f", "{{join .Imports `\n`}}", "go/types").split()
    line = "{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}"
    (tmp_path / "imports").write_text(go("list", "-export", "-deps", "-f", line, *imports))
    files = go("list", "-f", "{{range .GoFiles}}{{$.Dir}}/{{.}} {{end}}", "go/types").split()
    compiler = Path(go("env", "GOTOOLDIR").strip()) / "compile"
    flags = ["-std", "-p=go/types", f"-importcfg={tmp_path}/imports", f"-o={tmp_path}/types.a"]
    own = [f"-memprofile={tmp_path}"]  # only in a folder is it written with its names
    deep = ["env", "GODEBUG=profstackdepth=1024"]
    subprocess.run([*deep, compiler, *flags, *own, "-memprofilerate=16384", *files], check=True)
    (written,) = tmp_path.glob("*.memprof")
    table = go("tool", "pprof", "-top", "-cum", "-unit=B", "-alloc_space", written)
    rows = re.findall(r"(\d+)B +\S+%  (cmd/compile/\S+)$", table, re.MULTILINE)[:20]
    command = [compiler, *flags, *(own if profile == "on" else []), *files]
    recorded = record(command, options=ALLOC).profile
    errors = []
    for size, function in rows:
        found = recorded.containing(function).samples
        errors.append(abs(found / int(size) - 1))
        assert errors[-1] < 5 / math.sqrt(int(size) / (MIB // 2)), function
    harness.figure(f"Go's compiler, profile {profile}: worst of 20 functions", max(errors))
    assert len(errors) == 20


def check_v8(release: str, kind: str, keeping: str, megabytes: int) -> None:
    command = [node(release), workload("v8/allocates.js"), kind, keeping, megabytes]
    recording = record(command, options=ALLOC)
    sample_size = MIB // 2 if kind == "large" else MIB // 4
    sites = check_sites(f"Node.js {release} {kind} {keeping}", recording, "", sample_size)
    assert not any("Alloc" in stack.frames[-1] for site in sites for stack in site)


@pytest.mark.arm64_matrix
def test_v8_is_sampled_by_its_bytes() -> None:
    check_v8("system", "mixed", "free", 300)


@pytest.mark.matrix
@pytest.mark.parametrize("kind", ["small free", "small keep", "mixed keep", "large free"])
@pytest.mark.parametrize("release", ["system", *NODE_RELEASES])
def test_every_space_in_every_release_of_v8(release: str, kind: str) -> None:
    size, keeping = kind.split()
    check_v8(release, size, keeping, 1000)


@pytest.mark.matrix
@pytest.mark.parametrize("release", ["system", *NODE_RELEASES])
def test_typescript_allocates_what_v8_counts(release: str) -> None:
    if not TSC.is_dir():
        pytest.skip("node-typescript is not installed")
    recording = record([node(release), workload("v8/transpiles.js"), TSC], options=ALLOC)
    total = recording.profile.containing("transpile").samples / int(recording.stdout.split()[-1])
    assert harness.figure(f"TypeScript in Node.js {release}", total) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("program", "runtime"), [("python3", "CPython"), ("ruby", "Ruby")])
def test_a_runtime_with_no_fair_sample_is_refused(
    program: str, runtime: str, tmp_path: Path
) -> None:
    command = [*ALLOC, "-o", tmp_path / "out", harness.program(program), "--version"]
    lines = unspool("record", *command, status=1).stderr.splitlines()
    assert len([line for line in lines if runtime in line and "-e malloc" in line]) == 1
