"""Scripts whose output must be bpftrace's, byte for byte.

No two entries of a map have the same value here, since bpftrace orders those by chance.
"""

import harness
import pytest
import scripts

OURS = "/pid == cpid/"  # bpftrace 0.17 does not limit probes to the command by itself
WEIGH = f"uprobe:CALLS:weigh {OURS}"
WRITE = f"tracepoint:syscalls:sys_enter_write {OURS}"


def begin(body: str) -> str:
    return f"BEGIN {{ {body} exit(); }}"


TEXT = {
    "hello": begin(r'printf("hello world\n");'),
    "printf": begin(
        r'printf("%d %5d|%-5d|%05d %u %x %X %o %c %p\n", -1, 2, 3, 4, -1, 255, 255, 8, 65, 4096);'
        r'printf("%ld %lu %lx %hd %hhu %5s|%-5s|%.2s\t\x41\101\"\n",'
        r'       1 << 40, -1, -1, 70000, 300, "a", "b", "cde");'
    ),
    "operators": begin(
        "$a = 29; $b = 4; print($a + $b * 2); print($a - $b - 1); print($a / $b); print($a % $b);"
        "print($a << 2 >> 1); print($a & 12 | 3 ^ 1); print(~$a); print(-$a); print(!$a);"
        "print($a > $b && $b > 9 || $a == 29); print(0x10 + 010 + 1e3 + 1_000);"
    ),
    "casts": begin("print((uint8)300); print((int8)200); print((int16)70000); print((uint64)-1);"),
    "assignments": begin(
        "$x = 5; $x += 3; $x *= 4; $x -= 2; $x <<= 1; $x |= 1; print($x++); print(++$x);"
        "print($x--); @a++; @b--; @c += 7; @c *= 3;"
    ),
    "branches": begin(
        '$n = 2; if ($n == 1) { print("one"); } else if ($n == 2) { print("two"); }'
        'else { print("many"); } print($n > 1 ? "big" : "low"); print($n < 1 ? 7 : 8);'
    ),
    "strings": begin(
        '$s = "abc"; print($s == "abc"); print($s != "abd"); print(strncmp($s, "abx", 2));'
        'print(strncmp($s, "abx", 3)); @m["b"] = "x"; @m["a"] = "y";'
    ),
    "parameters": begin(r'printf("%d %s %d %d\n", $1 + 1, str($2), $#, $3);'),
    "preprocessor": "#define N 3\n#define ALIAS N\n#ifdef BPFTRACE_HAVE_BTF\n#define M 1\n"
    "#else\n#define M 2\n#endif\n" + begin("print(ALIAS + M);"),
    "enums": "enum colour { RED, GREEN = 5, BLUE };\n" + begin("print(RED); print(BLUE);"),
    "tuples": begin('$t = (1, "ab", (2, 3)); print($t); print($t.2.1); @m = (4, "c");'),
    "loops": begin(
        "$i = 0; while ($i < 9) { $i++; if ($i == 2) { continue; } if ($i == 5) { break; }"
        "print($i); } unroll(3) { @n++; }"
    ),
    "addresses": begin(
        'print(ntop(0x0100007f)); print(ntop(pton("fe80::1"))); print(pton("1.2.3.4"));'
        "print(bswap((uint16)0x1234)); print(bswap((uint32)1)); print(strerror(2));"
        "print(username);"
    ),
    "cat": begin('cat("/proc/%s", "version");'),
    "buf": f'{WEIGH} {{ printf("%r %rx\\n", buf(arg1, 5), buf(arg1, 2)); }}',
    "struct": "struct word { char first; unsigned char rest[2]; }\n"
    f"{WEIGH} {{ $w = (struct word *)arg1; print($w->rest[1]); print($w->rest); print(*$w); }}",
    "bit-fields": "struct word { unsigned short low : 3, middle : 9, high : 4; }\n"
    f"{WEIGH} {{ $w = (struct word *)arg1; print($w->low); print($w->middle); print($w->high); }}",
    "comments": "/* one */ BEGIN // two\n{ @x /* three */ = 1; exit(); } END { print(2); }",
    "delete": begin("@m[1] = 1; @m[2] = 2; delete(@m[1]); @n = @m[1] + @m[2];"),
    "clear-zero": begin("@a[1] = 1; clear(@a); @b[1] = sum(2); zero(@b); @c = count(); clear(@c);"),
    "top-divisor": begin(
        "@m[1] = sum(1000); @m[2] = sum(5000); @m[3] = sum(3000); print(@m, 2, 100);"
    ),
    # bpftrace goes on ticking until its reader has seen the exit.
    "interval": "interval:ms:10 { if (@ticks == 3) { exit(); } else { @ticks++; } }",
    "count": f"{WEIGH} {{ @ = count(); @by[str(arg1)] = count(); }}",
    "never-hit": f"uprobe:CALLS:tick {OURS} {{ @c = count(); @m[1] = 1; @h = hist(1); }}",
    "sum": f"{WEIGH} {{ @[str(arg1)] = sum((int64)arg0); }}",
    "min-max": f"{WEIGH} {{ @low = min((int64)arg0); @high = max((int64)arg0); }}",
    "avg": f"{WEIGH} {{ @all = avg(arg0); @by[str(arg1)] = avg(arg0); }}",
    "stats": f"{WEIGH} {{ @all = stats(arg0); @by[str(arg1)] = stats(arg0); }}",
    "hist": f"{WEIGH} {{ @ = hist((int64)arg0); }}",
    "keyed-hist": f"{WEIGH} {{ @[str(arg1)] = hist(arg0); }}",
    "lhist": f"{WEIGH} {{ @a = lhist((int64)arg0, 0, 10, 2); @b = lhist(arg0, 0, 8192, 1024); }}",
    "several-keys": f"{WEIGH} {{ @[comm, arg0, str(arg1)] = (int64)arg0; }}",
    "predicate": "uprobe:CALLS:weigh /pid == cpid && arg0 / 2 == 2/ { print(arg0); }",
    "string-predicate": 'u:CALLS:weigh /pid == cpid && str(arg1) == "odd"/ { print(arg0); }',
    "identity": f"{WEIGH} {{ @[comm, uid, gid, pid == tid, cpu < 4096] = count(); }}",
    "retval": f"uretprobe:CALLS:weigh {OURS} {{ print((int64)retval); }}",
    "entry-and-return": f"{WEIGH} {{ @in[tid] = arg0; }} ur:CALLS:weigh {OURS}"
    r'{ printf("%d -> %d\n", @in[tid], retval); delete(@in[tid]); }',
    "six-arguments": f"uprobe:CALLS:eight {OURS}"
    r'{ printf("%d%d%d%d%d%d\n", arg0, arg1, arg2, arg3, arg4, arg5); }',
    "pointers": f"uprobe:CALLS:point_at {OURS}"
    r'{ $p = (int32 *)arg0; printf("%d %d %d\n", *$p, *($p + 1), *(uint8 *)(arg0 + 8)); }',
    "wildcard-list": f"uprobe:CALLS:wei*, uprobe:CALLS:eight {OURS} {{ @[probe] = count(); }}",
    "usdt": f"usdt:CALLS:shop:order {OURS}" r'{ printf("%ld %s\n", arg0, str(arg1)); }',
    "tracepoint": WRITE + r'{ printf("%d %s\n", args->count, str(args->buf, args->count)); }',
    "tracepoint-exit": f"t:syscalls:sys_exit_write {OURS} {{ @ = hist(args->ret); }}",
    "tracepoint-wildcard": f"t:syscalls:sys_enter_writ*, t:syscalls:sys_enter_getppi* {OURS}"
    "{ @[probe] = count(); }",
    "char-array": f"t:sched:sched_process_exit {OURS}" r'{ printf("%s\n", args->comm); }',
    "kernel-struct": f"uprobe:CALLS:eight {OURS} {{ print(curtask->tgid == pid); }}",
}
JSON = {
    "values": begin(r'printf("a \"b\"\t%d\n", 1); print(-2); print("c"); @s = "d"; @n = -1;'),
    "maps": f"{WEIGH} {{ @c = count(); @k[str(arg1), 1] = sum(arg0); }}",
    "stats": f"{WEIGH} {{ @a = avg(arg0); @s = stats(arg0); @k[str(arg1)] = stats(arg0); }}",
    "hist": f"{WEIGH} {{ @h = hist((int64)arg0); @l[str(arg1)] = lhist((int64)arg0, 0, 10, 5); }}",
}
CASES = [pytest.param("text", script, id=name) for name, script in TEXT.items()] + [
    pytest.param("json", script, id=f"json-{name}") for name, script in JSON.items()
]


@pytest.mark.parametrize(("form", "script"), CASES)
def test_output_is_that_of_bpftrace(form: str, script: str) -> None:
    words = ["-f", form, "-e", scripts.expand(script), "12", "word"]
    if OURS[1:-1] in script:
        words = ["-c", f"{scripts.calls()} values", *words]
    harness.require_bpf()
    # bpftrace needs tracefs, which is mounted for it alone.
    private = ["unshare", "--mount", "sh", "-c", 'mount -t debugfs none "$0"; exec "$@"']
    bpftrace = [*private, "/sys/kernel/debug", harness.program("bpftrace"), "--no-warnings"]
    with harness.Process([*bpftrace, *words]) as theirs:
        ours = harness.unspool("trace", *words).stdout
        assert theirs.wait() == 0, theirs.stderr
    # Its JSON has empty lines, which are not JSON.
    assert ours == (theirs.stdout.replace("}\n\n\n", "}\n") if form == "json" else theirs.stdout)
