"""The memory that `unspool agent` holds for samples on their way out."""

import re
from pathlib import Path

import agents
import backends
import harness


def test_a_flood_of_stacks_ends_intervals_early_and_is_counted(tmp_path: Path) -> None:
    options = ["-F", 999, "--interval", "10m"]
    held = []

    with (
        harness.Process([harness.workload("agent/wander")], ready="ready") as flood,
        agents.running(tmp_path, *options, "-p", flood.pid) as (agent, url),
    ):

        def has_rotated() -> bool:
            held.append(backends.metrics(url)["unspool_buffered_bytes"])
            return len(agents.intervals(tmp_path, "unspool")) >= 4

        agent.wait_until(has_rotated, "four intervals ended")
        metrics = backends.metrics(url)
        assert agent.stop() == 0
    assert 0 < metrics["unspool_memory_bytes"] < metrics["unspool_memory_limit_bytes"] == 256 << 20
    assert metrics['unspool_given_up_total{kind="names"}'] == 0
    assert 0 < max(held) < 14 << 20  # the open interval, the writer and the list of files
    taken, gone, left = re.findall(r"(\d+) samples.* (\d+) dropped, (\d+) in", agent.stderr)[0]
    assert int(taken) == int(gone) + int(left)
    assert sum(agents.intervals(tmp_path, "unspool").values()) == int(left)


def test_the_oldest_make_room_among_more_files_than_the_agent_lists(tmp_path: Path) -> None:
    names = [f"unspool-20240101T000000.{number:09}Z-2.data" for number in range(20_000)]
    (tmp_path / "byte").write_bytes(b"x")
    for name in names:
        (tmp_path / name).hardlink_to(tmp_path / "byte")  # far cheaper than a file of its own
    with (
        harness.Process(["sleep", 600]) as idle,
        agents.running(tmp_path, "--max-size", "9KiB", "-p", idle.pid) as (_, url),
    ):
        metrics = backends.metrics(url)
        assert sorted(path.name for path in tmp_path.glob("*.data")) == names[-9216:]
    assert metrics["unspool_folder_samples"] == 2 * 9216
    assert metrics['unspool_dropped_samples_total{reason="full"}'] == 2 * (20_000 - 9216)
