"""Runs with more than one -e. The truth is the workload's own count of its calls."""

from pathlib import Path

import harness
import pytest
from harness import record, unspool, workload
from test_probe_events import BURST, CALLS, innermost


@pytest.mark.vm
def test_each_event_keeps_its_own_samples() -> None:
    left, right = (f"uprobe:{workload(CALLS)}:from_{side}" for side in ("left", "right"))
    exits = "syscalls:sys_enter_exit_group"
    events = ["page-faults", left, exits, right, left, "cpu-clock"]
    options = [word for event in events for word in ("-e", event)]
    result = record([workload(CALLS), "burst"], options=[*options, *harness.LARGE_RING])

    assert innermost(result.folded("--event", left), 1) == {"from_left": BURST // 4}
    assert innermost(result.folded("--event", right), 1) == {"from_right": BURST * 3 // 4}
    assert result.folded("--event", exits).samples == 1
    assert result.stats["event"] == "page-faults"
    # The program touches a few dozen pages, so no other event's samples are among these.
    assert 0 < result.stats["samples"] < BURST // 4


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("-e lock -e Wall", 1, "-e lock and -e wall both count waits"),
        ("-e cpu-clock -e page-faults --walk host", 1, "a second -e needs BPF"),
        ("-e malloc --walk host", 1, "-e malloc needs BPF"),
        ("-e alloc --sample-bytes 100", 1, "--sample-bytes is for -e malloc and -e leak"),
        ("-e malloc --sample-bytes -1", 2, "--sample-bytes"),
        ("-e cycles " * 17, 2, "-e can be given at most 16 times"),
    ],
)
def test_events_that_cannot_go_together_are_refused(
    options: str, status: int, message: str, tmp_path: Path
) -> None:
    result = unspool("record", *options.split(), "-o", tmp_path / "out", "true", status=status)
    assert message in result.stderr


def test_an_event_that_finds_no_place_in_the_target_says_so(tmp_path: Path) -> None:
    alone = unspool("record", "-e", "alloc", "-o", tmp_path / "out", "true", status=1)
    assert "-e alloc found nothing to sample" in alone.stderr
    beside = unspool("record", "-e", "cpu-clock", "-e", "alloc", "-o", tmp_path / "out", "true")
    assert "-e alloc found nothing to sample" in beside.stderr
