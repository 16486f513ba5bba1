"""What unspool does when it is starved, killed, doubled, or given a target that fights back."""

import ctypes
import os
import random
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path

import harness
import pytest
from chains import MAIN

SPINS = [*MAIN, "chain", "middle", "inner", "spin"]
FOREVER = 3_600_000


def spinner(program=None):
    return harness.Process(
        [program or harness.workload("native/shapes"), "chain", FOREVER], ready="ready"
    )


def hostile(*arguments):
    return [harness.workload("core/hostile"), *arguments]


def program_ids(pid):
    texts = []
    for entry in Path(f"/proc/{pid}/fdinfo").glob("*"):
        try:
            texts.append(entry.read_text())
        except OSError:
            continue
    return {int(number) for number in re.findall(r"prog_id:\t(\d+)", "".join(texts))}


def is_loaded(program_id):
    fd = ctypes.CDLL("libbpf.so.1").bpf_prog_get_fd_by_id(program_id)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def test_a_stopped_reader_loses_what_the_ring_cannot_hold_and_counts_it():
    calls = 30_000
    command = [harness.workload("native/life"), "wait", "exec", harness.workload("core/waits")]
    with harness.Process([*command, "calls", calls], ready="ready") as target:
        options = ["-p", target.pid, "--buffer", 1, "-e", "syscalls:sys_enter_getppid"]
        with harness.recording(*options, until_exit=True) as recording:
            os.kill(recording.recorder, signal.SIGSTOP)
            target.send()
            assert target.wait() == 0
            os.kill(recording.recorder, signal.SIGCONT)
    stats = recording.stats
    assert stats["lost"] > 0
    assert stats["samples"] + stats["lost"] == calls
    assert f"{stats['lost']} lost" in recording.stderr.replace(",", "")
    recording.profile.score([*MAIN, "calls", "getppid"]).require(right=0.001, wrong=0)


def test_tables_that_do_not_fit_cost_only_their_own_stacks():
    script = f"{harness.program('node')} -e 'for (let i = 0; i < 1e8; i++);'; $0 chain 200"
    command = ["/bin/sh", "-c", script, harness.workload("native/shapes")]
    recording = harness.record(command, options=["--table-memory", 1])
    assert "raise --table-memory" in recording.stderr
    recording.profile.containing("spin").score(SPINS).require(right=1)
    recording.profile.process("node").require_share(lambda stack: stack.marked, above=0.5)


def test_a_closed_pipe_ends_the_run_and_not_the_target():
    with spinner() as target:
        with harness.start("record", "-p", target.pid, "-o", "-", stdout=subprocess.PIPE) as run:
            assert run.popen.stdout.read(1)
            run.popen.stdout.close()
            assert run.wait() == 1
            assert run.stderr.count("\n") == 1
        harness.wait_for_cpu(target.pid, 0.05)


@pytest.mark.parametrize("rounds", [3, pytest.param(15, marks=pytest.mark.stress)])
def test_after_sigkill_at_any_moment_nothing_stays_and_the_file_opens(rounds, tmp_path):
    moments = random.Random(rounds)
    with spinner() as target:
        for turn in range(rounds):
            path = tmp_path / f"{turn}.data"
            saved = harness.Recording(path)
            with harness.start("record", "-F", 999, "-p", target.pid, "-o", path) as recorder:
                loaded = recorder.wait_until(lambda: program_ids(recorder.pid), "a program loaded")
                if turn == 0:  # so that at least one file has samples to judge
                    recorder.wait_until(lambda saved=saved: saved.so_far().samples, "a sample")
                harness.wait_for_cpu(target.pid, moments.random() ** 2 * 1.5)
                loaded |= program_ids(recorder.pid)
                recorder.stop(signal.SIGKILL)
            harness.wait_until(
                lambda ids=loaded: not any(map(is_loaded, ids)), "the programs to go"
            )
            harness.wait_for_cpu(target.pid, 0.02)
            if path.exists() and path.stat().st_size:
                score = saved.profile.score(SPINS)
                assert score.right.samples == score.samples, score


def test_two_copies_run_side_by_side():
    with (
        spinner() as target,
        harness.recording("-p", target.pid) as first,
        harness.recording("-p", target.pid) as second,
    ):
        harness.wait_for_cpu(target.pid, 0.3)
    for recording in first, second:
        recording.profile.score(SPINS).require(right=1)


def test_the_capabilities_that_doctor_calls_needed_are_enough():
    harness.require_bpf()
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("at this kernel.perf_event_paranoid, perf events need CAP_SYS_ADMIN")
    needed = re.findall(r"CAP_(\w+) +needed", harness.unspool("doctor").stdout)
    assert needed == ["BPF", "PERFMON"]
    granted = ",".join(["-all", *(f"+{name.lower()}" for name in needed)])
    drop = [harness.program("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    drop += [f"--{kind}={granted}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        unspool = shutil.copy(harness.UNSPOOL, folder)
        shapes = shutil.copy(harness.workload("native/shapes"), folder)
        command = [*drop, unspool, "record", "--walk", "kernel", "-F", harness.HZ]
        command += ["--", shapes, "chain", 200]
        with harness.Process(command, cwd=folder) as run:
            assert run.wait() == 0, run.stderr
        profile = harness.Recording(Path(folder, "unspool.data")).profile
        profile.containing("spin").score(SPINS).require(right=1)


def test_a_reused_pid_gets_its_own_names_in_a_pid_namespace(tmp_path):
    harness.require_bpf()
    programs = [harness.workload(f"native/{name}") for name in ("shapes-fixed", "shapes-static")]
    reuse = "echo 99 >/proc/sys/kernel/ns_last_pid"
    # A new thread of the recorder may take the pid, and then the next one is reused instead.
    once = f'once() {{ {reuse}; "$@" & echo pid $!; wait; }}'
    script = f"{once}; for i in 1 2 3 4; do once $0 chain 90; once $1 big_buffer 90; done"
    path = tmp_path / "unspool.data"
    record = [harness.UNSPOOL, "record", "-F", harness.HZ, "-o", path, "--", "sh", "-c", script]
    with harness.Process(["unshare", "--pid", "--fork", "--mount-proc", *record, *programs]) as run:
        assert run.wait() == 0, run.stderr
    recording = harness.Recording(path)
    pid = statistics.mode(re.findall(r"^pid (\d+)", run.stdout, re.M))
    for name, chain in (
        ("shapes-fixed", SPINS),
        ("shapes-static", [*MAIN, "big_buffer", "inner", "spin"]),
    ):
        assert recording.folded("--pid", pid).process(name).score(chain).right.samples > 100
        recording.profile.process(name).containing("spin").score(chain).require(right=0.99, wrong=0)


def test_a_late_recorder_does_not_give_a_reused_pid_the_tables_of_its_last_owner(tmp_path):
    harness.require_bpf()
    programs = [harness.workload(f"native/{name}") for name in ("shapes-fixed", "shapes-static")]
    reuse = "echo 99 >/proc/sys/kernel/ns_last_pid"
    script = f"""for i in 1 2 3 4; do
        kill -STOP $PPID; {reuse}; $0 chain 30; {reuse}; $1 big_buffer 100 |
            {{ read ready; kill -CONT $PPID; }}
    done"""
    path = tmp_path / "unspool.data"
    record = [harness.UNSPOOL, "record", "-F", harness.HZ, "-o", path, "--", "sh", "-c", script]
    # The first process of a namespace cannot be stopped from inside it.
    init = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"; exit', "sh"]
    with harness.Process([*init, *record, *programs]) as run:
        assert run.wait() == 0, run.stderr
    spinning = harness.Recording(path).profile.process("shapes-static").containing("spin")
    spinning.score([*MAIN, "big_buffer", "inner", "spin"]).require(right=1, samples=40)


@pytest.mark.parametrize("mode", ["cycle", "garbage"])
def test_false_frames_end_in_a_marker_and_cost_no_other_process(mode):
    with (
        spinner() as honest,
        harness.Process(hostile(mode, FOREVER), ready="ready") as liar,
        harness.recording("-p", f"{honest.pid},{liar.pid}", hz=499) as recording,
    ):
        recording.wait_for_samples(honest.pid, 100)
        recording.wait_for_samples(liar.pid, 100)
    recording.profile.process("shapes").score(SPINS).require(right=1)
    lies = recording.profile.process("hostile")
    lies.score([*MAIN, "false_frames", ...]).require(right=0, wrong=0)
    lies.require_share(lambda stack: stack.marked, above=0.9)


def test_a_file_that_shrinks_while_it_is_read_does_no_harm(tmp_path):
    library = shutil.copy(harness.workload("native/shapes-static"), tmp_path)
    recording = harness.record(hostile("shrink", 300, library))
    recording.profile.containing("spin").score([*MAIN, "spin"]).require(right=1)
    assert recording.stderr.count("warning") <= 20


def test_a_forged_build_id_does_not_borrow_another_files_table(tmp_path):
    def build_id(name):
        data = harness.workload(f"native/plugin-{name}.so").read_bytes()
        return data, data[data.index(b"\x03\0\0\0GNU\0") + 8 :][:20]

    (blue, own_id), (_, red_id) = build_id("blue"), build_id("red")
    forged = tmp_path / "plugin-red.so"
    forged.write_bytes(blue.replace(own_id, red_id))
    steps = ["load", harness.workload("native/plugin-red.so"), "load", forged, "call", 150]
    profile = harness.record([harness.workload("native/life"), *steps]).profile.containing("spin")
    for name in "red", "blue":
        right = profile.score([*MAIN, "call_libraries", "plugin_entry", name, "spin"]).right
        profile.require_share(lambda stack, right=right: stack in right, above=0.4, usual=0.5)


@pytest.mark.stress
@pytest.mark.parametrize(("mode", "count"), [("mappings", 30_000), ("threads", 20_000)])
def test_tens_of_thousands_of_mappings_or_threads_stay_within_bounds(mode, count):
    command = [harness.workload("native/life"), "wait", "exec", *hostile(mode, FOREVER, count)]
    with (
        harness.Process(command, ready="ready") as target,
        harness.recording("-p", target.pid) as early,
    ):
        target.send()
        target.wait_until(lambda: target.stdout.count("ready") == 2, "it had them all")
        with harness.recording("-p", target.pid) as late:
            harness.wait_for_cpu(target.pid, 0.5)
            peaks = [harness.peak_megabytes(each.recorder) for each in (early, late)]
    assert harness.figure(f"MB with {count} {mode}", max(peaks)) < 200
    for recording in early, late:
        recording.profile.containing("spin").score([*MAIN, "spin"]).require(right=1)
