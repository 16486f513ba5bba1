"""What `unspool trace` says to scripts and command lines that are wrong."""

import re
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
    ("BEGIN { break; }", "expected a loop around this"),
    ("BEGIN { @m = 1; for ($e : @m) {} }", "expected a map that has keys"),
    ("BEGIN { $t = (1, 2); print($t.2); }", "expected an element from 0 to 1"),
    ('BEGIN { $t = (1, 2); $t = (1, "a"); }', "expected a tuple like the one"),
    ("BEGIN { @ = hist(1, 1); @ = hist(1, 2); }", "the number of bits that @ has elsewhere"),
    ("BEGIN { if (1) { let $x = 1; } print($x); }", "expected an assignment to $x above"),
    ("macro f() { $x } BEGIN { $x = 1; f(); }", "expected an assignment to $x above this"),
    ("macro f($x) { $x++ } BEGIN { f(1); }", "expected f($x)"),
    ("#if 1\nBEGIN {}", "expected an #endif"),
    ("#endif\nBEGIN {}", "expected an #if above"),
    ("#if 1\n#error too old\n#endif\nBEGIN {}", "#error too old"),
    ("# a note\nBEGIN {}", "comments start with //"),
    ("#define F(a, b) a\nBEGIN { print(F(1)); }", "expected 2 arguments for F, found 1"),
    ("struct a { struct a inside; } BEGIN {}", "expected a definition of struct a above"),
    ('BEGIN { print(pton("1.2.3")); }', "expected an IPv4 or IPv6 address"),
    ('BEGIN { printf("%r", 1); }', "expected the result of buf()"),
    ('t:sched:sched_switch { print(reg("ip")); }', "reg does not work in tracepoint"),
    ("config = { missing_probes = error } u:CALLS:tick, u:CALLS:no {}", "no probe matches no"),
    ("config = { missing_probes = ignore } u:CALLS:no {}", "none of the script's probes exists"),
    ('config = { everywhere = "sched*" } BEGIN {}', "matches none of the script's probes"),
    ('BEGIN { system("ls"); }', "system() runs a command as this user, so it needs --unsafe"),
    ('u:CALLS:tick { signal("KILL"); }', "signal() can stop or kill the target, so it needs"),
    ("u:CALLS:tick { override(0); }", "override() keeps a function of the kernel from running"),
    # What bpftrace has and we lack is refused by name.
    ("iter:task {}", "bpftrace's 'iter' is not supported"),
    ("watchpoint:0x10:8:w {}", "bpftrace's 'watchpoint' is not supported"),
    ('import "a.bt"; BEGIN {}', "bpftrace's 'import' is not supported"),
    ('BEGIN { skboutput("a", 0, 0, 0); }', "bpftrace's skboutput() is not supported"),
    ("profile:hz:9 { @[ustack(build_id)] = 1; }", "build_id is not a supported stack mode"),
    ('#include "mine.h"\nBEGIN {}', '#include "FILE" is not supported'),
    ("#define S(a) #a\nBEGIN { print(S(b)); }", "S uses C's # or ##"),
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
    ("BEGIN { " + "while (1) {" * 5 + "}" * 6, "loops may nest at most 4 deep"),
    ("BEGIN { unroll(33) { while (0) {} } }", "at most 32 loops"),
    ("BEGIN { unroll(101) {} }", "expected a count between 1 and 100"),
    ("BEGIN { " + "unroll(100) {" * 20 + "}" * 21, "block is too long: the limit"),
    ("macro f() { f() } BEGIN { f(); }", "none may use itself"),
    ("macro f(x) { x + x } BEGIN { " + "f(" * 30 + "1" + ")" * 30 + "}", "at most 200000 tokens"),
    ("#define F(x) x x\nBEGIN { " + "F(" * 30 + ";" + ")" * 30 + "}", "expand to at most 200000"),
    ("BEGIN { " + "(1," * 9 + "1" + ")" * 9 + "}", "and nest 8 deep"),
]


@pytest.mark.parametrize(("script", "message"), WRONG, ids=[message for _, message in WRONG])
def test_a_wrong_script_is_refused_with_its_cause(script: str, message: str) -> None:
    assert message in refusal(script)


# A mistake is marked with a leading caret here, and is followed by the name that was meant.
MISSPELLED = [
    ("^tracepiont:sched:sched_switch {}", "tracepoint"),
    ("^rawtracepoint:sched_swich {}", "sched_switch"),
    ("BEGIN { ^pritnf(1); }", "print"),
    ("BEGIN { print(^nsces); }", "nsecs"),
    ("BEGIN { print(^TASK_RUNING); }", "TASK_RUNNING"),
    ("BEGIN { print(^PIDTYPE_TGDI); }", "PIDTYPE_TGID"),
    ("BEGIN { $start = 1; $end = 2; print(^$strat); }", "$start"),
    ("BEGIN { @bytes = 1; @count = 1; print(^@byte); }", "@bytes"),
    ("BEGIN { print(curtask.^real_parnet); }", "real_parent"),
    ("BEGIN { print(^sizeof(struct task_strcut)); }", "task_struct"),
    ("BEGIN { print((^uint65)1); }", "uint64"),
    ("macro twice(x) { 2 * x } BEGIN { ^twise(1); }", "twice"),
    ("t:syscalls:sys_enter_write { print(args.^cuont); }", "count"),
    ("config = { ^max_map_key = 1 } BEGIN {}", "max_map_keys"),
    ("^#defnie N 1", "define"),
    ('BEGIN { print(kaddr(^"vfs_raed")); }', "vfs_read"),
    ('u:CALLS:tick { print(reg(^"rspp")); }', "sp"),
]


@pytest.mark.parametrize(("marked", "meant"), MISSPELLED, ids=[meant for _, meant in MISSPELLED])
def test_a_misspelled_name_gets_its_place_and_the_nearest_one(marked: str, meant: str) -> None:
    message = refusal("// The first line.\n" + marked.replace("^", "")).splitlines()[0]
    assert message.startswith(f"-e:2:{scripts.expand(marked).index('^') + 1}: error: ")
    assert meant in re.split("[ ,;]+", message.split("the nearest")[1])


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
