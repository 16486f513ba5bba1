"""`unspool top` with the memory events, in tmux. The workload does only what the test asks for."""

import re
from collections.abc import Iterator

import agents
import harness
import pytest
import terminal
from agents import Errands
from harness import Word, unspool, workload


@pytest.fixture
def errands() -> Iterator[Errands]:
    harness.require_bpf()
    with agents.errands() as started:
        started.do(f"load {workload('agent/thrower.so')}")
        yield started


def test_it_follows_what_is_held_now_and_steps_through_events(errands: Errands) -> None:
    """A block has 1,000 bytes. The window is long, so that no count depends on speed."""
    options = "-e leak -e exception -e malloc --sample-bytes 0 --window 1h".split()
    command: list[Word] = [harness.UNSPOOL, "top", "-p", errands.pid, *options]
    with terminal.running(command, width=100) as screen:
        screen.wait_for(r"^unspool top +leak +exception +malloc ")
        errands.do("hold 1024", "churn 2048", "throw 7")
        screen.wait_for(r"^ +100.0% +100.0% +1000 KiB [_▁-█]{8} .* hold\b")
        errands.do("release 768")
        screen.wait_for(r"^250 KiB held, (.*\n)+.* 250 KiB .* hold\b")
        assert "churn" not in screen.screen()

        screen.press("w")
        saved = harness.Recording(screen.folder / screen.wait_for(r"Saved as (\S+)")[1])
        assert saved.stats["event"] == "leak"
        assert saved.report("-f", "folded", "--match", "^hold$").endswith(";hold 256000\n")

        screen.press("e", "6")
        screen.wait_for(r"CLASS +CALLER\n +100.0% +7 +Refusal +under throw_once")
        screen.press("Enter")
        screen.wait_for(r"Called by\n +100.0% .* throw_once")
        screen.press("1")
        screen.wait_for(r"THROWS.*\n +100.0% +100.0% +7 +native +throw_once +Refusal")
        screen.press("e")
        screen.wait_for(r"BYTES.*\n.* 2.0 MiB +native +churn\b.*\n.* 1000 KiB +native +hold\b")

        screen.press("e", "z")
        screen.wait_for(r"^0 B held")
        errands.do("hold 1")
        screen.wait_for(r"^1000 B held")
        errands.process.kill()
        screen.wait_for("TARGET ENDED")
        screen.press("q")
        assert screen.wait_for_exit() == 0


def test_once_prints_a_table_for_each_event() -> None:
    options = "--once -e malloc -e leak --sample-bytes 0".split()
    work = "hold 1024 churn 2048 release 512".split()
    result = unspool("top", *options, "--", workload("agent/errands"), *work)
    _, allocated, held = re.split(r"(?m)^Event (?:malloc|leak)\n", result.stdout)
    assert re.search(r"2.0 MiB +native +churn\b.*\n.* 1000 KiB +native +hold\b", allocated)
    assert re.search(r"100.0% +500 KiB .* hold\b", held) and "churn" not in held


def test_the_view_of_classes_needs_an_event_that_has_them() -> None:
    result = unspool("top", "--view", "classes", "-e", "malloc", "--", "true", status=2)
    assert "the view of classes needs -e alloc or -e exception" in result.stderr
