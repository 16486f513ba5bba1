"""`-e alloc` outside the JVM. The truth is each runtime's own count of its bytes."""

import math
from pathlib import Path

import go_builds
import harness
import pytest
from harness import record, unspool, workload

ALLOC = ["-e", "alloc", *harness.LARGE_RING]
MIB = 1 << 20
# The classes of the workload's two sites, which allocate three to one.
GO_CLASSES = {
    "classes": ("main.Order", "main.Refund"),
    "same": ("[]int64", "main.Refund"),
    "tiny": ("int32", "main.Refund"),
    "large": ("[]uint8", "[]int64"),
}


def check_go(program: Path, kind: str, megabytes: int, sample_size: int) -> None:
    """The margins are five standard deviations, if a sample stands for `sample_size` bytes."""
    recording = record([program, kind, megabytes], options=ALLOC)
    profile = recording.profile
    counted = int(recording.stdout.split()[-1])
    margin = 5 / math.sqrt(counted / sample_size)
    sites = [profile.containing(name) for name in ("main.most", "main.rest")]
    share = sites[0].samples / (sites[0].samples + sites[1].samples)
    total = profile.samples / counted
    harness.figure(f"{program.name} {kind}: share, total", f"{share:.3f}, {total:.3f}")
    assert share == pytest.approx(0.75, abs=margin * math.sqrt(0.75 * 0.25))
    assert total == pytest.approx(1, abs=margin + 4 * MIB / counted)
    for site, name in zip(sites, GO_CLASSES[kind], strict=True):
        # The collector may allocate while it runs for a site.
        own = site.where(lambda stack: not any("runtime.gc" in frame for frame in stack.frames))
        assert {stack.frames[-1] for stack in own} == {name}
        assert all(stack.frames[-2].startswith("main.") and not stack.marked for stack in own)


@pytest.mark.vm
@pytest.mark.parametrize(
    ("build", "megabytes", "sample_size"),
    [("profiled", 500, MIB // 2), ("unprofiled", 125, MIB // 8)],
)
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
