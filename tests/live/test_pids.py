"""What -p takes: pids in any list, and the names of processes.

Every name here is unique, so that it never selects somebody else's process.
"""

import contextlib
import re
import shlex
import shutil
import uuid

import harness
import pytest

WAIT = "import sys; print('ready', flush=True); sys.stdin.read()"


def unique(length):
    return f"u{uuid.uuid4().hex}"[:length]


def chosen(*args):
    text = harness.unspool("stack", *args).stdout
    return sorted(map(int, re.findall(r"^Process (\d+) ", text, re.MULTILINE)))


@contextlib.contextmanager
def cats(folder, name, count=1):
    """Processes of a program with this name. Yields their pids."""
    shutil.copy(harness.program("cat"), folder / name)
    with contextlib.ExitStack() as stack:
        started = [stack.enter_context(harness.Process([folder / name])) for _ in range(count)]
        yield sorted(each.pid for each in started)


@pytest.mark.parametrize("separator", [",", " ", "\t", "\n", "\r\n", ", ", " ,\n"])
def test_pids_may_have_any_separator(separator, tmp_path):
    with cats(tmp_path, unique(10), 3) as pids:
        assert chosen("-p", separator.join(map(str, [*pids, pids[0], ""]))) == pids


def test_names_and_pids_mix_and_repeat(tmp_path):
    first, second = unique(10), unique(10)
    with cats(tmp_path, first, 2) as pair, cats(tmp_path, second) as (single,):
        everybody = sorted([*pair, single])
        for value in f"{first},{second}", f"{first} {single}", f"{single}\r\n{first}\r\n":
            assert chosen("-p", value) == everybody
        assert chosen("-p", first, "-p", single) == everybody
        said = harness.unspool("stack", "-p", first).stderr
    assert f"2 processes: {pair[0]}, {pair[1]}" in said


def test_further_pids_may_come_as_operands(tmp_path):
    with cats(tmp_path, unique(10), 3) as pids:
        assert chosen("-p", *pids, "--hidden") == pids
        harness.unspool("record", "-p", *pids, "-d", "10ms", "-o", tmp_path / "out")
    target = harness.Recording(tmp_path / "out").stats["target"]
    assert target == "-p " + ",".join(map(str, pids))


def test_trace_takes_them_as_pids_unless_its_script_reads_parameters(tmp_path):
    script = tmp_path / "reads.bt"
    script.write_text('tracepoint:syscalls:sys_enter_write { printf("in %d\\n", pid); exit(); }')
    command = [harness.program("cat")]
    with harness.Process(command) as first, harness.Process(command) as second:
        pids = ("-p", first.pid, second.pid)
        for arguments in (*pids, script), (script, *pids), (*pids, "-e", script.read_text()):
            with harness.start("trace", *arguments) as trace:
                trace.wait_for("Attach")
                second.send()
                assert trace.wait() == 0
                assert f"in {second.pid}" in trace.stdout
        printing = 'BEGIN { printf("got %d\\n", $1); exit(); }'
        assert f"got {second.pid}" in harness.unspool("trace", *pids, "-e", printing).stdout


def test_a_long_name_is_told_from_one_that_begins_alike(tmp_path):
    start = unique(15)
    with cats(tmp_path, f"{start}-one") as one, cats(tmp_path, f"{start}-two") as two:
        assert chosen("-p", f"{start}-one") == one
        assert chosen("-p", tmp_path / f"{start}-two") == two
        assert chosen("-p", start) == sorted(one + two)
        refusal = harness.unspool("stack", "-p", f"{start}-on", status=2).stderr
    assert re.fullmatch(rf"unspool: no process is named .* are {start}-one, .*\n", refusal)


def test_a_script_is_known_by_its_name_and_an_argument_is_no_name(tmp_path):
    name = unique(20)
    (tmp_path / f"{name}.py").write_text(WAIT)
    python = harness.program("python3")
    with (
        harness.Process([python, "-W", "ignore", tmp_path / f"{name}.py"], ready="ready") as script,
        harness.Process([python, "-m", name], cwd=tmp_path, ready="ready") as module,
        harness.Process([python, "-c", WAIT, f"{name}.py", name], ready="ready"),
        harness.Process(["sh", "-c", "echo ready; read line", f"{name}.py"], ready="ready"),
    ):
        assert chosen("-p", f"{name}.py") == [script.pid]
        assert chosen("-p", name) == [module.pid]


def test_a_title_is_a_name_whole_or_by_its_first_words():
    name = unique(8)

    def titled(title):
        return harness.Process([title], executable=harness.program("cat"))

    with titled(f"{name}: master [a, b]") as master, titled(f"{name}: worker 1/2") as worker:
        assert chosen("-p", f"{name}: master [a, b]") == [master.pid]
        assert chosen("-p", f"{name}: worker") == [worker.pid]
        assert chosen("-p", name) == sorted([master.pid, worker.pid])
        refusal = harness.unspool("stack", "-p", f"{name}: {name}x", status=2).stderr
    assert f"named '{name}: {name}x'" in refusal


def test_a_name_never_selects_unspool_or_what_runs_it(tmp_path):
    name = unique(12)
    (tmp_path / name).symlink_to(harness.UNSPOOL)
    line = f"timeout 1000 {shlex.quote(str(tmp_path / name))} stack -p {name}; echo status $?"
    with harness.Process(["sh", "-c", line], ready="status 2") as shell:
        assert "no process is named" in shell.stderr


@pytest.mark.parametrize("words", [[""], [" \r\n"], [","], ["-d", "1"]])
def test_an_empty_value_is_explained(words):
    result = harness.unspool("stack", "-p", *words, status=2)
    assert "pgrep" in result.stderr
