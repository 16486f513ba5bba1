"""What `unspool trace` says to scripts and command lines that are wrong."""

from pathlib import Path

import harness
import pytest
import scripts


def refusal(script: str, *options: harness.Word) -> str:
    result = scripts.trace(script, "--check", *options, status=1)
    assert result.stdout == ""
    return result.stderr


def test_an_error_shows_the_line_a_caret_and_what_was_expected() -> None:
    assert refusal('BEGIN {\r\n\t@x = "é" +;\r\n}') == (
        "-e:2:12: error: expected an expression, found ';'\n @x = \"é\" +;\n           ^\n"
    )


def test_a_long_line_is_cut_around_the_caret() -> None:
    _, line, caret = refusal(f"BEGIN {{ {'$x = 1; ' * 50} oops; {'$x = 1; ' * 50} }}").splitlines()
    assert len(line) < 160 and line[caret.index("^") :].startswith("oops")


WRONG = [
    ("", "expected a probe"),
    ("BEGIN { @x = 1 ", "expected ';' or '}', but the script ends"),
    ('BEGIN { printf("a); }', 'expected a " to close'),
    ("BEGIN { printf(“a”); }", 'expected a plain "'),
    ("BEGIN { /* }", "expected */"),
    ("BEGIN /1 { }", "expected '/' and '{'"),
    ("BEGIN { @x = 99999999999999999999; }", "at most 64 bits"),
    ("BEGIN { @x = 1.5; }", "no floating point"),
    ('BEGIN { printf("%d %d", 1); }', "expected an argument for %d"),
    ('BEGIN { printf("%d", 1, 2); }', "expected a % in the format"),
    ('BEGIN { printf("%s", 1); }', "expected a string, found an integer"),
    ('BEGIN { printf("%n", 1); }', "expected one of d, i, u"),
    ('BEGIN { @x = 1; @x = "a"; }', "expected an integer like those that @x already holds"),
    ("BEGIN { @x[1] = 1; @x[1, 2] = 1; }", "expected 1 key"),
    ("BEGIN { @x = count(); @x = sum(1); }", "the same kind of assignment"),
    ("BEGIN { $x = count(); }", "to be assigned to a map"),
    ("BEGIN { print($x); }", "expected an assignment to $x"),
    ("BEGIN { print(@x); }", "expected an assignment to @x"),
    ("BEGIN { @x = lhist(1, 0, 10, 0); }", "expected the step between 1 and 10"),
    ("BEGIN { @x = sum(); }", "expected sum(VALUE)"),
    ("BEGIN { @x = comm == 1; }", "expected a string to compare"),
    ("BEGIN { @[ustack] = count(); }", "BEGIN runs outside the target"),
    ("BEGIN { print(cpid); }", "cpid needs a command"),
    ("BEGIN { print(curtask->nothing); }", "struct task_struct has no field nothing"),
    ("profile:hz:0 {}", "expected profile:UNIT:NUMBER"),
    ("t:syscalls:sys_enter_wirte {}", "the nearest are syscalls:sys_enter_"),
    ("t:syscalls:sys_enter_write { print(args.nope); }", "expected one of args.__syscall_nr"),
    ("u:CALLS:tick { print(retval); }", "has no retval; expected one of arg0"),
    ("u:CALLS:nothing {}", "no probe matches"),
    ("u:CALLS:tick+1 {}", "at which an instruction of the function starts"),
    ("u:libc:strlen {}", "strlen is an indirect function"),
    ("u:/no/such/file:main {}", "cannot open /no/such/file"),
    (f"u:{__file__}:main {{}}", "expected a 64-bit ELF"),
    # What bpftrace has and we lack is refused by name.
    ("#define N 1\nBEGIN {}", "bpftrace's preprocessor"),
    ("struct a { int b; } BEGIN {}", "bpftrace's 'struct' is not supported"),
    ("kfunc:vfs_read {}", "bpftrace's 'kfunc' is not supported"),
    ("BEGIN { while (1) {} }", "bpftrace's 'while' is not supported"),
    ('BEGIN { system("ls"); }', "bpftrace's system() is not supported"),
    ("BEGIN { @x = (1, 2); }", "bpftrace's tuples are not supported"),
    ("profile:hz:9 { @[ustack(perf)] = 1; }", "bpftrace's stack modes"),
    # Limits.
    ("BEGIN { @x = " + "(" * 5000 + "1; }", "nest at most 200 deep"),
    ("BEGIN { @x = " + "1+" * 5000 + "1; }", "nest at most 200 deep"),
    ("BEGIN { " + "if (1) {" * 5000, "nest at most 200 deep"),
    ("BEGIN {}" * 65, "at most 64 blocks"),
    ("BEGIN { " + "".join(f"@m{i}++;" for i in range(25)) + "}", "at most 24 maps"),
    ("BEGIN { " + "@=hist(1);" * 1000 + "}", "this block is too long"),
    ("BEGIN { " + "".join(f"$s{i} = str(0);" for i in range(99)) + "}", "more than 16384 bytes"),
    ("BEGIN {}" + " " * 70000, "at most 65536 bytes"),
    ("u:libc:* {}", "at most 1024 probes"),
]


@pytest.mark.parametrize(("script", "message"), WRONG, ids=[message for _, message in WRONG])
def test_a_wrong_script_is_refused_with_its_cause(script: str, message: str) -> None:
    assert message in refusal(script)


def test_files_that_are_no_script_are_refused(tmp_path: Path) -> None:
    (tmp_path / "wide.bt").write_text("BEGIN {}", encoding="utf-16")
    for path, message in (
        (tmp_path / "wide.bt", "UTF-16"),
        (tmp_path / "missing.bt", "No such file"),
        ("/dev/zero", "at most 65536 bytes"),
        ("BEGIN { exit(); }", "put -e before it"),
    ):
        assert message in harness.unspool("trace", path, status=1).stderr


def test_a_refused_script_leaves_the_output_file_alone(tmp_path: Path) -> None:
    path = tmp_path / "old.html"
    path.write_text("precious")
    assert "keyed by a stack" in scripts.trace("BEGIN { @ = 1; }", "-o", path, status=1).stderr
    assert path.read_text() == "precious"


def test_output_that_cannot_be_written_is_a_failure() -> None:
    result = scripts.trace("BEGIN { @ = 1; exit(); }", "-o", "/dev/full", status=1)
    assert "No space left" in result.stderr


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["-f", "yaml", "-e", "BEGIN {}"],
        ["-c", "a | b", "-e", "BEGIN {}"],
        ["-c", "", "-e", "BEGIN {}"],
        ["-c", "true", "-a", "-e", "BEGIN {}"],
    ],
)
def test_wrong_usage_has_status_two(words: list[str]) -> None:
    assert "--help" in harness.unspool("trace", *words, status=2).stderr


def test_a_function_of_which_only_an_old_version_can_be_probed_gets_a_warning() -> None:
    result = scripts.trace("uprobe:libc:memcpy {}", "--check")
    assert "only the old version of memcpy is probed" in result.stderr
