"""`--tasks` in each command. The runtimes' own tests check the tasks' stacks and times."""

import re

import agents
import harness
import pytest
from backends import Backend
from test_asyncio import TASKS, record_tasks, started

NEVER = 90_000  # seconds for which each task waits
WALL = ("-e", "wall")


@pytest.fixture(scope="module")
def server():
    """Six tasks wait in call_backend, and two in read_cache."""
    with started("debian", "timed_tasks", 8, NEVER) as target:
        harness.wait_until(lambda: harness.thread_states(target.pid) == ["S"], "it slept")
        yield target.pid


def test_each_task_that_waits_throughout_has_the_whole_runs_time(server):
    recording = record_tasks(server, 0.3, "off-cpu")
    for place, tasks in ("call_backend", 6), ("read_cache", 2):
        microseconds = recording.profile.thread(TASKS).containing(place).samples
        assert microseconds == pytest.approx(tasks * recording.stats["seconds"] * 1e6, rel=0.01)
    assert "left out" not in recording.stderr
    assert "random sample" not in recording.stderr


def test_a_profile_without_them_says_that_they_are_left_out(server):
    with harness.recording("-p", server, *WALL, "-d", 0.2, until_exit=True) as recording:
        pass
    assert not recording.profile.containing("call_backend").samples
    for said in recording.stderr, harness.unspool("report", recording.path).stderr:
        assert "parked asyncio tasks are left out; record with --tasks" in said


def test_a_program_that_has_none_gets_no_such_note():
    assert "--tasks" not in harness.record(["sleep", 0.1], options=WALL).stderr


def test_too_many_tasks_are_sampled_and_the_summary_says_so():
    with started("debian", "timed_tasks", 8000, NEVER) as target:
        recording = record_tasks(target.pid, 0.3)
    for said in recording.stderr, harness.unspool("report", recording.path).stderr:
        assert re.search(r"about \d+ asyncio tasks .* from a random sample", said)


def test_an_event_that_no_parked_task_has_is_refused(server, tmp_path):
    result = harness.unspool("record", "--tasks", "-p", server, "-o", tmp_path / "out", status=1)
    assert "give --tasks with -e wall or -e off-cpu" in result.stderr


def test_the_events_name_may_be_in_any_case(server):
    assert record_tasks(server, 0.1, "Wall").stats["event"] == "wall"


def test_top_shows_them(server):
    result = harness.unspool("top", "--once", "-d", 0.2, "-p", server, *WALL, "--tasks")
    assert "call_backend" in result.stdout


def test_a_diff_shows_where_more_of_them_wait(server):
    before = record_tasks(server, 0.1)
    with started("debian", "timed_tasks", 40, NEVER) as target:
        after = record_tasks(target.pid, 0.1)
    assert "call_backend" in harness.unspool("diff", before.path, after.path).stdout


def test_the_agent_sends_them(server, tmp_path):
    options = *WALL, "--tasks", "--interval", "100ms", "-p", server
    with Backend() as backend, agents.running(tmp_path, backend.option, *options) as (agent, _):
        agent.wait_until(
            lambda: any("call_backend" in sample.frames for sample in backend.samples), "a push"
        )


def test_stack_says_when_there_are_none():
    with harness.Process(["sleep", 600]) as target:
        result = harness.unspool("stack", "--tasks", "-p", target.pid)
    assert "has no parked tasks" in result.stderr
