"""A function is its name and its place: in each report, in each language, and across a diff."""

import json
import re
import subprocess
from pathlib import Path

import harness
import pytest
from harness import Recording, unspool
from recordings import Fields, counts, fabricate, frame, stack


def python(name: str, file: str, first_line: int, line: int = 0) -> Fields:
    line = line or first_line + 1
    return frame(name, "python", "interpreted", file=file, first_line=first_line, line=line)


def script(first_line: int, first_column: int = 1, file: str = "/srv/app.js") -> Fields:
    place = {"file": file, "first_line": first_line, "first_column": first_column}
    return frame("<anonymous>", "javascript", "optimized", line=first_line, **place)


def table(recording: Recording, *options: str) -> dict[str, int]:
    """The samples in each function itself, by its label in the text report."""
    text = recording.report("--flat", "--min-percent", "0", *options)
    rows = re.findall(r"^ *[\d.]+% +[\d.]+% +(\d+)  .{22}  (.*)$", text, re.MULTILINE)
    assert len({label for _, label in rows}) == len(rows), text
    return {label: int(samples) for samples, label in rows}


@pytest.fixture(scope="module")
def shop(tmp_path_factory: pytest.TempPathFactory) -> Recording:
    main = python("main", "/srv/main.py", 1)
    stacks = [
        stack([main, python("run", "/srv/billing.py", 3)], 40),
        stack([main, python("run", "/srv/billing.py", 3, line=9)], 33),
        stack([main, python("run", "/srv/search.py", 3)], 27),
    ]
    return fabricate(tmp_path_factory.mktemp("namesakes") / "shop.data", stacks)


def test_namesakes_have_their_own_rows_and_nodes(shop: Recording) -> None:
    assert table(shop) == {"run (billing.py)": 73, "run (search.py)": 27}
    tree = shop.report("--tree")
    assert "├─ run (billing.py)\n" in tree and "└─ run (search.py)\n" in tree and " main\n" in tree


def test_folded_names_change_only_with_qualified(shop: Recording) -> None:
    assert counts(shop.report("-f", "folded")) == {"app;main;run": 100}
    assert counts(shop.report("-f", "folded", "--qualified")) == {
        "app;main (main.py);run (billing.py)": 73,
        "app;main (main.py);run (search.py)": 27,
    }


def test_json_keeps_the_name_and_adds_the_label(shop: Recording) -> None:
    functions = json.loads(shop.report("-f", "json"))["functions"]
    assert [(each["name"], each.get("label"), each["first_line"]) for each in functions] == [
        ("run", "run (billing.py)", 3),
        ("run", "run (search.py)", 3),
        ("main", None, 1),
    ]


def test_the_firefox_profiler_gets_the_labels(shop: Recording) -> None:
    (thread,) = json.loads(shop.report("-f", "firefox"))["threads"]
    names = {thread["stringArray"][name] for name in thread["funcTable"]["name"]}
    assert names == {"main", "run (billing.py)", "run (search.py)"}


def test_go_tool_pprof_keeps_namesakes_apart(shop: Recording, tmp_path: Path) -> None:
    shop.report("-o", tmp_path / "a.pb.gz")
    command = [harness.program("go"), "tool", "pprof", "-top", tmp_path / "a.pb.gz"]
    top = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"730ms 73\.00% .* run \(billing\.py\)\n.*270ms .* run \(search\.py\)\n", top)


@pytest.mark.parametrize(
    ("frames", "labels"),
    [
        (
            [python("run", f"/srv/{folder}/tasks.py", 1) for folder in ("a/x", "b/x", "y")],
            ["run (a/x/tasks.py)", "run (b/x/tasks.py)", "run (y/tasks.py)"],
        ),
        (
            [python("run", file, 1) for file in ("x.py", "/a/x.py", "/a/ax.py", "/p/__init__.py")],
            ["run (x.py)", "run (a/x.py)", "run (ax.py)", "run (p/__init__.py)"],
        ),
        (
            [script(4), script(9, 20), script(9, 61), script(4, file="/srv/db.js")],
            [f"<anonymous> ({at})" for at in ("app.js:4", "app.js:9:20", "app.js:9:61", "db.js:4")],
        ),
        (
            [frame("init", module=f"/lib/lib{name}.so") for name in "ab"],
            ["init (liba.so)", "init (libb.so)"],
        ),
        (
            [frame("init", module="/bin/a", first_column=entry) for entry in (0x10, 0x80)],
            ["init (a+0x10)", "init (a+0x80)"],
        ),
        (
            [python("read", "/srv/io.py", 1), frame("read", module="/lib/libc.so.6")],
            ["read (io.py)", "read (libc.so.6)"],
        ),
    ],
)
def test_a_label_has_as_much_of_the_place_as_is_needed(
    tmp_path: Path, frames: list[Fields], labels: list[str]
) -> None:
    stacks = [stack([each], count) for count, each in enumerate(frames, 1)]
    recording = fabricate(tmp_path / "a.data", stacks)
    assert table(recording) == {label: count for count, label in enumerate(labels, 1)}
    for count, label in enumerate(labels, 1):
        if label != "run (x.py)":  # which is also the end of the next one's path
            assert json.loads(recording.report("--stats", "--match", label))["samples"] == count


def test_one_function_stays_one_however_its_frames_differ(tmp_path: Path) -> None:
    loop = {"module": "/lib/libvm.so", "first_line": 70}
    frames = [
        frame("eval", file="/src/eval.c", line=75, **loop),
        frame("eval", file="/src/cases.inc", line=9, first_file="/src/eval.c", **loop),
        frame("eval", module="/lib/libvm.so", first_column=0x400),
        frame("drop", module="/lib/libvm.so", file="../include/ref.h", line=6, first_line=5),
        frame("drop", module="/lib/libext.so", file="/usr/include/ref.h", line=6, first_line=5),
        python("run", "/srv/a.py", 3),
        frame("run", "python", "baseline", file="/srv/a.py"),
    ]
    recording = fabricate(tmp_path / "a.data", [stack([each]) for each in frames])
    assert table(recording) == {"eval": 3, "drop": 2, "run": 2}


def changes(tmp_path: Path, before: list[Fields], after: list[Fields]) -> list[str]:
    """The rows of a diff. Each frame has the number of samples in its `address`."""
    for name, frames in ("a", before), ("b", after):
        fabricate(tmp_path / name, [stack([each], each["address"]) for each in frames])
    text = unspool("diff", tmp_path / "a", tmp_path / "b").stdout
    return sorted(set(re.findall(r"^ +[-+].*  ((?:run|<anonymous>).*)$", text, re.MULTILINE)))


def hot(each: Fields, samples: int) -> Fields:
    return each | {"address": samples}


def test_a_diff_follows_functions_into_another_folder(tmp_path: Path) -> None:
    def release(number: int, billing: int) -> list[Fields]:
        return [
            hot(python("run", f"/releases/{number}/billing.py", number), billing),
            hot(python("run", f"/releases/{number}/search.py", number), 300),
        ]

    assert changes(tmp_path, release(1, 900), release(2, 100)) == ["run (billing.py)"]


def test_a_diff_follows_functions_that_an_edit_moved(tmp_path: Path) -> None:
    before = [
        hot(script(line), count) for line, count in ((5, 200), (10, 900), (14, 400), (30, 600))
    ]
    after = [
        hot(script(line), count) for line, count in ((5, 200), (10, 100), (19, 400), (35, 600))
    ]
    assert changes(tmp_path, before, after) == ["<anonymous> (app.js:10)"]


def test_a_diff_does_not_take_one_namesake_for_another(tmp_path: Path) -> None:
    steady = [hot(python(name, f"/srv/{name}.py", 1), 100) for name in ("billing", "search")]
    before = [*steady, hot(python("run", "/srv/billing.py", 9), 500)]
    after = [*steady, hot(python("run", "/srv/search.py", 9), 500)]
    assert changes(tmp_path, before, after) == ["run (billing.py)", "run (search.py)"]


def record_sources(tmp_path: Path, sources: dict[str, str], *command: str | Path) -> set[str]:
    """The labels of all functions that a program ran, less those of the interrupts meanwhile."""
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    unspool("record", "-F", "999", "-o", tmp_path / "a.data", "--", *command)
    return set(table(Recording(tmp_path / "a.data"), "--sort", "total", "--hide", "kernel"))


def test_namesakes_in_python(tmp_path: Path) -> None:
    harness.require_bpf()
    module = "def run():\n    return sum(range(3_000_000))\n"
    main = """import billing, search
billing.run(), search.run()
(lambda: sum(range(3_000_000)))()
(lambda: sum(range(3_000_001)))()
"""
    sources = {"billing.py": module, "search.py": module, "main.py": main}
    found = record_sources(tmp_path, sources, "/usr/bin/python3", tmp_path / "main.py")
    assert found >= {
        "run (billing.py)",
        "run (search.py)",
        "<lambda> (main.py:3)",
        "<lambda> (main.py:4)",
    }


def test_namesakes_in_javascript(tmp_path: Path) -> None:
    harness.require_bpf()
    main = """function repeat(f) { for (let i = 0; i < 30; i++) f(); }
repeat(() => Buffer.alloc(4e6).toString("hex"));
repeat(() => "a".repeat(4e6).toUpperCase()); repeat(() => "b".repeat(4e6).toUpperCase());
"""
    found = record_sources(tmp_path, {"a.js": main}, harness.program("node"), tmp_path / "a.js")
    assert found >= {f"<anonymous> (a.js:{at})" for at in ("2", "3:8", "3:53")}


def test_namesakes_in_ruby(tmp_path: Path) -> None:
    harness.require_bpf()
    main = "def work\n  1_000_000.times { |i| i * i }\n  1_000_000.times { |i| i + i }\nend\nwork\n"
    found = record_sources(tmp_path, {"a.rb": main}, harness.program("ruby"), tmp_path / "a.rb")
    assert found >= {f"block in Object#work (a.rb:{line})" for line in (2, 3)}


def test_overloads_in_java(tmp_path: Path) -> None:
    harness.require_bpf()
    main = """public class A {
  static long sum(int n) { long s = 0; while (n-- > 0) s += n; return s; }
  static long sum(long n) { long s = 0; while (n-- > 0) s += n; return s; }
  public static void main(String[] all) throws Exception {
    sum(5_000_000); sum(5_000_000L); last(); System.in.read();
  }
  static void last() { for (int n = 0; n < 5_000_000; n++); }
}"""
    (tmp_path / "A.java").write_text(main)
    subprocess.run([harness.program("javac"), tmp_path / "A.java"], check=True)
    command = [harness.program("java"), "-Xint", "-cp", tmp_path, "A"]
    found = set(table(harness.record_until_sampled(command, "A.last"), "--sort", "total"))
    assert found >= {"A.sum (A.java:2)", "A.sum (A.java:3)"}


@pytest.mark.parametrize("flags", ["-g", "-g -flto -gdwarf-4", "-g -gsplit-dwarf", "-g0"])
def test_static_functions_in_c(tmp_path: Path, flags: str) -> None:
    harness.require_bpf()
    (tmp_path / "loop.inc").write_text("for (volatile int i = 0; i < 20000000; i++);\n")
    for name in "ab":
        body = '{\n#include "loop.inc"\nfor (volatile int i = 0; i < 20000000; i++);\n}'
        caller = (
            "int main(void) { void b(void); run(); b(); }"
            if name == "a"
            else "void b(void) { run(); }"
        )
        (tmp_path / f"{name}.c").write_text(f"static void run(void) {body}\n{caller}\n")
    compiler = [harness.program("gcc"), *flags.split()]
    subprocess.run([*compiler, "a.c", "b.c", "-o", "ab"], cwd=tmp_path, check=True)
    found = {label for label in record_sources(tmp_path, {}, tmp_path / "ab") if label[:3] == "run"}
    assert len(found) == 2, found
    if flags == "-g0":
        assert all(re.fullmatch(r"run \(ab\+0x\w+\)", label) for label in found)
    elif "lto" not in flags:  # which gives them two names
        assert found == {"run (a.c)", "run (b.c)"}


def test_the_cold_part_of_a_function_is_that_function(tmp_path: Path) -> None:
    harness.require_bpf()
    (tmp_path / "a.c").write_text("""
__attribute__((cold, noinline)) void rare(void) { asm(""); }
int main(int count, char **words) {
    for (volatile int i = 0; i < 40000000; i++);
    if (count == 1) { rare(); for (volatile int i = 0; i < 40000000; i++); rare(); }
}""")
    compiler = [harness.program("gcc"), "-O2", "-freorder-blocks-and-partition"]
    subprocess.run([*compiler, "a.c", "-o", "a"], cwd=tmp_path, check=True)
    assert b"main.cold" in (tmp_path / "a").read_bytes()
    assert [
        name for name in record_sources(tmp_path, {}, tmp_path / "a") if name[:4] == "main"
    ] == ["main"]
