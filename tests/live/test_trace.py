"""`unspool trace` on real processes: probes, targets, stacks and forms of output."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import harness
import nodes
import pytest
import scripts
from scripts import calls, count, maps, stacks, trace

BOTH = "uprobe:CALLS:tick, tracepoint:syscalls:sys_enter_getppid"


def start(script: str, *options: harness.Word) -> harness.Process:
    """A tracer in the background, whose probes are live once its block is entered."""
    words = ["-f", "json", "-e", scripts.expand(script), *options]
    return harness.start("trace", *words, ready="attached_probes")


@pytest.mark.vm
def test_a_short_life_is_counted_exactly_under_the_right_callers() -> None:
    profile = stacks(f"{BOTH} {{ @[ustack] = count(); }}", mode="burst")
    for leaf in [], ["syscall"]:
        assert count(profile, "burst", "from_left", "tick", *leaf) == 1000, profile
        assert count(profile, "burst", "from_right", "tick", *leaf) == 3000, profile
    assert profile.samples == 8000


def test_one_hit_just_after_exec_or_just_before_exit_has_its_whole_stack() -> None:
    script = r'uprobe:CALLS:main, uprobe:libc:_exit { printf("%s:%s", func, ustack); }'
    first, last = (part.split() for part in trace(script, mode="once").stdout.split("_exit:"))
    assert first[:2] == ["main:", "main"]
    assert (last[0], last[2]) == ("_exit", "exit")
    assert first[-2:] == last[-2:] == ["__libc_start_main", "_start"]


def test_a_timer_that_interrupts_a_probes_walk_spoils_neither_stack() -> None:
    script = (
        "uprobe:CALLS:tick { @hit[ustack] = count(); } profile:us:200 { @cpu[ustack] = count(); }"
    )
    profile = stacks(script, mode="deep")
    descent = ["deep", *["descend"] * 41, "tick"]
    assert (
        count(profile.containing("@hit"), *descent) == profile.containing("@hit").samples == 40000
    )
    chain = ["@cpu", "_start", ..., "main", *descent]
    timed = profile.containing("@cpu").containing("tick")
    timed.score([*chain, ...]).require(right=1.0)


def test_stacks_print_leaf_first_and_merge_where_they_read_the_same() -> None:
    script = (
        "uprobe:CALLS:tick { @a[ustack(2)] = count(); @b[ustack(1)]++; @c[ustack(1)] = max(7); }"
    )
    assert trace(script, mode="burst").stdout == (
        "\n\n@a[\n    tick\n    from_left\n]: 1000\n@a[\n    tick\n    from_right\n]: 3000\n"
        "@b[\n    tick\n]: 4000\n@c[\n    tick\n]: 7\n"
    )


def test_a_return_probe_has_the_callers_stack() -> None:
    profile = stacks("uretprobe:CALLS:tick { @[ustack] = count(); }", mode="once")
    assert count(profile, "once", "from_left") == profile.samples == 1


@pytest.mark.arm64_matrix
def test_a_stack_is_whole_below_a_return_address_that_the_kernel_has_replaced() -> None:
    program = harness.workload("script/returns-gcc")
    script = (
        f"uretprobe:{program}:unknowable {{}} uprobe:{program}:helper {{ @[ustack] = count(); }}"
    )
    profile = stacks(script, "--unsafe", "--", program)
    assert count(profile, ..., "helper") == profile.samples >= 40


def test_kernel_frames_sit_on_top_of_user_frames_in_folded_output() -> None:
    script = "tracepoint:syscalls:sys_enter_getppid { @[kstack, ustack, comm] = count(); }"
    (stack,) = stacks(script, mode="once")
    assert (stack.process, stack.frames[0]) == ("calls", "_start")
    assert harness.matches(stack.frames, [..., "tick", "syscall", ..., "do_syscall_64", ...])


def test_a_flame_graph_holds_what_was_printed_and_cleared_on_the_way(tmp_path: Path) -> None:
    script = "uprobe:CALLS:tick { @[ustack] = count(); } interval:ms:5 { print(@); clear(@); }"
    assert stacks(script, mode="burst").samples == 4000
    trace(script, "-o", tmp_path / "flame.html", mode="once")
    page = (tmp_path / "flame.html").read_text()
    assert page.lower().startswith("<!doctype html") and "from_left" in page


def test_no_update_falls_between_two_prints_of_a_map_that_is_cleared() -> None:
    script = (
        "t:syscalls:sys_enter_getppid { @all = count(); @by[@n++ % 2] = sum(3); }"
        "interval:us:200 { print(@all); clear(@all); print(@by); clear(@by); }"
    )
    program = "import os\nfor _ in range(1_000_000): os.getppid()"
    # On a loaded machine the tracer never rests, and at its higher priority would starve the calls.
    result = trace(script, "-f", "json", "--", "nice", "-n", -10, sys.executable, "-c", program)
    totals = Counter[str]()
    for record in map(json.loads, result.stdout.splitlines()):
        totals.update(all=record["data"].get("@all", 0), **record["data"].get("@by", {}))
    assert totals == {"all": 1_000_000, "0": 1_500_000, "1": 1_500_000}, result.stderr


def test_a_pid_covers_its_threads_and_children_and_nobody_else() -> None:
    script = f"{BOTH} {{ @[probe] = count(); @pids[pid] = 1; }}"
    with (
        harness.Process([calls(), "threads"], ready="ready") as target,
        start(script, "-p", target.pid) as tracer,
    ):
        subprocess.run([calls(), "burst"], check=True)
        target.send()
        assert tracer.wait() == 0
        found = scripts.maps_in(tracer.stdout)
    assert list(found["@"].values()) == [4 * 4000 + 3] * 2
    assert len(found["@pids"]) == 4 and str(target.pid) in found["@pids"]


def test_a_command_covers_the_programs_that_it_runs_and_gives_its_status() -> None:
    command = ["--", "sh", "-c", f"{calls()} once; {calls()} once; exit 3"]
    result = trace("uprobe:CALLS:tick { @ = count(); }", *command, status=3)
    assert result.stdout == "\n\n@: 2\n"


@pytest.mark.vm
def test_a_uprobe_outlives_the_children_that_inherit_it() -> None:
    script = "uprobe:CALLS:tick { @ = count(); }"
    assert maps(script, mode="forks") == {"@": 3}
    if tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 12):
        assert maps(script, "--", "sh", "-c", f"{calls()} forks; {calls()} forks; true") == {"@": 6}


def test_a_containers_own_files_are_probed_by_their_paths_inside_it() -> None:
    files = {"/bin/sleep": harness.workload("native/shapes-static")}  # the host has another there
    script = """profile:hz:999 { @[ustack(2), pid] = count(); if (++@n == 20) { exit(); } }
                uprobe:/bin/sleep:middle {}"""
    with nodes.Node() as node:
        node.runc("web", ["/bin/sleep", "chain", 600_000], files=files)
        (pid,) = nodes.processes_named("sleep", node)
        result = trace(script, "--container", "web", "-f", "json", env=node.env)
    keys = [key.split() for key in scripts.maps_in(result.stdout)["@"]]
    assert ["spin", "inner", f",{pid}"] in keys
    assert {key[-1] for key in keys} == {f",{pid}"}


@pytest.mark.guest_only
@pytest.mark.vm
@pytest.mark.arm64_matrix
def test_kprobes_and_cgroups_and_the_whole_machine() -> None:
    script = """#include <linux/path.h>
        kprobe:vfs_write /comm == "calls"/ { @bytes[func] = sum(arg2); @in[kstack(2)] = count(); }
        kretprobe:vfs_writ? /comm == "calls"/ { @written = sum(retval); }
        kprobe:vfs_open /comm == "calls"/
            { @open[str(((struct path *)arg0)->dentry->d_name.name)] = 1; }
        usdt:CALLS:order, uretprobe:CALLS:weigh { @hits = count(); }
        software:faults:1 /comm == "calls"/ { @faulted = 1; }"""
    group = Path("/sys/fs/cgroup/trace-test")
    group.mkdir()
    with start(script) as everything, start(script, "--cgroup", group) as some:
        subprocess.run([calls(), "values"], check=True)
        subprocess.run(
            ["sh", "-c", f"echo $$ >{group}/cgroup.procs; exec {calls()} values"], check=True
        )
        for tracer, runs in (everything, 2), (some, 1):
            assert tracer.stop() == 0
            found = scripts.maps_in(tracer.stdout)
            assert found["@bytes"] == {"vfs_write": 45 * runs} and found["@written"] == 45 * runs
            (stack,) = [stack.split() for stack in found["@in"]]
            # In its own stacks, 5.10 does not undo what a kretprobe does to a return address.
            caller = stack[1] if harness.GUEST == "5.10" else "ksys_write"
            if harness.ARCH == "arm64" and tracer is everything:
                caller = "__kretprobe_trampoline"  # of the later tracer, whose probes run first
            assert stack == ["vfs_write", caller]
            assert "null" in found["@open"] and found["@faulted"] and found["@hits"] == 18 * runs
    group.rmdir()


@pytest.mark.arm64_matrix
def test_arguments_are_read_wherever_each_site_keeps_them() -> None:
    script = r"""
        usdt:CALLS:places { printf("%d ", arg0); }
        usdt::shop:guarded { printf("guarded "); }
        uprobe:CALLS:eight { printf("%d %d ", arg6, arg7); }
        t:syscalls:sys_enter_openat /str(args.filename) == "/dev/null"/
            { printf("%ld ", args.dfd); }
        t:sched:sched_process_exec, t:sched:sched_process_exit
            { printf("%d ", args.pid == cpid); }"""
    expected = "1 -100 7 8 5 -2 22 44 -77 guarded 1"
    program = calls()
    if harness.ARCH == "arm64":
        # As GCC builds it by default, the file does not say where one variable is.
        assert ".LANCHOR" in trace(script, mode="values", status=1).stderr
        program += "-no-anchors-arm64"
    result = trace(script.replace("CALLS", program), "-c", f"{program} values")
    assert result.stdout.split() == expected.split()


def test_timers_and_counters_sample_the_command() -> None:
    script = "p:hz:997 { @p[ustack] = count(); } s:cpu:1000000 { @s[ustack] = count(); }"
    profile = stacks(script, mode="spin")
    for name in "@p", "@s":
        assert count(profile.containing(name), "spin", ...) >= 50, profile


def test_a_hardware_counter_counts_or_is_said_to_be_missing() -> None:
    result = trace("hardware:cycles:100000 { @ = count(); }", mode="spin", status=None)
    if result.returncode:
        assert "this machine has no such hardware counter" in result.stderr
    else:
        assert int(result.stdout.split()[1]) > 0


def test_the_rest_of_the_language() -> None:
    began, first_year = time.monotonic_ns(), time.strftime("%Y")
    found = maps(
        """BEGIN {
            @big = hist(1 << 40); @low = max(-3); @part = lhist(9, -6, 10, 3); @avg = avg(-7);
            @read = @low * @avg; @by_zero = 7 / $# + 7 % $#; @cut = str("abcdef", $# + 2);
            @m[1, "a"] = 1; @had = has_key(@m, 1, "a");
            delete(@m, 1, "a"); @has = has_key(@m, 1, "a");
            @year = strftime("%Y", nsecs); @elapsed = elapsed; @cgroup = cgroup > 0;
            @chained = @later; @later = "grows to fit"; @chained = @later;
            exit();
        }"""
    )
    assert found.pop("@year") in (first_year, time.strftime("%Y"))
    assert 0 < found.pop("@elapsed") < time.monotonic_ns() - began
    assert found == {
        "@big": [{"min": 2**40, "max": 2**41 - 1, "count": 1}],
        "@part": [{"min": 9, "max": 9, "count": 1}],
        **{"@low": -3, "@avg": -7, "@read": 21, "@by_zero": 7, "@cut": "ab", "@had": 1, "@has": 0},
        **{"@cgroup": 1, "@chained": "grows to fit", "@later": "grows to fit"},
    }


def test_parameters_mix_with_options_and_may_be_negative() -> None:
    script = "BEGIN { @n = $1 * 2; @s = $2; exit(); }"
    assert maps(script, -3, "-d", 60, "word") == {"@n": -6, "@s": "word"}


def test_a_signal_runs_end_and_prints_the_maps() -> None:
    with start("BEGIN { @a = 1; } END { @b = 2; }") as tracer:
        assert tracer.stop(signal.SIGTERM) == 0
        assert scripts.maps_in(tracer.stdout) == {"@a": 1, "@b": 2}


def test_exit_ends_the_command_and_sets_the_status() -> None:
    trace("interval:ms:10 { exit(4); }", "-c", "sleep 600", status=4)


def test_a_full_map_is_reported_and_keeps_what_it_has() -> None:
    result = trace("uprobe:CALLS:weigh { @[arg0] = count(); }", "--max-keys", 4, mode="values")
    assert result.stdout.count("]: 1\n") == 4
    assert "@ lost 5 updates" in result.stderr


def test_every_event_is_printed_or_counted_as_lost() -> None:
    script = r't:syscalls:sys_enter_getppid { printf("x%s\n", str(0)); }'
    with (
        harness.Process([calls(), "threads"], ready="ready") as target,
        start(script, "-p", target.pid, "--max-string", 1024) as tracer,
    ):
        tracer.popen.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
        target.send()
        target.wait()
        assert tracer.stop(signal.SIGCONT) == 0
        lost = int(tracer.wait_for(r"lost (\d+) events")[1])
        assert lost + tracer.stdout.count('"printf"') == 4 * 4000 + 3


def test_strings_from_the_target_stay_text() -> None:
    script = r'uprobe:CALLS:weigh { printf("%s|", str(arg1)); @[comm] = 1; }'
    text = trace(script, mode="hostile").stdout
    assert text == "a?[31m?<b>\n@x: 1|\n\n@[a?[31m?<b>?@x: ]: 1\n"
    for line in trace(script, "-f", "json", mode="hostile").stdout.splitlines():
        assert "\033" not in line and json.loads(line)


def test_a_file_runs_itself_however_it_was_saved(tmp_path: Path) -> None:
    harness.require_bpf()
    body = 'BEGIN\n{\n\tprintf("%s\\n", str($1)); // why\n\n\texit();\n}\n'
    path = tmp_path / "hello.bt"
    path.write_text(f"#!/usr/bin/env -S {harness.UNSPOOL} trace\n{body}")
    path.chmod(0o755)
    assert subprocess.check_output([path, "-q", "hi"], text=True) == "hi\n\n\n"
    path.write_bytes(f"\ufeff#!/usr/bin/env bpftrace\n{body}".replace("\n", "\r\n").encode())
    assert harness.unspool("trace", "-q", path, "hi").stdout == "hi\n\n\n"


def test_probes_are_listed_with_their_arguments() -> None:
    def listed(*words: str) -> list[str]:
        return harness.unspool("trace", "-l", *words).stdout.splitlines()

    assert "tracepoint:syscalls:sys_enter_write" in listed("tracepoint:syscalls:sys_enter_*")
    assert "tracepoint:sched:sched_switch" in listed("*sched_sw*")
    assert "    const char * buf" in listed("-v", "t:syscalls:sys_enter_write")
    assert "software:page-faults:" in listed("software:*")
    assert sorted(listed(f"uprobe:{calls()}:from_*")) == [
        f"uprobe:{calls()}:from_{side}" for side in ("left", "right")
    ]
    with harness.Process([calls(), "threads"], ready="ready") as target:
        assert listed("-p", str(target.pid), "usdt:*:shop:o*") == [f"usdt:{calls()}:shop:order"]
