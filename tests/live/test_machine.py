"""CPUs, modules and BPF programs come and go during a run, and the kernel cuts its rate."""

import contextlib
import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import agents
import harness
import pytest
from chains import MAIN

CHAIN = [*MAIN, "chain", "middle", "inner", "spin"]
FOREVER = 10**9


def shapes(*arguments):
    return [harness.workload("native/shapes"), *arguments]


@contextlib.contextmanager
def setting(path, value):
    before = Path(path).read_text()
    Path(path).write_text(str(value))
    yield
    Path(path).write_text(before)


def record_at_rate(pid, hz):
    """Records some of a process's CPU time, and gives the samples that this was worth."""

    def stop():
        os.kill(pid, signal.SIGSTOP)
        harness.wait_until(lambda: harness.thread_states(pid) == ["T"], "the target to stop")
        return harness.cpu_seconds(pid)

    start = stop()
    with harness.recording("-p", pid, hz=hz) as recording:
        os.kill(pid, signal.SIGCONT)
        harness.wait_for_cpu(pid, 3 if harness.IN_GUEST else 0.5)
        due = (stop() - start) * hz
    return recording, due


def require_all_counted(stats, due):
    share = (stats["samples"] + stats["lost"]) / due
    assert 0.8 < harness.figure("samples and lost ones, of those due", share) < 1.5


def test_ticks_that_pass_while_a_sample_is_taken_are_counted():
    with harness.Process(shapes("deep", FOREVER, 2000), ready="ready") as target:
        recording, due = record_at_rate(target.pid, 100_000)
    if recording.stats["samples"] > 0.8 * due:
        pytest.skip("this machine keeps up even with this rate")
    require_all_counted(recording.stats, due)
    assert "lower -F" in recording.stderr


@pytest.mark.guest_only
def test_samples_that_the_kernel_throttles_are_counted():
    with (
        setting("/proc/sys/kernel/perf_event_max_sample_rate", 250),
        harness.Process(shapes("chain", FOREVER), ready="ready") as target,
    ):
        recording, due = record_at_rate(target.pid, 999)
    assert recording.stats["samples"] < 0.7 * due
    require_all_counted(recording.stats, due)
    assert "raise kernel.perf_event_max_sample_rate" in recording.stderr


@pytest.mark.guest_only
def test_a_script_is_told_that_the_kernel_throttles_its_timer():
    script = "profile:hz:999 { exit(); }"
    with setting("/proc/sys/kernel/perf_event_max_sample_rate", 250):
        result = harness.unspool("trace", "-e", script, "--", *shapes("chain", FOREVER))
    assert "throttles profile:hz:999 to 250 Hz" in result.stderr


def test_bpf_programs_that_load_during_a_run_have_their_own_names():
    if Path("/proc/sys/net/core/bpf_jit_kallsyms").read_text().strip() != "1":
        pytest.skip("this kernel does not name BPF programs")
    names = "first", "second", "third"
    profile = harness.record([harness.workload("core/in_bpf"), 100, *names]).profile
    for name in names:
        leaves = Counter()
        for stack in profile.thread(name).containing("run").where(lambda stack: stack.kernel):
            leaves[stack.kernel[-1]] += stack.count
        programs = [leaf for leaf in leaves if leaf.endswith(names)]
        assert len(programs) == 1 and re.fullmatch(rf"bpf_prog_\w+_{name}", programs[0]), leaves
        assert leaves[programs[0]] > leaves.total() / 2, leaves


@pytest.mark.guest_only
def test_a_module_that_loads_during_a_run_has_its_own_names():
    copy = "dd if=/dev/zero of=/dev/ram0 bs=1M count=4 oflag=direct status=none"
    with harness.Process(
        ["sh", "-c", f"echo ready; read line; while {copy}; do :; done"]
    ) as target:
        target.wait_for("ready")
        with harness.recording("-p", target.pid) as recording:
            subprocess.run(["/sbin/modprobe", "brd", "rd_nr=1"], check=True)
            target.send()
            harness.wait_until(
                lambda: recording.so_far().containing("brd_submit_bio").samples > 10, "its frames"
            )
    for stack in recording.profile.containing("__submit_bio"):
        callee = stack.kernel[stack.kernel.index("__submit_bio") + 1 :][:1]
        modules = subprocess.getoutput(f"grep -w -- '{''.join(callee)}' /proc/kallsyms")
        assert not callee or callee == ("[kernel]",) or not re.search(r"\[(?!brd)", modules), stack


def require_cpus():
    if not Path("/sys/devices/system/cpu/cpu1/online").exists():
        pytest.skip("needs a guest with two CPUs: `.ci/steps/cpus`")


def switch_cpu(state):
    Path("/sys/devices/system/cpu/cpu1/online").write_text(str(int(state)))


@pytest.mark.guest_only
@pytest.mark.parametrize("online_at_first", [False, True])
def test_a_cpu_that_comes_is_sampled_and_its_new_programs_are_named(online_at_first):
    require_cpus()
    switch_cpu(online_at_first)
    command = ["sh", "-c", 'echo ready; read line; taskset -c 1 "$@"', "sh", *shapes("chain", 2500)]
    with harness.Process(command, ready="ready") as target:
        with harness.recording("-p", target.pid, until_exit=True) as recording:
            switch_cpu(False)
            switch_cpu(True)
            harness.wait_until_idle(recording.recorder)
            target.send()
            assert target.wait() == 0
    spinning = recording.profile.process("shapes").containing("spin")
    spinning.score(CHAIN).require(right=1, samples=200)


@pytest.mark.guest_only
def test_a_script_samples_a_cpu_that_comes():
    require_cpus()
    switch_cpu(False)
    with harness.Process(shapes("chain", FOREVER), ready="ready") as target:
        script = 'profile:hz:99 /cpu == 1/ { printf("on the new CPU\\n"); exit(); }'
        with harness.start("trace", "-p", target.pid, "-e", script) as trace:
            trace.wait_for("Attaching")
            switch_cpu(True)
            os.sched_setaffinity(target.pid, {1})
            trace.wait_for("on the new CPU")


@pytest.mark.guest_only
def test_the_agent_starts_with_few_of_many_cpus_online_and_may_lock_no_memory(tmp_path):
    require_cpus()
    if Path("/sys/devices/system/cpu/possible").read_text().strip() != "0-127":
        pytest.skip("needs a guest with 128 possible CPUs: `.ci/steps/cpus`")
    limited = ["prlimit", "--memlock=0:0", "setpriv", "--bounding-set=-ipc_lock,-sys_resource"]
    options = "-a", "-F", harness.HZ, "--dir", tmp_path, "--listen", "none"
    with (
        harness.Process(shapes("chain", FOREVER), ready="ready") as target,
        harness.Process([*limited, harness.UNSPOOL, "agent", *options], ready="sampling") as agent,
    ):
        harness.wait_for_samples(target.pid, 200, hz=harness.HZ)
        assert agent.stop() == 0
    agents.stacks(tmp_path).process("shapes").containing("spin").score(CHAIN).require(right=0.95)
