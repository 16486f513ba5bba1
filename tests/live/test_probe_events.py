"""Uprobes and USDT probes as the event of a profile. The truth is the workload's own call count."""

import os
import shutil
from collections import Counter
from pathlib import Path

import harness
import pytest
from harness import Process, Profile, record, recording, unspool, workload

CALLS = "script/calls"
BURST = 4000  # calls of tick(), a quarter of them through from_left()
THREADS = 4
FORKS = 3


def record_calls(event: str, mode: str) -> harness.Recording:
    return record([workload(CALLS), mode], options=["-e", event, *harness.LARGE_RING])


def innermost(profile: Profile, depth: int) -> dict[str, int]:
    """Samples by the names of their innermost frames."""
    counts: Counter[str] = Counter()
    for stack in profile:
        counts[";".join(stack.frames[-depth:])] += stack.count
    return dict(counts)


@pytest.mark.arm64_matrix
def test_a_uprobe_takes_one_whole_sample_at_every_call() -> None:
    result = record_calls(f"uprobe:{workload(CALLS)}:tick", "burst")
    assert innermost(result.profile, 4) == {
        "main;burst;from_left;tick": BURST // 4,
        "main;burst;from_right;tick": BURST * 3 // 4,
    }
    assert (result.stats["complete"], result.stats["lost"]) == (BURST, 0)


def test_wildcards_and_an_empty_file_name_match_in_the_command() -> None:
    result = record_calls("u::from_*", "burst")
    assert innermost(result.profile, 1) == {"from_left": BURST // 4, "from_right": BURST * 3 // 4}


def test_a_library_is_found_by_its_short_name_and_children_are_followed() -> None:
    result = record_calls('uprobe:libc:"syscall"', "forks")
    assert innermost(result.profile, 3) == {"from_left;tick;syscall": FORKS}


@pytest.mark.parametrize(("probe", "hits"), [("shop:order", 9), ("places", 5), ("guarded", 1)])
def test_a_usdt_probe_is_sampled_at_all_its_sites_and_its_semaphore_is_set(
    probe: str, hits: int
) -> None:
    result = record_calls(f"usdt:{workload(CALLS)}:{probe}", "values")
    assert [result.stats[key] for key in ("samples", "complete", "lost")] == [hits, hits, 0]


def code_of(pid: int, program: Path) -> bytes:
    """The program's instructions as they are in a process, with any breakpoints."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if " r-xp " in line and line.endswith(str(program)):
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            with Path(f"/proc/{pid}/mem").open("rb") as memory:
                return os.pread(memory.fileno(), end - start, start)
    raise AssertionError(f"{program} is not mapped")


def test_a_running_target_is_probed_in_all_threads_and_no_other_process_is(tmp_path: Path) -> None:
    program = Path(shutil.copy(workload(CALLS), tmp_path))
    with (
        Process([program, "threads"], ready="ready") as target,
        Process([program, "threads"], ready="ready") as bystander,
    ):
        untouched = code_of(bystander.pid, program)
        options = ("-p", target.pid, "-e", "uprobe:calls:tick", *harness.LARGE_RING)
        with recording(*options, until_exit=True) as result:
            assert code_of(target.pid, program) != untouched
            assert code_of(bystander.pid, program) == untouched
            bystander.send()
            assert bystander.wait() == 0
            target.send()
    assert innermost(result.profile, 1) == {"tick": THREADS * BURST + FORKS}
    assert result.stats["lost"] == 0


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("uprobe:tick", "expected uprobe:FILE:FUNCTION"),
        ("usdt:a:b:c:d", "expected usdt:FILE[:PROVIDER]:NAME"),
        ("uprobe:/no/such/file:tick", "cannot open /no/such/file: No such file"),
        ("uprobe::no_such_function", "no probe matches no_such_function in "),
        ("uprobe::tikc", "; the nearest: tick"),
        ("uprobe:libpthread:pthread_craete", "libc.so.6; the nearest: pthread_create"),
        ("uprobe:app.py:handle", "cannot match a Python function"),
        ("uprobe:app.jar:Main.run", "cannot match a Java function"),
        ("uprobe::tick+1", "expected an offset at which an instruction of the function starts"),
        ("uprobe:libc:*", "matches more than 1024 probes"),
        ("uprobe:libc:strlen", "strlen is an indirect function"),
    ],
)
def test_a_bad_probe_is_refused_with_its_cause(event: str, message: str, tmp_path: Path) -> None:
    command = ("--", workload(CALLS), "once")
    result = unspool("record", "-e", event, "-o", tmp_path / "out", *command, status=1)
    assert message in result.stderr


def test_probes_that_take_much_of_the_targets_time_are_warned_of() -> None:
    # Each hit takes longer than the two system calls that dd makes for it.
    calls = 100_000
    copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={calls}", "status=none"]
    often = record(copy, options=["-e", "uprobe:libc:write", *harness.LARGE_RING])
    assert f"the probes were hit {calls} times and took about" in often.stderr
    seldom = record(copy, options=["-e", "uprobe:libc:exit"])
    assert seldom.stats["samples"] == 1
    assert "the probes were hit" not in seldom.stderr


@pytest.mark.parametrize(
    ("command", "action"), [("record", ""), ("trace", " { @[ustack] = count() }")]
)
def test_a_program_loses_its_probes_before_it_is_written_in_place(
    command: str, action: str, tmp_path: Path
) -> None:
    """The kernel would put the breakpoints of the old code into the middle of new instructions."""
    program = shutil.copy(workload(CALLS), tmp_path / "program")
    script = f"{program} forks && cp {workload(CALLS)} {program} && {program} forks"
    options = ["-e", f"uprobe:{program}:tick{action}", "-f", "folded"]
    result = unspool(command, *options, "--", "sh", "-c", script)
    assert Profile.parse(result.stdout).samples == FORKS
    assert "program is being written" in result.stderr
