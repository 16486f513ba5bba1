"""The answer comes first: hidden layers, the leading lines, the order of rows, and waits."""

import json
import re
from pathlib import Path

import harness
import pytest
from harness import Recording, unspool
from recordings import SECOND, TRUNCATED, Fields, counts, fabricate, frame, stack

VM, LIBC = "/usr/lib/libpython3.11.so.1.0", "/usr/lib/libc.so.6"


def python(name: str, file: str, line: int = 2) -> Fields:
    return frame(name, "python", "interpreted", file=file, first_line=1, line=line)


def kernel(*names: str) -> list[Fields]:
    return [frame(name, "kernel") for name in names]


START = [
    frame("main", module="/usr/bin/python3.11"),
    python("<module>", "/usr/bin/server"),
    python("serve", "/usr/lib/python3/dist-packages/server/loop.py"),
]
REPORT = [*START, python("report", "/srv/app.py", line=12)]


@pytest.fixture(scope="module")
def service(tmp_path_factory: pytest.TempPathFactory) -> Recording:
    stacks = [
        stack([*REPORT, frame("Py_DECREF", module=VM)], 30),
        stack([*REPORT, frame("compare", module=VM), frame("memcmp", module=LIBC)], 20),
        stack([*REPORT, python("deepcopy", "/usr/lib/python3.11/copy.py")], 25),
        stack([*START, frame("write", module=LIBC), *kernel("vfs_write")], 15),
        stack([frame("[truncated: no unwind info]", "none", flags=TRUNCATED), "lost"], 6),
        stack([frame("itable stub", "java")], 4),
    ]
    return fabricate(tmp_path_factory.mktemp("leads") / "service.data", stacks)


@pytest.mark.parametrize(
    ("layers", "ends"),
    [
        ("kernel", {"Py_DECREF": 30, "memcmp": 20, "write": 15, "lost": 6, "itable stub": 4}),
        ("runtime", {"report": 30, "memcmp": 20, "vfs_write": 15, "lost": 6, "app": 4}),
        ("native", {"report": 50, "vfs_write": 15, "[truncated: no unwind info]": 6, "app": 4}),
        (
            "Kernel, native,runtime,",
            {"report": 50, "serve": 15, "[truncated: no unwind info]": 6, "app": 4},
        ),
    ],
)
def test_hidden_layers_fold_into_their_callers(
    service: Recording, layers: str, ends: dict[str, int]
) -> None:
    found = counts(service.report("-f", "folded", "--hide", layers))
    assert {line.split(";")[-1]: count for line, count in found.items()} == ends | {"deepcopy": 25}


def test_hiding_applies_to_a_diff_and_to_other_formats(service: Recording, tmp_path: Path) -> None:
    after = fabricate(tmp_path / "b.data", [stack([*REPORT, frame("Py_DECREF", module=VM)], 900)])
    text = unspool("diff", service.path, after.path, "--hide", "native").stdout
    assert "report\n" in text and "Py_DECREF" not in text
    for form in "json", "firefox", "text":
        assert "memcmp" in service.report("-f", form)
        assert "memcmp" not in service.report("-f", form, "--hide", "native")


@pytest.mark.parametrize("options", ["--hide java", "--hide ,", "--sort size"])
def test_an_unknown_choice_lists_the_known_ones(service: Recording, options: str) -> None:
    message = unspool("report", service.path, *options.split(), status=2).stderr
    assert "kernel, native and runtime" in message or "self, total or name" in message


def test_the_report_and_the_summary_lead_with_managed_functions(service: Recording) -> None:
    lead = """Hottest managed functions, each with the native code that it calls:
 75.0%  report (app.py), with the libraries that it calls
 25.0%  deepcopy (copy.py), under report (app.py)
 15.0%  serve (loop.py)
"""
    assert service.report().split("\n\n")[1] + "\n" == lead
    assert service.stderr.startswith(lead)
    assert "Hottest managed" not in service.report("--flat") + service.report("--tree")


def test_a_native_profile_has_no_such_lines(tmp_path: Path) -> None:
    recording = fabricate(tmp_path / "a.data", [stack(["main", "work"], 10)])
    assert "managed" not in recording.report() + recording.stderr


def test_a_function_whose_time_is_spread_over_a_library_still_leads(tmp_path: Path) -> None:
    library = "/venv/lib/python3.11/site-packages/jinja/nodes.py"
    stacks = [stack([*REPORT, python(f"visit_{i}", library)], 1) for i in range(40)]
    stacks += [stack([*START, python(f"parse_{i}", library)], 10) for i in range(6)]
    assert (
        fabricate(tmp_path / "a.data", stacks).stderr.splitlines()[1].startswith(" 40.0%  report")
    )


@pytest.mark.parametrize(
    ("order", "names"),
    [
        ("self", ["Py_DECREF", "deepcopy", "memcmp"]),
        ("total", ["<module>", "main", "serve", "report", "Py_DECREF"]),
        ("NAME", ["deepcopy", "itable stub", "lost"]),
    ],
)
def test_the_table_can_be_sorted(service: Recording, order: str, names: list[str]) -> None:
    rows = service.report("--flat", "--sort", order).partition("FUNCTION\n")[2].splitlines()
    assert [row[52:] for row in rows[: len(names)]] == names


@pytest.mark.parametrize(
    ("options", "samples"),
    [
        ("--match app.py", 75),
        ("--match /python3\\.11/.*py$", 25),
        ("--match libc.so", 35),
        ("--match app.py --exclude copy.py", 50),
        ("--match dist-packages", 90),
        ("--exclude copy", 75),
        ("--match serve --exclude server/", 0),
    ],
)
def test_a_filter_that_no_name_has_matches_files(
    service: Recording, options: str, samples: int
) -> None:
    assert json.loads(service.report("--stats", *options.split()))["samples"] == samples


def test_a_wait_is_shown_by_its_call_and_the_function_that_made_it(tmp_path: Path) -> None:
    def wait(frames: list[Fields], seconds: int, entry: str = "entry_SYSCALL_64") -> Fields:
        return stack([*frames, *kernel(entry, "schedule", "__schedule")], seconds, weight=SECOND)

    lock = [frame(name, module=LIBC) for name in ("pthread_cond_wait", "__futex_wait")]
    stacks = [
        wait([*START, frame("epoll_wait", module=LIBC)], 5),
        wait([*REPORT, python("Queue.get", "/usr/lib/python3.11/queue.py"), *lock], 3),
        wait([*REPORT, frame("memcpy", module=LIBC)], 2, "asm_exc_page_fault"),
    ]
    recording = fabricate(tmp_path / "a.data", stacks, event="off-cpu")
    lead = """Longest waits of the program's own code:
 30.0%     3.00 s  pthread_cond_wait in Queue.get, under report (app.py:12)
 20.0%     2.00 s  a page fault, under report (app.py:12)
"""
    text = recording.report("--flat")
    assert lead in text and "5.00 s  epoll_wait, under serve (loop.py:2)\n" in text
    assert recording.stderr.startswith(lead) and "__schedule" not in text + recording.stderr
    assert re.search(r"30\.0% +30\.0% +3\.00 s  native +pthread_cond_wait\n", text)
    assert "__schedule" in recording.report("--tree")
    assert "Queue.get, under report" in recording.report("--hide", "kernel,native")


@pytest.mark.parametrize("event", ["off-cpu", "wall"])
@pytest.mark.parametrize(
    ("program", "source", "expected"),
    [
        (
            "/usr/bin/python3",
            "import time\ndef nap(): time.sleep(0.5)\nnap()",
            r"clock_nanosleep, under nap \(a:2\)",
        ),
        ("ruby", "def nap = sleep(0.5)\nnap", r"in Kernel#sleep, under Object#nap \(a:1\)"),
    ],
)
def test_a_real_wait(tmp_path: Path, event: str, program: str, source: str, expected: str) -> None:
    harness.require_bpf()
    (tmp_path / "a").write_text(source)
    command = [harness.program(program), tmp_path / "a"]
    summary = unspool("record", "-e", event, "-o", tmp_path / "a.data", "--", *command).stderr
    for text in summary, Recording(tmp_path / "a.data").report():
        assert re.search(f"own code:\n.*{expected}\n", text), text


@pytest.mark.parametrize("event", ["off-cpu", "wall"])
def test_a_wait_that_began_before_the_run(tmp_path: Path, event: str) -> None:
    harness.require_bpf()
    (tmp_path / "a").write_text("import time\ndef nap(): time.sleep(1000)\nnap()")
    with harness.Process(["/usr/bin/python3", tmp_path / "a"]) as sleeper:
        channel = Path(f"/proc/{sleeper.pid}/wchan")
        sleeper.wait_until(lambda: "nanosleep" in channel.read_text(), "it slept")
        options = "-e", event, "-p", sleeper.pid, "-d", "0.3", "-o", tmp_path / "a.data"
        summary = unspool("record", *options).stderr
    report = Recording(tmp_path / "a.data").report("--flat")
    for text in summary, report:
        assert re.search(r"own code:\n100\.0% .* clock_nanosleep, under nap \(a:2\)\n", text), text
    assert re.search(r"FUNCTION\n *100\.0% .* native +clock_nanosleep\n", report), report
