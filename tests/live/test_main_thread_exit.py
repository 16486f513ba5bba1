"""Attaching to a process whose main thread has exited, where /proc/PID shows next to nothing."""

import contextlib
import re
import shutil

import agents
import backends
import harness
import pytest
import scripts
from chains import THREAD

BRIEFLY = 200 if harness.IN_GUEST else 3  # milliseconds


def chain(colour):
    return [*THREAD, "run_leg", "plugin_entry", colour, "spin"]


@contextlib.contextmanager
def relay(folder):
    """Its library is deleted, so only a live thread's map_files leads to it."""
    library = folder / "red.so"
    shutil.copy(harness.workload("native/plugin-red.so"), library)
    command = [harness.workload("native/relay"), BRIEFLY, library]
    with harness.Process(command, ready="ready") as target:
        library.unlink()
        target.wait_until(lambda: "Z" in harness.thread_states(target.pid), "main exited")
        yield target


@pytest.mark.vm
def test_threads_that_come_and_go_serve_for_mappings_and_files(tmp_path):
    with relay(tmp_path) as target, harness.recording("-p", target.pid) as recording:
        recording.wait_for_samples(target.pid, 300)
        target.send(str(harness.workload("native/plugin-blue.so")))
        target.wait_for("changed")
        recording.wait_for_samples(target.pid, 300)
    profile = recording.profile
    assert {stack.process for stack in profile} == {"relay"}
    profile.require_share(lambda stack: "spin" in stack.frames, above=0.7)
    profile.containing("spin").score(chain("red"), chain("blue")).require(right=1)
    assert profile.containing("red").samples > 100 < profile.containing("blue").samples


def test_a_thread_that_has_not_run_yet_has_clone_as_its_root():
    command = [harness.workload("native/relay"), 0, harness.workload("native/plugin-red.so")]
    with harness.Process(command, ready="ready") as target:
        profile = harness.record_pid(target.pid, samples=2000).profile
    starting = profile.where(lambda stack: "ret_from_fork" in stack.kernel)
    assert starting.samples
    assert all(not s.marked and harness.matches(s.frames, THREAD[:1]) for s in starting), starting


@pytest.mark.vm
def test_a_uprobe_outlives_the_threads_that_it_was_attached_to(tmp_path):
    script = "uprobe:red.so:red { @[ustack] = count(); @n++; if (@n >= 30) { exit(); } }"
    with relay(tmp_path) as target:
        calls = scripts.stacks(script, "-p", target.pid).containing("red")
    assert calls.samples >= 30
    assert all(not s.marked and harness.matches(s.frames, [..., *chain("red")[:-1]]) for s in calls)


def test_every_command_finds_a_runtime(tmp_path):
    command = [harness.program("python3"), harness.workload("core/burn_without_main.py")]
    with harness.Process(command) as target:
        target.wait_until(lambda: "Z" in harness.thread_states(target.pid), "main exited")
        harness.wait_for_cpu(target.pid, 0.02)
        pid = ["-p", target.pid]
        doctor = harness.unspool("doctor", *pid).stdout
        stack = harness.unspool("stack", *pid).stdout
        top = harness.unspool_until(
            lambda: harness.wait_for_cpu(target.pid, 0.1),
            *("top", "--once", "-F", 999, "-d", "1h", *pid),
        ).stdout
        script = "profile:hz:999 { @[ustack] = count(); @n++; if (@n > 50) { exit(); } }"
        trace = harness.unspool("trace", *pid, "-e", script).stdout
        profile = harness.record_pid(target.pid, samples=600).profile
        with agents.running(tmp_path, "-F", 499, "--interval", "200ms", *pid) as (agent, url):
            counter = 'unspool_samples_total{runtime="python"}'
            agent.wait_until(lambda: backends.metrics(url)[counter] > 20, "Python samples")
            assert agent.stop() == 0
    assert re.search(rf"process +{target.pid} \(python3\)", doctor), doctor
    assert re.search(r"python.* 3\.\d+", doctor, re.IGNORECASE), doctor
    for text in stack, top, trace:
        assert re.search(r" burn\b", text), text
    profile.score([*THREAD, ..., "Thread.run", ..., "burn", ...]).require(right=0.99, wrong=0)
