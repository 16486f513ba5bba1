"""`-e malloc`, and the allocators' side of `-e leak`. The truth is each workload's own count."""

import math
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import harness
import hotspot_truth
import pytest
from harness import Profile, Recording, Word, program, record, unspool, workload

FAMILY = "malloc/family"
ROUNDS = 36  # in which each size is both kept and freed
EVERY_CALL = ("--sample-bytes", 0, *harness.LARGE_RING)
BOTH_EVENTS = ("-e", "malloc", "-e", "leak", *EVERY_CALL)
LIBRARIES = Path("/usr/lib", harness.TRIPLET)
# The blocks that the workload resizes, and what libstdc++ and libgcc need to throw.
NO_SITES = {"first_block", "first_mapping", "__cxa_allocate_exception", "__cxa_throw"}


def slow(*values: Any) -> Any:
    return pytest.param(*values, marks=pytest.mark.matrix)


def bytes_by_site(profile: Profile) -> dict[str, int]:
    sites: Counter[str] = Counter()
    for stack in profile.where(lambda stack: NO_SITES.isdisjoint(stack.frames)):
        for frame in stack.frames:
            if frame.startswith("site_"):
                sites[frame.removeprefix("site_")] += stack.count
    return dict(sites)


def require_exact(result: Recording, event: str) -> None:
    rows = [line.split() for line in result.stdout.splitlines()]
    truth = {name: int(held if event == "leak" else asked) for name, asked, held in rows}
    profile = result.folded("--event", event)
    assert truth and bytes_by_site(profile) == truth
    assert not profile.where(lambda stack: stack.marked).samples
    if event == "leak":
        assert not profile.containing("first_block").samples
        assert not profile.containing("first_mapping").samples


def require_exact_family(command: Sequence[Word], **run: Any) -> None:
    result = record([*command, ROUNDS], options=BOTH_EVENTS, **run)
    require_exact(result, "malloc")
    require_exact(result, "leak")


@pytest.mark.vm
@pytest.mark.parametrize("event", ["malloc", slow("leak")])
@pytest.mark.arm64_matrix
def test_each_call_of_glibc_counts_once(event: str) -> None:
    require_exact(record([workload(FAMILY), ROUNDS], options=["-e", event, *EVERY_CALL]), event)


@pytest.mark.parametrize(
    "build", ["musl", "jemalloc", slow("static"), slow("musl-static"), slow("tcmalloc")]
)
@pytest.mark.arm64_matrix
def test_each_call_of_a_linked_allocator_counts_once(build: str) -> None:
    require_exact_family([workload(f"{FAMILY}-{build}")])


@pytest.mark.parametrize(
    "library",
    ["tcmalloc_minimal.so.4", slow("mimalloc.so.2"), slow("tcmalloc.so.4"), slow("jemalloc.so.2")],
)
def test_each_call_of_a_preloaded_allocator_counts_once(library: str) -> None:
    require_exact_family(["env", f"LD_PRELOAD={LIBRARIES}/lib{library}", workload(FAMILY)])


@pytest.mark.matrix
@pytest.mark.parametrize("name", ["tcmalloc", "mimalloc"])
def test_each_call_of_a_newer_allocator_counts_once(name: str) -> None:
    library = harness.matrix("allocators") / f"lib/lib{name}.so"
    require_exact_family(["env", f"LD_PRELOAD={library}", workload(FAMILY)])


@pytest.mark.matrix
def test_jemalloc_is_found_under_any_prefix(tmp_path: Path) -> None:
    names = """malloc calloc realloc free posix_memalign aligned_alloc memalign valloc mallocx
        rallocx dallocx sdallocx malloc_conf"""
    renames = [f"--redefine-sym={name}=_rjem_{name}" for name in names.split()]
    original = workload(f"{FAMILY}-jemalloc-static")
    subprocess.run(["objcopy", *renames, original, tmp_path / "prefixed"], check=True)
    require_exact_family([tmp_path / "prefixed"])


def test_samples_are_weighed_without_bias() -> None:
    rounds, distance = 10_000, 1024
    options = ["-e", "malloc", "--sample-bytes", distance, *harness.LARGE_RING]
    result = record([workload("malloc/churn"), rounds], options=options)
    sites = bytes_by_site(result.profile)
    for site, truth in ("small", 768 * rounds), ("large", 256 * rounds):
        assert abs(sites[site] - truth) < 5.5 * math.sqrt(truth * distance), site
    assert result.stats["samples"] < 1.1 * rounds
    assert "the probes were hit" in result.stderr


def bytes_at_line(profile: Profile, file: str, line: str) -> int:
    return profile.where(lambda s: any(f.endswith(f"{file}:{line})") for f in s.frames)).samples


def test_a_numpy_array_is_charged_to_its_line() -> None:
    command = [program("python3"), workload("malloc/arrays.py")]
    result = record(command, options=["-e", "malloc", *harness.LARGE_RING])
    rows = [line.split() for line in result.stdout.splitlines()]
    profile = result.folded("--lines")
    assert len(rows) == 2
    for line, size in rows:
        assert int(size) <= bytes_at_line(profile, "arrays.py", line) < 1.02 * int(size)


@pytest.mark.parametrize("version", [hotspot_truth.case(version) for version in (17, 21, 25)])
def test_a_direct_buffer_is_charged_to_its_line(version: int) -> None:
    classes = workload("malloc/Buffers.class").parent
    command = [hotspot_truth.jdk(version) / "bin/java", "-cp", classes, "Buffers"]
    with harness.Process(command, ready="ready") as target:
        with harness.recording("-p", target.pid, "-e", "malloc", *harness.LARGE_RING) as result:
            target.send()
            line, size = target.wait_for(r"^(\d+) (\d+)\n").groups()
    profile = result.folded("--lines")
    assert int(size) <= bytes_at_line(profile, "Buffers.java", line) < 1.02 * int(size)


@pytest.mark.matrix
def test_the_totals_of_a_real_program_are_valgrinds() -> None:
    query = """create table t as with recursive c(x) as (select 1 union all select x + 1 from c
        where x < 20000) select x, printf('%d', x * x) y from c; create index i on t(y)"""
    command = [program("sqlite3"), ":memory:", query]
    checked = [program("valgrind"), "--run-libc-freeres=no", *command]
    told = subprocess.run(list(map(str, checked)), capture_output=True, text=True, check=True)
    summary = r"at exit: (\d+) .*\n.* (\d+) allocs.* (\d+) bytes allocated"
    numbers = re.search(summary, told.stderr.replace(",", ""))
    assert numbers, told.stderr
    held, calls, asked = map(int, numbers.groups())
    result = record(command, options=BOTH_EVENTS)
    assert (result.stats["samples"], result.profile.samples) == (calls, asked)
    assert result.folded("--event", "leak").samples == held


@pytest.mark.matrix
def test_jemalloc_is_seen_where_redis_has_inlined_it(tmp_path: Path) -> None:
    folder, socket = harness.matrix("redis-8.8") / "bin", tmp_path / "socket"
    keys, value = 2000, "x" * 1000

    def ask(commands: list[str]) -> str:
        client: list[Word] = [folder / "redis-cli", "-s", socket]
        return subprocess.check_output(list(map(str, client)), input="\n".join(commands), text=True)

    def used_memory() -> int:
        return int(re.findall(r"used_memory:(\d+)", ask(["info memory"]))[0])

    server = [folder / "redis-server", "--port", 0, "--unixsocket", socket, "--save", ""]
    with harness.Process(server, ready="Ready to accept", cwd=tmp_path) as target:
        before = used_memory()
        with harness.recording("-p", target.pid, *BOTH_EVENTS) as result:
            ask([f"set key{key} {value}" for key in range(2 * keys)])
            ask([f"del key{key}" for key in range(keys)])
        grown = used_memory() - before
    assert "inlined" not in result.stderr
    assert result.profile.samples > 2 * keys * len(value)
    # Redis counts its blocks as jemalloc has rounded them, but may free older ones too.
    held = harness.figure("bytes held by Redis", result.folded("--event", "leak").samples)
    assert keys * len(value) < held < 1.05 * harness.figure("by its own count", grown)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (f"{FAMILY}-stripped", "glibc's malloc is linked in without symbols"),
        ("native/chain-go", "Go has an allocator of its own, which -e alloc samples"),
    ],
)
def test_an_allocator_without_probe_points_is_named(
    name: str, message: str, tmp_path: Path
) -> None:
    result = unspool("record", "-e", "malloc", "-o", tmp_path / "out", workload(name), status=1)
    assert len(result.stderr.splitlines()) == 1 and message in result.stderr


@pytest.mark.matrix
def test_the_allocator_of_free_threaded_python_is_named() -> None:
    command = [harness.matrix("python-3.14t") / "bin/python3", "-c", ""]
    result = record(command, options=["-e", "malloc"])
    assert "CPython's mimalloc is compiled into its callers" in result.stderr


@pytest.mark.matrix
@harness.only_on("x86_64", "it knows the first instructions of that libc")
@pytest.mark.parametrize(("function", "is_stepped"), [("malloc", False), ("getppid", True)])
def test_a_plain_probe_says_whether_it_is_stepped(function: str, is_stepped: bool) -> None:
    """Debian's malloc begins with a push, and its getppid with a mov."""
    options = ["-e", f"uprobe:libc:{function}"]
    result = record(["sh", "-c", ":"], options=options, env={"UNSPOOL_DEBUG": "1"})
    hits = result.stats["samples"]
    emulated, stepped = (0, hits) if is_stepped else (hits, 0)
    assert (
        hits and f"{emulated} hits of probes were emulated and {stepped} stepped" in result.stderr
    )


@pytest.mark.matrix
def test_a_stripped_allocator_beside_the_c_library_is_named(tmp_path: Path) -> None:
    stripped = tmp_path / "stripped"
    subprocess.run(["strip", "-o", stripped, workload("malloc/churn-jemalloc")], check=True)
    result = record([stripped, 1], options=["-e", "leak"])
    assert f"{stripped}: jemalloc is linked in without symbols" in result.stderr
