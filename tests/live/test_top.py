"""`unspool top`, driven in tmux."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import harness
import pytest
import terminal
from harness import Word, unspool
from terminal import Terminal

WIDE_NAME = "計算\x1b]0;owned\x07\n" + "長" * 60 + "終"


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("top") / "busy"
    rename = f"--redefine-sym=to_be_renamed={WIDE_NAME}"
    subprocess.run(["objcopy", rename, harness.workload("export/busy"), path], check=True)
    return path


@pytest.fixture
def busy(program: Path) -> Iterator[int]:
    harness.require_bpf()
    with harness.Process([program], ready="ready") as process:
        yield process.pid


@contextlib.contextmanager
def top(pid: int, *options: Word, env: str = "UNUSED=") -> Iterator[Terminal]:
    command: list[Word] = [env, harness.UNSPOOL, "top", "-F", harness.HZ, "-p", pid, *options]
    with terminal.running(command) as screen:
        screen.wait_for(r"native +hot\b")
        yield screen


def test_functions_open_into_callers_and_callees_and_can_be_sorted(busy: int) -> None:
    with top(busy) as screen:
        screen.wait_for(r"^\d+ samples/s over \d+ s, [\d.]+% complete, 0 lost, own CPU [\d.]+%")
        screen.press("s")
        screen.wait_for(r"▾TOTAL.*\n +0.0% +(9\d|100).\d%")
        screen.press("/", "^hot$", "Enter")
        screen.wait_for(r"FUNCTION.*\n.* hot .*\n\n")
        screen.press("Enter")
        callers = screen.wait_for(r"Called by\n.* (left|right) .*\n.* (left|right) .*\nCalls")
        screen.press("Down", "Enter")
        screen.wait_for(r"(left|right) \(self .*\nCalled by\n +100.0% .* work\b.*\nCalls\n.* hot\b")
        assert set(callers.groups()) == {"left", "right"}
        screen.press("BSpace", "BSpace", "Escape")
        screen.wait_for(r"native +chore")
        screen.press("?")
        screen.wait_for("start counting afresh")
        screen.press("x", "q")
        assert screen.wait_for_exit() == 0


def test_a_thread_can_be_picked_paused_and_saved(busy: int) -> None:
    with top(busy) as screen:
        screen.press("2")
        screen.wait_for(rf"100.0% +\d+% +{busy} +busy")
        screen.press("4")
        screen.wait_for(r"CONTAINER +HOTTEST FUNCTION\n +100.0%")
        screen.press("3", "/", "worker", "Enter")
        screen.wait_for(r"worker \(busy\) +hot")
        screen.press("Enter", "p")
        screen.wait_for(r"PAUSED .* only worker")
        shown = screen.wait_for(r"^ *([\d.]+)% .* hot\b")[1]
        harness.wait_for_cpu(busy, 0.3)
        screen.press("w")
        saved = harness.Recording(screen.folder / screen.wait_for(r"Saved as (\S+)")[1])
        assert {stack.thread for stack in saved.profile} == {"worker"}
        assert re.search(rf"^ *{shown}% .* hot$", saved.report("--flat"), re.MULTILINE)


def test_the_flame_view_moves_and_zooms(busy: int) -> None:
    with top(busy) as screen:
        screen.wait_for(r"native +chore")
        screen.press("5")
        screen.wait_for(r"^▏all *\n▏busy *\n(.*\n)+.*▏chore.*▏left.*▏right")
        screen.press("p", "End")
        screen.wait_for(r"% self +\w+ +\S+\nEnter zoom")
        screen.press("Home", *["Down"] * 4, "Left", "Right", "Enter")
        screen.wait_for(r"^▏work *\n▏left +▏right *\n")
        screen.press("Down", "c")
        screen.wait_for(r"Called by\n.* work")


def test_it_survives_resizing_wide_names_and_no_colour(busy: int) -> None:
    with top(busy, env="NO_COLOR=1") as screen:
        assert len(screen.wait_for("^.*…長+終.*")[0]) < 60
        for keys in "5", "?", "3", "1":
            screen.press(keys)
            for size in (1, 1), (20, 3), (200, 50):
                screen.resize(*size)
                screen.press("PageDown")
        screen.press("Home")
        # tmux passes sizes on with a delay, so only a screen that has both is the last one.
        screen.wait_for(r"\A(?=(.*\n){49}Enter open)(?s:.*)計算\?\]0:owned\?\?長{60}終")
        assert not re.search(r"\x1b\[([\d;]*;)?[349][0-8][;m]", screen.screen("-e"))
        screen.press("3")
        screen.wait_for(r"\?\[2J助手 \(busy\) +chore")
        assert "owned" not in screen.tmux("display", "-p", "#{pane_title}")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGABRT, 134)])
def test_a_signal_leaves_the_terminal_as_it_was(busy: int, number: int, status: int) -> None:
    with top(busy) as screen:
        assert re.search(r"\x1b\[38;5;\d+m", screen.screen("-e"))
        os.kill(screen.pid, number)
        assert screen.wait_for_exit() == status


def test_a_command_that_ends_stays_on_the_screen_and_gives_its_status() -> None:
    harness.require_bpf()
    script = "echo noise; i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; exit 3"
    command: list[Word] = [harness.UNSPOOL, "top", "-F", harness.HZ, "--", "sh", "-c", script]
    with terminal.running(command) as screen:
        screen.wait_for(r"TARGET ENDED(.*\n)+.*% +native")
        screen.press("q")
        assert screen.wait_for_exit() == 3
        assert "noise" not in screen.screen()


def test_without_a_terminal_it_prints_one_table(busy: int) -> None:
    worker = harness.thread_named(busy, "worker")
    run = harness.unspool_until(
        lambda: harness.wait_for_samples(busy, 800, hz=harness.HZ, thread=worker),
        *("top", "-F", harness.HZ, "-p", busy, "-d", "1h", "-l", "thread=worker"),
    )
    heading, hottest, *_ = (line.split() for line in run.stdout.splitlines())
    assert heading == ["SELF", "TOTAL", "KIND", "FUNCTION", "FILE"]
    assert hottest[2:] == ["native", "hot", "busy"]
    assert 70 < float(hottest[0].rstrip("%")) < 95  # six parts in seven
    assert "chore" not in run.stdout
    assert "\x1b" not in run.stdout
    assert re.search(r"\d+ samples of cpu-clock .* complete, 0 lost", run.stderr)


def test_an_idle_target_says_why_there_is_no_table() -> None:
    with harness.Process(["sh", "-c", "echo ready; read line"], ready="ready") as idle:
        result = unspool("top", "--once", "-d", "200ms", "-p", idle.pid, "-e", "major-faults")
    assert not result.stdout
    assert "had no major-faults event" in result.stderr


@pytest.mark.guest_only
def test_the_whole_machine_groups_and_filters_by_container(program: Path) -> None:
    ids = ["a" * 64, "b" * 64]
    with contextlib.ExitStack() as stack:
        pids = []
        for each in ids:
            cgroup = Path(f"/sys/fs/cgroup/docker-{each}.scope")
            cgroup.mkdir(exist_ok=True)
            pids.append(stack.enter_context(harness.Process([program], ready="ready")).pid)
            (cgroup / "cgroup.procs").write_text(str(pids[-1]))

        def both_have_samples() -> None:
            for pid in pids:
                harness.wait_for_samples(pid, 20, hz=49)

        def table(*options: Word) -> str:
            arguments: list[Word] = ["top", "-d", "1h", "-F", 49, *options]
            return harness.unspool_until(both_have_samples, *arguments).stdout

        groups = table("--group-by", "container_id")
        processes = table("--view", "processes", "--label", "container_id=b+")
    assert {name[0] for name in re.findall(r"% +([ab]{12,}) ", groups)} == {"a", "b"}
    assert re.findall(r"% +(\d+) +busy", processes) == [str(pids[1])]
