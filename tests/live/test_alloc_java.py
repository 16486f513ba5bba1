"""`-e alloc` on HotSpot. The truth is Allocate.java's source, and the VM's own count of bytes."""

from __future__ import annotations

import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

import harness
import hotspot_truth as truth
import pytest
from harness import Process, Profile, Recording, Stack
from hotspot_truth import DEBIAN, case, java, jdk

VERSIONS = (11, 17, 21, 25)
# G1's TLABs are then of 512 KiB, and ZGC's of 256 KiB.
HEAP = "-Xmx256m"
# That gives 5,800 samples or more, so 3 points are five standard deviations of a random draw.
MEGABYTES = 2900
QUICK = ("G1", "sizes")
NEVER_SAMPLED = "site never sampled"
SITES = {"long[]": "Allocate.much", "byte[]": "Allocate.little"}


def collector(name: str) -> list[str]:
    small_tlabs = [] if name in ("G1", "Z") else ["-XX:TLABSize=256k", "-XX:-ResizeTLAB"]
    return [HEAP, "-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{name}GC", *small_tlabs]


def record(version: int, flags: Sequence[str], *args: harness.Word) -> Recording:
    command = java(jdk(version), flags, "Allocate", *args)
    return truth.record_to_the_end("alloc", command, "allocated")


def require_total(profile: Profile, output: str) -> None:
    counted = int(re.findall(r"allocated (\d+)", output)[0])
    assert harness.figure("bytes, to the VM's count", profile.samples / counted) == pytest.approx(
        1, abs=0.02
    )


def is_at_its_site(stack: Stack) -> bool:
    return len(stack.frames) > 1 and SITES.get(stack.frames[-1]) == stack.frames[-2]


def require_three_to_one(profile: Profile, *, in_step: bool = False) -> None:
    """In a loop that is `in_step` with its TLABs, a site may never come to a TLAB's end."""
    for name, truly in ("long[]", 0.75), ("byte[]", 0.25):
        share = profile.share(
            lambda stack, name=name: (
                stack.frames[-1] == name  # type: ignore[misc]
                and (is_at_its_site(stack) or (in_step and stack.truncated == NEVER_SAMPLED))
            )
        )
        assert harness.figure(f"share of {name}", share) == pytest.approx(truly, abs=0.03), profile
    harness.figure("share with no site", profile.share(lambda s: s.truncated == NEVER_SAMPLED))
    for stack in profile:
        assert not set(SITES.values()) & set(stack.frames) or is_at_its_site(stack), stack


@pytest.mark.parametrize(
    ("version", "name", "pattern"),
    [
        case(version, name, pattern, name=f"{name}-{pattern}", quick=(name, pattern) == QUICK)
        for version in VERSIONS
        for name in ("G1", "Z")
        for pattern in ("random", "calls", "sizes")
    ]
    + [
        case(version, name, pattern, name=f"{name}-{pattern}", quick=False)
        for version, pattern in ((17, "sizes"), (25, "random"))
        for name in ("Parallel", "Serial", "Shenandoah")
    ]
    + [
        case(21, name, pattern, name=f"{name}-{pattern}")
        for name in ("G1", "Z")
        for pattern in ("block", "medium", "large", "huge", "virtual")
    ],
)
def test_two_sites_are_three_to_one(version: int, name: str, pattern: str) -> None:
    recording = record(version, collector(name), pattern, MEGABYTES)
    require_three_to_one(
        recording.profile, in_step=pattern in ("calls", "sizes", "block", "medium")
    )
    require_total(recording.profile, recording.stdout)


@pytest.mark.parametrize(
    ("version", "flag"),
    [
        case(17, "-XX:-UseCompressedClassPointers", name="whole", quick=False),
        case(25, "-XX:+UseCompactObjectHeaders", name="compact"),
        case(17, "-Xint", name="interpreter", quick=False),
        case(21, "-XX:TieredStopAtLevel=1", name="c1"),
    ],
)
def test_a_loop_is_read_in_every_layout_and_tier(version: int, flag: str) -> None:
    recording = record(version, [*collector("G1"), flag], "sizes", MEGABYTES)
    require_three_to_one(recording.profile, in_step=True)


@pytest.mark.matrix
def test_two_loops_with_the_same_objects_keep_their_own_stacks() -> None:
    profile = record(DEBIAN, collector("G1"), "twins", MEGABYTES).profile
    require_three_to_one(profile, in_step=True)
    for name in "Allocate.first", "Allocate.second":
        for site, share in ("Allocate.much", 0.375), ("Allocate.little", 0.125):
            assert profile.containing(name).containing(site).samples < profile.samples * (
                share + 0.02
            )


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        case(version, flags, name=mode, quick=mode == "default")
        for version in VERSIONS
        for mode, flags in truth.MODES.items()
        if mode in ("default", "interpreter", "c1")
    ],
)
@pytest.mark.arm64_matrix
def test_every_way_to_allocate_has_its_line_and_class(version: int, flags: list[str]) -> None:
    recording = record(version, [*flags, *collector("Serial")], "ways", 100)
    found: dict[str, set[str]] = {}
    for stack in recording.folded("--lines"):
        for frame in stack.frames:
            if frame.startswith("Allocate.ways "):
                found.setdefault(frame.split()[1], set()).add(stack.frames[-1])
    classes = {
        "clone": "int[]",
        "reflection": "double[]",
        "references": "java.lang.String[][]",
        "dimensions": "short[]",
        "native": "float[]",
        "instance": "Allocate",
        "lambda": "Allocate$$Lambda",
    }
    for comment, name in classes.items():
        assert name in found[truth.line_of("Allocate.java", comment)]
    callers = {stack.frames[-2] for stack in recording.profile if stack.frames[-1] == "float[]"}
    assert callers == {"make_floats"}
    assert not recording.profile.where(lambda stack: "Allocator" in " ".join(stack.frames)).samples


@pytest.mark.parametrize("version", [case(version, quick=False) for version in VERSIONS])
def test_a_running_jvm_is_charged_only_with_the_run(version: int) -> None:
    command = java(jdk(version), collector("G1"), "Allocate", "random", MEGABYTES, "wait")
    with Process(command, ready="ready") as target:
        with harness.recording("-e", "alloc", "-p", target.pid) as recording:
            target.send()
            target.wait_for("allocated")
        require_three_to_one(recording.profile)
        require_total(recording.profile, target.stdout)


@pytest.mark.matrix
def test_a_child_of_a_shell_is_sampled_from_its_start() -> None:
    words = java(jdk(DEBIAN), collector("G1"), "Allocate", "random", MEGABYTES)
    command = ["sh", "-c", f"{shlex.join(map(str, words))}; true"]
    recording = truth.record_to_the_end("alloc", command, "allocated")
    require_three_to_one(recording.profile)
    require_total(recording.profile, recording.stdout)


@pytest.mark.matrix
def test_threads_that_never_fill_a_tlab_still_count() -> None:
    recording = record(DEBIAN, collector("G1"), "brief", 200)
    require_total(recording.profile, recording.stdout)
    assert recording.profile.containing("[not sampled before the thread ended]").samples


@pytest.mark.matrix
def test_a_jvm_without_tlabs_is_sampled_too() -> None:
    recording = record(DEBIAN, [*collector("G1"), "-XX:-UseTLAB"], "random", 1200)
    require_three_to_one(recording.profile)
    require_total(recording.profile, recording.stdout)


@pytest.mark.matrix
def test_a_virtual_threads_samples_have_its_id() -> None:
    recording = record(21, collector("G1"), "virtual", 100)
    text = recording.report("--format", "folded", "--group-by", "virtual_thread")
    lines = [line for line in text.split("\n") if ";Allocate.much" in line]
    assert lines
    assert all(re.match(r"[^;]*\d+[^;]*;.*VirtualThread\.run", line) for line in lines), text


def refusal(event: str, pid: int, tmp_path: Path) -> str:
    options: list[harness.Word] = ["-e", event, "-p", pid, "-d", "100ms", "-o", tmp_path / "out"]
    result = harness.unspool("record", *options, status=1)
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def test_a_stripped_jvm_is_refused_in_one_line(tmp_path: Path) -> None:
    if Path("/usr/share/doc/openjdk-17-dbg").exists():
        pytest.skip("the JDK's debug symbols are installed")
    home = truth.stripped_copy(jdk(DEBIAN), tmp_path / "jdk")
    with Process(java(home, [], "Throw", 0), ready="caught") as target:
        assert re.search("HotSpot is stripped.*debug", refusal("alloc", target.pid, tmp_path))
        # The JVM's C++ library still has its probe, so this run is only warned of.
        options: list[harness.Word] = ["-p", target.pid, "-d", "100ms", "-o", tmp_path / "out"]
        said = harness.unspool("record", "-e", "exception", *options, status=None).stderr
        assert said.count("HotSpot is stripped") == 1


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("name", "export"), [("OpenJ9", "J9_CreateJavaVM"), ("ART", "__dex_debug_descriptor")]
)
def test_another_jvm_is_refused_in_one_line(name: str, export: str, tmp_path: Path) -> None:
    """A program stands in for each, with the symbol by which that VM is known."""
    source = f'void {export}(void) {{}} int main(void) {{ write(1, "ready", 5); pause(); }}'
    build = ["gcc", "-include", "unistd.h", "-rdynamic", "-xc", "-", "-o", str(tmp_path / "vm")]
    subprocess.run(build, input=source, text=True, check=True)
    with Process([tmp_path / "vm"], ready="ready") as target:
        for event in "alloc", "exception":
            assert f"{name} is not supported" in refusal(event, target.pid, tmp_path)
