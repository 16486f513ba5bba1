"""`--hide`, `--qualified` and namesakes in `trace`, `stack` and `top`, on a Python program."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import harness
import pytest
import scripts
import snapshots
import terminal
from harness import Word, unspool

SHOP = Path(__file__).parents[1] / "workloads/export/shop"
WRITES = "tracepoint:syscalls:sys_enter_pwrite64"


@pytest.fixture
def shop() -> Iterator[harness.Process]:
    command = [harness.program("python3"), "-B", SHOP / "main.py"]
    with harness.Process(command, ready="ready") as process:
        yield process


def trace_writes(
    shop: harness.Process, action: str, *options: Word
) -> subprocess.CompletedProcess[str]:
    script = f"{WRITES} {{ {action} }}"
    with harness.start("trace", "-p", shop.pid, "-e", script, *options, ready="(?i)attach") as run:
        shop.send("write")
        shop.wait_for("done")
        assert run.stop() == 0
        return subprocess.CompletedProcess([], 0, run.stdout, run.stderr)


def by_frames(entries: dict[str, object]) -> dict[tuple[str, ...], object]:
    return {tuple(re.findall(r"^ +(.*)", key, re.MULTILINE)): each for key, each in entries.items()}


def test_trace_hides_before_it_limits_and_merges_what_becomes_equal(shop: harness.Process) -> None:
    functions = ["count()", *(f"{name}(args.pos)" for name in ("sum", "min", "max", "avg", "hist"))]
    action = "".join(f"@{call[:3]}[ustack(5)] = {call};" for call in functions)
    run = trace_writes(shop, action, "--hide", "native", "-f", "json")
    maps = {name: by_frames(entries) for name, entries in scripts.maps_in(run.stdout).items()}
    billing, search = (
        (f"run ({name}.py)", "writes", "nested", "nested", "nested")
        for name in ("billing", "search")
    )
    assert maps["@cou"] == {billing: 2, search: 2}
    assert maps["@sum"] == {billing: 30, search: 700}
    assert maps["@min"] == {billing: 10, search: 300}
    assert maps["@max"] == {billing: 20, search: 400}
    assert maps["@avg"] == {billing: 15, search: 350}
    assert maps["@his"][search] == [{"min": 256, "max": 511, "count": 2}]
    assert "--hide" not in run.stderr


def test_trace_counts_each_line_by_itself(shop: harness.Process) -> None:
    action = '@[ustack(1)] = sum(args.pos); printf("at%s", ustack(1));'
    text = trace_writes(shop, action, "--hide", "native", "--lines").stdout
    sums = {("billing", "5"): "10", ("billing", "6"): "20"}
    sums |= {("search", "5"): "300", ("search", "6"): "400"}
    place = rf" +run \({re.escape(str(SHOP))}/(\w+)\.py:(\d+)\)\n"
    found = re.findall(rf"@\[\n{place}\]: (\d+)", text)
    assert {(name, line): value for name, line, value in found} == sums
    assert re.findall(f"at\n{place}", text) == list(sums)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {"run": 400}),
        (["--qualified"], {"run (billing.py)": 20, "run (search.py)": 400}),
        (
            ["--lines"],
            {f"run ({SHOP}/billing.py:{line})": at for line, at in ((5, 10), (6, 20))}
            | {f"run ({SHOP}/search.py:{line})": at for line, at in ((5, 300), (6, 400))},
        ),
    ],
)
def test_trace_merges_entries_as_folded_output_names_them(
    shop: harness.Process, options: list[str], expected: dict[str, int]
) -> None:
    action = "@[ustack(1)] = max(args.pos);"
    text = trace_writes(shop, action, "--hide", "native", "-f", "folded", *options).stdout
    assert {name: int(n) for name, n in re.findall(r";(.*) (\d+)", text)} == expected


def test_trace_says_once_that_a_limit_cut_off_all_python_frames(shop: harness.Process) -> None:
    run = trace_writes(shop, "@[ustack(2)] = count();")
    assert "run" not in run.stdout
    assert len(re.findall(r"ustack\(2\) .* python frame.*--hide native", run.stderr)) == 1


def wait_in(shop: harness.Process, module: str) -> None:
    shop.send(f"wait {module}")
    shop.wait_for("busy")
    harness.wait_until(lambda: harness.thread_states(shop.pid) == ["S"], "it to wait")


def test_stack_hides_layers_and_qualifies_names(shop: harness.Process) -> None:
    def frames(*options: Word) -> list[str]:
        return snapshots.parse(unspool("stack", "-p", shop.pid, *options).stdout)[0].frames

    wait_in(shop, "search")
    assert "Py_BytesMain" in frames()
    assert frames("--hide", "native") == ["<module>", "wait", "run"]
    without_vm = frames("--hide", "runtime")
    assert "Py_BytesMain" not in without_vm
    assert without_vm[-2] == "run"
    assert "select" in without_vm[-1]
    text = unspool("stack", "-p", shop.pid, "--hide", "native", "--qualified").stdout
    assert f"  run (search.py) ({SHOP}/search.py:5)  [python" in text


def test_stack_says_when_it_hides_every_frame() -> None:
    with harness.Process(["sh", "-c", "echo ready; read line"], ready="ready") as idle:
        text = unspool("stack", "-p", idle.pid, "--hide", "native").stdout
    assert text.endswith("\n  [all frames are hidden]\n")


def test_tops_table_hides_layers_and_keeps_namesakes_apart(shop: harness.Process) -> None:
    shop.send("spin billing search")
    run = harness.unspool_until(
        lambda: harness.wait_for_samples(shop.pid, 300, hz=harness.HZ),
        *("top", "-F", harness.HZ, "-p", shop.pid, "-d", "1h"),
        *("--hide", "kernel,native", "--qualified"),
    )
    names = re.findall(r"% +python \w+ +(\S+ \S+)", run.stdout)
    assert set(names[:2]) == {"run (billing.py)", "run (search.py)"}
    assert "spin (main.py)" in names
    assert not re.search(r"% +(native|kernel)", run.stdout)


def test_a_key_in_top_steps_through_the_layers(shop: harness.Process) -> None:
    harness.require_bpf()
    shop.send("spin billing")
    command: list[Word] = [harness.UNSPOOL, "top", "-F", harness.HZ, "-p", shop.pid]
    with terminal.running([*command, "--hide", "kernel,native"]) as screen:
        screen.wait_for(r"hiding kernel,native (.*\n)+.*FUNCTION.*\n.*python \w+ +run\b")
        screen.press("H")
        screen.wait_for(r"Hz  -p(.*\n)+.*% +native")
        screen.press("H", "5")
        screen.wait_for(r"hiding kernel,native,runtime (.*\n)+▏<module> *\n▏spin *\n▏run")
        screen.press("p", "w")
        saved = harness.Recording(
            screen.folder / screen.wait_for(r"Saved as (\S+) with the hid")[1]
        )
        assert saved.profile.containing("Py_BytesMain").samples
        screen.press("?")
        screen.wait_for(r"H +hide(.*\n)+ +TOTAL")


def test_top_stays_with_a_function_as_namesakes_come_and_go(shop: harness.Process) -> None:
    harness.require_bpf()
    shop.send("spin billing")
    command: list[Word] = [harness.UNSPOOL, "top", "-F", harness.HZ, "-p", shop.pid]
    with terminal.running([*command, "--hide", "kernel,native", "--window", "1s"]) as screen:
        screen.wait_for(r"FUNCTION.*\n.* run +billing.py")
        screen.press("p", "/", "^run$", "Enter", "Enter", "p")
        screen.wait_for(r" run \(self .*\nCalled by\n.* spin\b")
        shop.send("spin billing search")
        screen.wait_for(r" run \(billing.py\) \(self .*\nCalled by\n.* spin\b")
        shop.send("spin search")
        screen.wait_for(r"No recent sample has run \(billing.py\)\.")


def test_top_shows_the_call_that_waited_and_whose_it_was(shop: harness.Process) -> None:
    wait_in(shop, "billing")
    table = unspool("top", "--once", "-d", "1500ms", "-e", "off-cpu", "-p", shop.pid).stdout
    assert re.match(r".*\n +100.0% +100.0% +native +\S*select\S* +under run\n", table)
    assert "schedule" not in table
