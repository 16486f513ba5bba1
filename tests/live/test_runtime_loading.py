"""The kernel verifies a runtime's steps only once a process needs them, as bpftool shows."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from harness import Process, Profile, program, recording, start, wait_for_cpu, workload

MAP_TYPE_PROG_ARRAY = "3"
LATE_LOAD = "loaded the steps of the runtimes"
RUNTIME_STEPS = set(
    re.findall(
        r"^\tX\(\d+, \w+, \w+, (\w+),", (harness.ROOT / "include/runtimes.h").read_text(), re.M
    )
) - {"native_step"}

# Makes a rare system call until a line comes, and then says how often it has.
CALLER = """
import os, select, sys

def ask():
    os.getsid(0)

def before():
    ask()

def after():
    ask()

calls = 0
while not select.select([sys.stdin], [], [], 0.0002)[0]:
    before()
    calls += 1
for _ in range(100):
    after()
print("calls:", calls + 100, flush=True)
sys.stdin.read()  # its functions can be named only while it lives
"""


def bpftool(*args: str) -> str:
    return subprocess.run([program("bpftool"), *args], capture_output=True, text=True).stdout


def loaded_steps(profiler: int) -> list[set[str]]:
    """For each program that the profiler's dispatchers jump to, the steps among its functions."""
    found = []
    for entry in Path(f"/proc/{profiler}/fdinfo").glob("*"):
        try:
            info = dict(line.partition(":\t")[::2] for line in entry.read_text().splitlines())
        except FileNotFoundError:
            continue
        if info.get("map_type") != MAP_TYPE_PROG_ARRAY:
            continue
        for slot in json.loads(bpftool("-j", "map", "dump", "id", info["map_id"])):
            number = int.from_bytes(bytes(int(byte, 16) for byte in slot["value"]), "little")
            listing = bpftool("prog", "dump", "xlated", "id", str(number))
            functions = set(re.findall(r"^\w+ (\w+)\(.*\):$", listing, re.M))
            # Where the kernel has no cookies, another program jumps to the dispatcher.
            if "take_step" in functions:
                found.append(functions & (RUNTIME_STEPS | {"native_step"}))
    return found


def test_a_run_with_only_native_code_verifies_no_runtime() -> None:
    assert {"cpython_step", "hotspot_step"} < RUNTIME_STEPS
    with (
        Process([workload("script/calls"), "threads"], ready="ready") as target,
        recording("-p", target.pid, "-e", "wall") as result,
    ):
        harness.wait_until_idle(result.recorder)
        assert loaded_steps(result.recorder) == [{"native_step"}] * 2
    assert result.stats["samples"] > 0


@pytest.mark.parametrize("name", ["python3", "unusual"])
def test_the_runtime_of_a_running_process_is_loaded_before_sampling_begins(
    tmp_path: Path, name: str
) -> None:
    python = shutil.copy(program("python3"), tmp_path / name)
    with Process([python, "-uc", "print('ready'); input()"], ready="ready") as target:
        with start("record", "-p", target.pid, cwd=tmp_path, env={"UNSPOOL_DEBUG": "1"}) as run:
            run.wait_until(lambda: harness.is_sampling(run.pid), "sampling began")
            assert (LATE_LOAD in run.stderr) == (name == "unusual")
            assert loaded_steps(run.pid) == [{"native_step", "cpython_step"}]


def late_python() -> Process:
    """A shell that becomes Python when it gets a line."""
    shell = 'echo ready; read -r line; exec "$0" -c "$1"'
    return Process([program("sh"), "-c", shell, program("python3"), CALLER], ready="ready")


def run_until_walked_in_kernel(target: Process, profiler: int) -> int:
    """Lets Python start and call, from before its steps are loaded until after. Gives its calls."""
    assert loaded_steps(profiler) == [{"native_step"}]
    target.send()
    wanted = [{"native_step", "cpython_step"}]
    target.wait_until(lambda: loaded_steps(profiler) == wanted, "CPython's steps were loaded")
    harness.wait_until_idle(profiler)  # the process is attached after its steps are loaded
    wait_for_cpu(target.pid, 0.02)
    target.send()
    return int(target.wait_for(r"calls: (\d+)")[1])


def check_stacks(profile: Profile, calls: int) -> None:
    """Python's frames are right or marked, and whole once the kernel has its steps."""
    assert profile.samples == calls
    whole = {"before": 0, "after": 0}
    for stack in profile:
        if not stack.marked:
            python = [name for name in stack.frames if name in ("<module>", "ask", *whole)]
            assert python in (["<module>", caller, "ask"] for caller in whole), stack
            whole[python[1]] += stack.count
    assert whole["after"] == 100, profile


@pytest.mark.vm
def test_a_runtime_that_appears_late_is_walked_in_the_kernel_and_no_event_is_missed() -> None:
    event = ("-e", "syscalls:sys_enter_getsid", *harness.LARGE_RING)
    with late_python() as target, recording("-p", target.pid, *event) as result:
        calls = run_until_walked_in_kernel(target, result.recorder)
    check_stacks(result.profile, calls)


@pytest.mark.vm
def test_a_script_gets_a_runtime_that_appears_late_and_keeps_its_maps() -> None:
    script = "uprobe:libc:getsid { @[ustack] = count(); }"
    with (
        late_python() as target,
        start(
            "trace", "-p", target.pid, "--format", "folded", "-e", script, ready="ttach"
        ) as tracer,
    ):
        calls = run_until_walked_in_kernel(target, tracer.pid)
        assert tracer.stop() == 0
        check_stacks(Profile.parse(tracer.stdout), calls)


@pytest.mark.vm
def test_waits_end_in_the_scheduler_after_the_programs_were_exchanged() -> None:
    """The new program is not among the kernel's symbols that were read at the start."""
    with late_python() as target, recording("-p", target.pid, "-e", "off-cpu") as result:
        run_until_walked_in_kernel(target, result.recorder)
    leaves = {stack.kernel[-1] for stack in result.profile if "select" in stack.frames}
    assert leaves and all("schedule" in leaf for leaf in leaves), result.profile


# A command that waits for a line, and the steps that it gets. The scripts are in SCRIPTS.
COMMANDS = {
    "program": (["python3", "-c", "input()"], "cpython_step"),
    "library": (["/usr/bin/ruby", "-e", "gets"], "ruby_step"),
    "argument": (["sh", "-c", "read -r line; python3 -c pass"], "cpython_step"),
    "launcher": (["sh", "-c", "read -r line; java -version"], "hotspot_step"),
    "script": (["wrapper"], "cpython_step"),
    "version manager": (["ruby"], "ruby_step"),
    "script that names itself": (["endless"], "cpython_step ruby_step"),
    "starts others": (["env", "head", "-1"], "cpython_step ruby_step"),
    "native": (["head", "-1"], "native_step"),
}
SCRIPTS = {"wrapper": "exec python3 -c pass", "ruby": "exit", "endless": "exit; endless"}


@pytest.mark.parametrize("case", COMMANDS)
def test_the_runtime_of_a_command_is_loaded_before_it_starts(case: str, tmp_path: Path) -> None:
    program("ruby")
    program("java")
    command, steps = COMMANDS[case]
    for name, text in SCRIPTS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\nread -r line\n{text}\n")
        (tmp_path / name).chmod(0o755)
    environment = {"UNSPOOL_DEBUG": "1", "PATH": f"{tmp_path}:/usr/bin:/bin"}
    with start("record", "--", *command, cwd=tmp_path, env=environment) as recorder:
        recorder.wait_until(lambda: harness.is_sampling(recorder.pid), "sampling began")
        assert loaded_steps(recorder.pid) == [{"native_step", *steps.split()}]
        recorder.send()
        assert recorder.wait() == 0
        assert LATE_LOAD not in recorder.stderr


def test_doctor_tells_the_cost_of_every_program_and_vmverify_judges_it() -> None:
    def is_within(budget: int, text: str) -> bool:
        judge = harness.ROOT / "vmtests/verifier_budget.awk"
        command = [program("awk"), "-v", f"budget={budget}", "-f", judge]
        return subprocess.run(command, input=text, text=True, capture_output=True).returncode == 0

    harness.require_bpf()
    said = harness.unspool("doctor", "--verifier").stdout
    costs = dict(re.findall(r"^ok +(\S.*?) +(\d+) of \d+ verified", said, re.M))
    assert {"on_perf_event", "on_switch", "on_uprobe", "script with ustack"} < set(costs), said
    most = max(map(int, costs.values()))
    assert is_within(most, said)
    assert not is_within(most - 1, said)
    assert not is_within(most, "a guest that never got to load anything")
