"""--children, and what a run without it says of the children that it leaves out."""

import os
import re
import shlex
import signal
import socket
from pathlib import Path

import harness
import pytest

NOTE = r"(\d+) busy child process(?:es)? of the target \((.*)\) used ([\d.]+) (m?s) .*--children"
COUNT_BY_PID = "profile:hz:499 { @[pid] = count(); }"
ENDLESS = ("-d", "1h")


def family(*roles):
    command = [harness.program("python3"), harness.workload("core/family.py"), *roles]
    return harness.Process(command, ready="ready")


def members(parent, role=r"in_\w+"):
    return {
        name: int(pid)
        for name, pid in re.findall(rf"^({role}) (\d+)$", parent.stdout, re.MULTILINE)
    }


def let_run(pids, seconds=0.1):
    goals = {pid: harness.cpu_seconds(pid) + seconds for pid in pids}
    harness.wait_until(
        lambda: all(harness.cpu_seconds(pid) >= goal for pid, goal in goals.items()), "CPU time"
    )


def note_in(text):
    """The number of busy children, their names and their seconds of CPU time."""
    found = re.search(NOTE, text)
    assert found, text
    assert "next to no CPU" not in text
    return int(found[1]), found[2], float(found[3]) / (1000 if found[4] == "ms" else 1)


def test_every_kind_of_descendant_is_taken_in_by_every_command():
    harness.require_bpf()
    with family("child", "grandchild", "thread", "namespace") as parent:
        busy = members(parent)
        target = ("-p", parent.pid, "--children")
        with harness.recording(*target, hz=499) as recording:
            let_run(busy.values())
        top = harness.unspool_until(
            lambda: let_run(busy.values()), "top", "--once", "-n", 999, "-F", 499, *ENDLESS, *target
        )
        trace = harness.unspool_until(
            lambda: let_run(busy.values()), "trace", *target, "-e", COUNT_BY_PID
        )
        stack = harness.unspool("stack", *target).stdout
        doctor = harness.unspool("doctor", *target).stdout
        inspect = harness.unspool("inspect", *target).stdout
    assert len(busy) == 4
    for name, pid in busy.items():
        assert recording.folded("-p", pid).containing(name).samples > 10
        assert re.search(rf" {name}\b", top.stdout)
        assert f"@[{pid}]" in trace.stdout
        assert f"Process {pid} " in stack
        assert f" {pid} (" in doctor
        assert f"Process {pid}\n" in inspect
    assert "--children" not in recording.stderr + top.stderr + trace.stderr


def test_none_is_missed_that_is_forked_while_unspool_starts():
    script = "tracepoint:syscalls:sys_enter_getpgid { @calls = count(); }"
    with (
        family("growing") as parent,
        harness.start("trace", "-p", parent.pid, "--children", "-e", script) as trace,
    ):
        trace.wait_for("Attach")
        os.kill(members(parent, "growing")["growing"], signal.SIGUSR1)
        count = parent.wait_for(r"forked (\d+)")[1]
        assert trace.stop() == 0
    assert f"@calls: {count}\n" in trace.stdout


def test_a_probe_fires_in_the_children_that_already_run():
    with family("grandchild") as parent:
        (pid,) = members(parent).values()
        script = "uprobe:libc:clock_gettime { @[pid] = count(); exit(); }"
        result = harness.unspool("trace", "-p", parent.pid, "--children", "-e", script)
    assert f"@[{pid}]" in result.stdout


def test_busy_children_that_are_left_out_are_told_of_everywhere(tmp_path):
    with family("child", "grandchild", "idle") as parent:
        busy = members(parent).values()
        let_run(busy, 0.2)
        before = sum(map(harness.cpu_seconds, busy))
        with harness.recording("-p", parent.pid) as recording:
            let_run(busy, 0.2)
        at_most = sum(map(harness.cpu_seconds, busy)) - before
        others = [
            harness.unspool_until(lambda: let_run(busy), *command, "-p", parent.pid).stderr
            for command in [("top", "--once", *ENDLESS), ("trace", "-e", COUNT_BY_PID)]
        ]
    count, names, seconds = note_in(recording.stderr)
    assert (count, set(names.split(", "))) == (2, {"in_child", "in_grandchild"})
    assert 0.39 <= seconds <= at_most * 1.02
    assert [note_in(text)[0] for text in others] == [2, 2]
    assert note_in(harness.unspool("report", recording.path).stderr) == (count, names, seconds)
    recording.report("-o", tmp_path / "page.html")
    assert "next to no CPU" not in (tmp_path / "page.html").read_text()


def test_they_are_told_of_when_the_parent_is_busy_too_and_when_they_end_during_the_run():
    with family("child", "busy") as parent, harness.recording("-p", parent.pid) as recording:
        (child,) = members(parent).values()
        let_run([parent.pid, child], 0.2)
        os.kill(child, signal.SIGKILL)
    assert recording.stats["samples"]
    assert note_in(recording.stderr)[:2] == (1, "in_child")


def test_the_time_of_brief_grandchildren_counts():
    def reaped(pid):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    with family("brief") as parent:
        (child,) = members(parent, "brief_children").values()
        with harness.recording("-p", parent.pid) as recording:
            goal = reaped(child) + 0.4
            harness.wait_until(lambda: reaped(child) >= goal, "brief children")
    assert note_in(recording.stderr)[2] >= 0.3


@pytest.mark.parametrize(("event", "is_told"), [("cpu-clock", False), ("off-cpu", True)])
def test_idle_children_matter_only_where_waits_are_sampled(event, is_told):
    with family("idle", "busy") as parent:
        recording = harness.record_pid(parent.pid, samples=100, options=["-e", event])
    assert ("--children" in recording.stderr) == is_told
    assert "busy" not in recording.stderr


def test_the_run_lasts_until_the_children_have_ended_too():
    with (
        family("child") as parent,
        harness.recording("-p", parent.pid, "--children", until_exit=True) as recording,
    ):
        (child,) = members(parent).values()
        parent.stop(signal.SIGKILL)
        recording.wait_for_samples(child, 200)
        os.kill(child, signal.SIGKILL)
    assert recording.profile.containing("in_child").samples > 100


def test_unspool_and_its_pipeline_are_no_part_of_the_shell_that_runs_them():
    unspool = shlex.quote(str(harness.UNSPOOL))
    script = f"""
        sleep 1000 >/dev/null & echo "started $$ $!"
        (yes | timeout 1000 {unspool} stack -p $$ --children | cat | sh -c 'cat; :'); echo done
    """
    with harness.Process(["bash", "-c", script], ready="^done") as shell:
        started = shell.wait_for(r"started (\d+) (\d+)").groups()
    shown = dict(re.findall(r'^Process (\d+) "(.*)"', shell.stdout, re.MULTILINE))
    assert set(started) <= set(shown)
    assert set(shown.values()) <= {"bash", "sleep"}  # the child is bash until its exec


def test_children_needs_a_process():
    assert "goes with -p" in harness.unspool("doctor", "--children", status=2).stderr


def test_one_command_that_names_a_gunicorn_master_finds_the_slow_function(tmp_path):
    (tmp_path / "shop.py").write_text(
        "def slow_total():\n"
        "    total = 0\n"
        "    for i in range(500_000):\n"
        "        total += i * i\n"
        "    return total\n"
        "def app(environ, start_response):\n"
        "    start_response('200 OK', [])\n"
        "    return [str(slow_total() if environ['PATH_INFO'] == '/slow' else 0).encode()]\n"
    )

    def get(path):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(tmp_path / "socket"))
            client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            assert b" 200 " in client.makefile("rb").read()

    def load():
        for _ in range(10):
            get("/slow")
            get("/fast")

    command = [harness.program("gunicorn"), "-w", 2, "-b", "unix:socket", "shop:app"]
    with harness.Process(command, cwd=tmp_path, ready=r"(?s)(Booting worker.*){2}") as master:
        get("/fast")
        with harness.recording("-p", master.pid, hz=999) as alone:
            load()
        with harness.recording("-p", master.pid, "--children", hz=999) as whole:
            load()
    assert "gunicorn" in note_in(alone.stderr)[1]
    assert "slow_total" in "".join(whole.stderr.splitlines()[:5]), whole.stderr
