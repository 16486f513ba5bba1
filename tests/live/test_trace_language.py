"""What scripts give for the parts of the language that Debian 12's bpftrace cannot judge."""

import errno
import json
import os
import random
import signal
import socket
import subprocess
from pathlib import Path

import harness
import pytest
import scripts


def printed(body: str, *options: harness.Word, above: str = "", **run: object) -> list[str]:
    """The lines that statements print in BEGIN."""
    script = f"config = {{ print_maps_on_exit = false }}\n{above}\nBEGIN {{ {body} exit(); }}"
    return scripts.trace(script, *options, **run).stdout.splitlines()


PRINTS = {
    "ranges": (
        "$s = 0; for ($i : -2..3) { $s = $s * 10 + $i + 3; } print($s);"
        "$n = 3; for $i : 0..$n { $n--; print($i); } for $i : 5..5 { print($i); }",
        "12345 0 1 2",
    ),
    "nested-loops": (
        "for $i : 0..4 { for $j : 0..4 { if $j > $i { break; } if $j == 1 { continue; }"
        "@n += 10 * $i + $j; } } print(@n + 0);",
        "147",
    ),
    "map-loops": (
        '@m[1, "a"] = 5; @m[(2, "a longer key")] = 7; $s = 0;'
        "for ($e : @m) { $s += $e.0.0 * $e.1 + strlen($e.0.1); } print($s); print(len(@m));"
        "@a[1] = avg(2); @a[1] = avg(8); for $e : @a { print($e.1); delete(@a, $e.0); }"
        "print(len(@a));",
        "32 2 5 0",
    ),
    "tuple-keys": (
        "$k = (1, 2); @m[$k] = 3; print(@m[1, 2]); print(has_key(@m, (1, 2)));"
        "print(delete(@m, $k)); print(delete(@m, $k));",
        "3 1 1 0",
    ),
    "tuples-grow": (
        '$t = ("a", 1); $u = $t; $t = ("more-than-a-word", 2); print($t[1]); print($u.1);'
        '$t = $u; print($t == $u); print($t != ("a", 2)); print((x = 1, y = "b").y);',
        "2 1 1 1 b",
    ),
    "let": (
        "let $a = 1; if (true) { let $a = 2; print($a); } print($a); let $b; print($b);"
        "let $c: uint8 = 250; $c += 10; print($c);",
        "2 1 0 4",
    ),
    "values-of-blocks": ("print({ $a = 2; $a * 3 }); print(if 0 { 1 } else { 2 }); _ = 1;", "6 2"),
    "defaults": (
        'print(0 ?: 7); print(@n++ + 5 ?: 9); print(@n + 0); print("" ?: "x");',
        "7 5 1 x",
    ),
    "spellings": (
        "print(true); print(pid() == pid); print(1ms + 2us); print(1m);"
        "print(nsecs(monotonic) > 0);",
        "true 1 1002000 60000000000 1",
    ),
    "constants": (
        "print(AF_INET6); print(ENOENT); print(O_CREAT | O_RDWR); print(SIGKILL);"
        "print(TASK_RUNNING); print(PIDTYPE_TGID); print(MINOR(MKDEV(8, 3)));",
        f"{socket.AF_INET6:d} {errno.ENOENT} {os.O_CREAT | os.O_RDWR} {signal.SIGKILL:d} 0 1 3",
    ),
    "strings": (
        'print(strstr("abcabc", "ca")); print(strstr("abc", "abcd")); print(strstr("abc", ""));'
        'print(strcontains("a long text to search in", "text to search")); print(strlen("four"));'
        'print(str_concat("ab", "cd")); printf("%c %d\\n", "xyz"[1], "xyz"[7]);',
        "2 -1 0 true 4 abcd y 0",
    ),
    "labels": (
        'print(signal_name(15)); print(syscall_name(__NR_openat)); print(strerror(0) == "Success");'
        'printf("%s\\n", (enum pid_type)1); print(macaddr((uint8[6])0x0605040302ff));',
        "Terminated openat 1 PIDTYPE_TGID FF:02:03:04:05:06",
    ),
    "arrays": (
        '$a = pton("10.0.0.7"); print($a[3]); print((uint32)$a == 0x0700000a); @m[$a] = 1;'
        'print(@m[pton("10.0.0.7")]); print((uint8[2])0x0102); printf("%rh\\n", buf($a, 2));',
        "7 1 1 [2,1] 0a 00",
    ),
    "the-task": (
        "print(leader_comm); print(leader_tid == pid); print(pid(init) == curtask.tgid);"
        "print(has_cpid); print(jiffies > 0); print(path(curtask.fs.root, 9));"
        "print(container_of(&curtask.pid, struct task_struct, pid) == curtask);",
        "unspool 1 1 false 1 / 1",
    ),
    "find": (
        "@m[1] = 7; let $v; print(find(@m, 2, $v)); print(find(@m, 1, $v)); print($v);"
        "print(is_err(-2)); print(is_err(8));",
        "0 1 7 true false",
    ),
    "a-placeholder-for-func": ('@n[0] = ksym(0); @n[1] = "name"; print(@n[1]);', "name"),
}


IN_GUESTS = "nested-loops", "map-loops", "strings"


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.vm] * (name in IN_GUESTS)) for name in PRINTS]
)
def test_statements_print_what_they_should(name: str) -> None:
    body, expected = PRINTS[name]
    if name == "map-loops" and os.uname().release.startswith("5.10."):
        pytest.skip("a loop over a map needs Linux 5.13")
    assert " ".join(printed(body)) == expected


@pytest.mark.parametrize("name", ["ranges", "nested-loops", "map-loops"])
def test_loops_work_as_they_must_before_there_is_a_helper_for_them(
    name: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("UNSPOOL_BASIC_BPF", "1")
    test_statements_print_what_they_should(name)


def test_the_preprocessor_chooses_branches_and_expands_macros() -> None:
    above = r"""
        #include <linux/sched.h>
        #define TWICE(x) ((x) \
            * 2) // not part of it
        #define UNUSED 1.5 'c'
        #if LINUX_VERSION_CODE < KERNEL_VERSION(4, 0, 0) || defined NOTHING
        it's not even read "/*"
        #if 1
        #error no
        #endif
        #elif TWICE(2) == 4 && !NOTHING
        #define WORD "second"
        #else
        #define WORD "third"
        #endif
        #define pid (pid - pid)
    """
    body = "print(TWICE(TWICE(1 + 2))); print(WORD); print(pid);"
    assert printed(body, above=above) == ["12", "second", "0"]
    assert printed(body, above=above.replace("\n", "\r\n")) == ["12", "second", "0"]


def test_a_macro_changes_only_the_variables_and_maps_that_it_is_given() -> None:
    above = """
        macro add($to, @count, amount) { $own = amount; $to += $own; @count++; $to }
        macro add(a, b) { a + b }
        macro limit() { 2 * 2 }
        macro sign(x) { if x < 0 { "minus" } else { "plus" } }
    """
    body = """
        $own = 1; $sum = 10; print(add($sum, @calls, $own + 1)); print($own); print(@calls + 0);
        print(add(1, add(2, 3)) * 2); unroll(limit) { $own++; } print($own); print(sign(1 - 2));
    """
    assert printed(body, above=above) == ["12", "1", "1", "12", "5", "minus"]


def random_struct(chance: random.Random, number: int) -> tuple[str, list[str]]:
    """A definition that C and scripts both take, and its members that have an offset."""
    bits = {"char": 8, "unsigned short": 16, "int": 32, "long long": 64}
    others = ["void *", "double", *(f"s{earlier}" for earlier in range(min(number, 4)))]
    lines, names = [], []
    for index in range(chance.randint(1, 7)):
        base = chance.choice(list(bits))
        if index and chance.random() < 0.4:
            width = chance.randint(0, bits[base])
            lines.append(f"{base} {f'b{index}' if width else ''} : {width};")
            continue
        dimensions = chance.choice(["", "", "[3]", "[2][3]"])
        line = f"{chance.choice([base, base, chance.choice(others)])} m{index}{dimensions};"
        lines.append(chance.choice([line, line, f"union {{ {line} short u{index}; }};"]))
        names.append(f"m{index}")
    attribute = chance.choice(["", "", "__attribute__((packed))", "__attribute__((aligned(16)))"])
    return f"typedef struct {{ {' '.join(lines)} }} {attribute} s{number};", names


def test_structs_are_laid_out_as_the_c_compiler_does(tmp_path: Path) -> None:
    chance = random.Random(20)
    structs = [random_struct(chance, number) for number in range(60)]
    above = "\n".join(definition for definition, _ in structs)
    measures = [f"sizeof(s{number})" for number in range(len(structs))]
    measures += [
        f"offsetof(s{n}, {name})" for n, (_, names) in enumerate(structs) for name in names
    ]
    body = "".join(f'printf("%lu\\n", {each});' for each in measures)
    source = f"#include <stddef.h>\n#include <stdio.h>\n{above}\nint main() {{ {body} }}"
    subprocess.run(["gcc", "-xc", "-", "-o", tmp_path / "truth"], input=source.encode(), check=True)
    assert (
        printed(body, above=above) == subprocess.check_output(tmp_path / "truth", text=True).split()
    )


def test_finer_buckets_hold_the_values_that_their_bounds_say() -> None:
    chance = random.Random(20)
    values = [chance.getrandbits(chance.randint(1, 63)) for _ in range(40)] + [0, 1, 2**63 - 1]
    updates = "".join(f"@h{bits} = hist({value}, {bits});" for bits in (1, 5) for value in values)
    for name, buckets in scripts.maps(f"BEGIN {{ {updates} exit(); }}").items():
        assert sum(bucket["count"] for bucket in buckets) == len(values)
        for bucket in buckets:
            low, high = bucket["min"], bucket["max"]
            assert bucket["count"] == sum(low <= value <= high for value in values)
            assert high - low + 1 == 1 << max(low.bit_length() - 1 - int(name[2:]), 0)


def test_composite_values_are_json() -> None:
    body = 'print((1, "a\\"", (true, ntop(0)))); print((n = -1, bytes = pton("1.2.3.4")));'
    assert [json.loads(line)["data"] for line in printed(body, "-f", "json")] == [
        [1, 'a"', [True, "0.0.0.0"]],
        {"n": -1, "bytes": [1, 2, 3, 4]},
    ]


def test_an_endless_loop_ends_its_run_and_is_reported() -> None:
    result = scripts.trace("BEGIN { while (1) { @n++; } print(1); } i:ms:1 { exit(); }")
    turns = result.stdout.split()[1]
    assert result.stdout.split() == ["@n:", turns]
    assert f"cut 1 runs of a block short: their loops reached the limit of {turns}" in result.stderr


def test_exit_and_return_leave_all_loops() -> None:
    loops = "for $i : 0..3 { for $j : 0..3 { if $i { LEAVE; } print($j); } } print(9);"
    script = f"BEGIN {{ {loops.replace('LEAVE', 'exit(3)')} }}"
    script += f"END {{ {loops.replace('LEAVE', 'return')} }}"
    assert scripts.trace(script, status=3).stdout.split() == ["0", "1", "2"] * 2


@pytest.mark.vm
def test_loops_can_use_the_stack_and_the_arguments() -> None:
    script = "uprobe:CALLS:weigh { for $i : 0..2 { for $j : 0..3 { @[ustack] = sum(!!arg1); } } }"
    once = scripts.stacks("uprobe:CALLS:weigh { @[ustack] = count(); }", mode="values")
    looped = scripts.stacks(script, mode="values")
    assert scripts.count(looped, ..., "weigh") == 6 * scripts.count(once, ..., "weigh") > 0


def test_named_options_come_from_the_command_line() -> None:
    body = """printf("%d %s %s %s\\n", getopt("depth", 3, "How deep"), getopt("name", "none"),
                     getopt("all"), getopt("quiet", true));"""
    assert printed(body) == ["3 none false true"]
    given = "--", "--depth=-7", "--name=a b", "--all", "--quiet=False"
    assert printed(body, *given) == ["-7 a b true false"]
    assert printed(body, "--", "--all", "--", "true") == ["3 none true true"]
    assert printed(body, "--", "--help")[0].split() == ["--depth", "How", "deep"]
    script = f"BEGIN {{ {body} }}"
    assert "nearest are --depth" in scripts.trace(script, "--", "--dept=1", status=1).stderr
    assert "expected a number" in scripts.trace(script, "--", "--depth=x", status=1).stderr


def test_a_script_sizes_its_maps_and_strings_unless_a_flag_does() -> None:
    script = """config = { max_map_keys = 2; max_strlen = 4 } let @own = hash(3);
        BEGIN { for $i : 0..5 { @all[$i] = 1; @own[$i] = 1; } @s = str(&curtask.comm); exit(); }"""
    found = scripts.maps(script)
    assert (len(found["@all"]), len(found["@own"]), found["@s"]) == (2, 3, "uns")
    found = scripts.maps(script, "--max-keys", "4", "--max-string", "16")
    assert (len(found["@all"]), len(found["@own"]), found["@s"]) == (4, 3, "unspool")


@pytest.mark.parametrize("policy", ["", "warn", "ignore"])
def test_a_script_goes_on_without_a_missing_probe(policy: str) -> None:
    script = "uprobe:CALLS:gone, uprobe:CALLS:weigh, t:no:such { @calls = count(); }"
    if policy:
        script = f"""config = {{ missing_probes = {policy} }} {script}
            t:no:other {{ @names[args.id] = args.name; }} END {{ clear(@names); }}"""
    result = scripts.trace(script, "-f", "json", mode="values")
    assert scripts.maps_in(result.stdout)["@calls"] > 0
    assert result.stderr.count("going on without") == {"": 2, "warn": 3, "ignore": 0}[policy]


def test_failed_reads_are_counted_by_their_place() -> None:
    script = "BEGIN {\nunroll(3) { $a = *(int32 *)8; }\n$b = str(16); $c = curtask.pid; exit(); }"
    assert (
        "4 reads of memory failed, and gave 0 or an empty string: 3 at -e:2:18, 1 at -e:3:6."
        in scripts.trace(script).stderr
    )
    assert scripts.trace("BEGIN { $c = curtask.pid; exit(); }").stderr == ""


@pytest.mark.vm
def test_join_prints_arguments_and_says_when_there_are_more() -> None:
    script = 't:syscalls:sys_enter_execve { join(args.argv, "|"); }'
    many = [str(number) for number in range(40)]
    shell = f"/bin/true 'a b' '' c; /bin/true {' '.join(many)}; :"
    lines = scripts.trace(script, "--", "sh", "-c", shell).stdout.split("\n")
    assert lines[:2] == ["/bin/true|a b||c", "|".join(["/bin/true", *many[:31], "..."])]


def test_args_prints_every_field() -> None:
    script = "t:syscalls:sys_enter_kill { print(args); }"
    output = scripts.trace(script, "-f", "json", "--", "sh", "-c", "kill -0 $$").stdout
    assert json.loads(output)["data"].keys() == {"__syscall_nr", "pid", "sig"}


def test_paths_cross_mounts_and_name_what_is_in_no_folder(tmp_path: Path) -> None:
    script = """t:syscalls:sys_enter_write {
        printf("%s %s %s\\n", path(curtask.fs.pwd), path(curtask.files.fdt.fd[args.fd].f_path),
               pcomm); }"""
    shell = f"cd /proc/sys; echo >{tmp_path}/file; cd /; echo | true"
    lines = scripts.trace(script, "--", "sh", "-c", shell).stdout.splitlines()
    assert [line for line in lines if line] == [
        f"/proc/sys {tmp_path}/file unspool",
        "/ pipefs: sh",
    ]


def test_a_raw_tracepoint_has_typed_arguments_and_the_stack() -> None:
    script = """rawtracepoint:sched_process_fork
        /args.parent.tgid == pid && args.child == arg1/ { @[ustack] = count(); }"""
    assert scripts.count(scripts.stacks(script, mode="chores"), "chores", "forks", ...) == 3


def test_stack_modes_give_the_addresses_of_frames() -> None:
    script = 'uprobe:CALLS:weigh { printf("%s%s", ustack(perf, 1), ustack(raw, 1)); exit(); }'
    symbols = subprocess.check_output(["nm", scripts.calls()], text=True).splitlines()
    (address,) = (line.split()[0].lstrip("0") for line in symbols if line.endswith(" weigh"))
    words = scripts.trace(script, mode="values").stdout.split()
    assert words == [address, "weigh", f"({scripts.calls()})", address]


def test_the_current_cgroup_has_its_path() -> None:
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    mount = next((fields[1] for fields in mounts if fields[2] == "cgroup2"), None)
    if not mount:
        pytest.skip("this machine has no cgroup v2")
    (path,) = (line.removeprefix("0::") for line in lines if line.startswith("0::"))
    body = f'print(cgroup_path(cgroup)); print(cgroup == cgroupid("{mount}{path}"));'
    assert printed(body) == [f"unified:{path}", "1"]


def test_a_failed_assertion_ends_the_script_with_its_place() -> None:
    result = scripts.trace('BEGIN { assert(1, "one"); assert(0, "two"); }', status=1)
    assert "-e:1:27: assertion failed: two" in result.stderr and "one" not in result.stderr


HOSTILE = "a'b\"c $(touch hit) `touch hit`; touch hit\\ *"


@pytest.mark.parametrize("place", ["%s", '\\"%s\\"', "'%s'", "\\\"$(printf %%s '%s')\\\""])
def test_text_from_a_target_reaches_a_command_as_one_word(place: str, tmp_path: Path) -> None:
    command = f"cd {tmp_path}; printf '<%%s>' {place}"
    script = f't:syscalls:sys_enter_chdir {{ system("{command}", str(args.filename)); }}'
    target = "sh", "-c", 'cd -P "/$0" 2>/dev/null; :', HOSTILE
    assert scripts.trace(script, "--unsafe", "--", *target).stdout.strip() == f"</{HOSTILE}>"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["sh -c 'echo %s'", "eval %s", "echo $((%s))"])
def test_a_command_that_would_run_such_text_is_refused(command: str) -> None:
    result = scripts.trace(f'BEGIN {{ system("{command}", comm); }}', "--unsafe", status=1)
    assert "a shell would run this text as code" in result.stderr


def test_the_scripts_own_parameters_may_be_commands() -> None:
    assert printed('system("%s %d", str($1), 2);', "--unsafe", "echo 1; echo") == ["1", "2"]


def test_a_signal_reaches_the_target() -> None:
    script = 't:syscalls:sys_enter_chdir { signal("SIGUSR1"); }'
    target = "sh", "-c", "trap 'exit 7' USR1; cd /; while :; do :; done"
    assert scripts.trace(script, "--unsafe", "--", *target, status=7).stderr == ""


@pytest.mark.parametrize(
    ("probe", "tool"),
    [
        ("tracepoint:sched:sched_wakeup {}", "run-queue-latency"),
        ("tracepoint:sched:sched_switch { print(args.next_pid); }", "run-queue-latency"),
        ("tracepoint:block:block_rq_complete {}", "block-io-latency"),
        ("rawtracepoint:inet_sock_set_state {}", "tcp-connects"),
    ],
)
def test_a_probe_that_fires_in_other_tasks_warns_when_there_is_a_target(
    probe: str, tool: str
) -> None:
    name = probe.split()[0]
    warning = scripts.trace(probe, "--check", "--", "true").stderr
    assert f"--everywhere '{name}'" in warning and f"--tool {tool}" in warning
    assert scripts.trace(probe, "--check", "--everywhere", name, "--", "true").stderr == ""
    assert scripts.trace(probe, "--check").stderr == ""


def test_the_targets_own_context_switches_get_no_warning() -> None:
    script = "tracepoint:sched:sched_switch { @[ustack, args.prev_state] = count(); }"
    assert scripts.trace(script, "--check", "--", "true").stderr == ""
