"""`--walk host`: stacks with no BPF, and for one's own processes with no root."""

import contextlib
import errno
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import agents
import harness
import hotspot_truth
import nodes
import pytest
from chains import MAIN

HOST = ("--walk", "host")
CHAIN = [*MAIN, "chain", "middle", "inner", "spin"]
FOR_EVER = 10**9
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
AS_NOBODY += ["--inh-caps=-all", "--bounding-set=-all"]
# A reader of this class never displaces a thread, and it may not leave the class.
NEVER_FIRST = ["setpriv", "--bounding-set=-sys_nice", "chrt", "--batch", 0]
PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")
TOLD = "stacks are walked on the host"


def shapes(shape="chain", *arguments, binary="shapes"):
    command = [harness.workload(f"native/{binary}"), shape, FOR_EVER, *arguments]
    return harness.Process(command, ready="ready")


def lacking(*calls):
    return harness.refusing(errno.ENOSYS, *calls)


@contextlib.contextmanager
def recording_under(wrapper, path, *options, unspool=harness.UNSPOOL, hz=harness.HZ):
    """Like harness.recording, with a command such as setpriv in front of unspool."""
    harness.require_bpf()
    result = harness.Recording(path)
    with harness.Process([*wrapper, unspool, "record", "-F", hz, "-o", path, *options]) as run:
        run.wait_until(lambda: harness.is_sampling(run.pid), "sampling began")
        result.hz = hz
        yield result
        assert run.stop() == 0, run.stderr
        result.stderr = run.stderr


def wait_until_recorded(recording, pid, samples=harness.SAMPLES, thread=""):
    """CPU time alone does not bring samples here: a reader without priority loses some, and a user
    gets none of the time in the kernel. `thread` is the start of a thread's name."""

    def has_enough():
        recording.wait_for_samples(pid, samples // 4)
        return recording.so_far().where(lambda s: s.thread.startswith(thread)).samples >= samples

    harness.wait_until(has_enough, f"{samples} samples were recorded")


def late_share(recording):
    return float(re.findall(r"([\d.]+)% were read late", recording.stderr)[0]) / 100


@contextlib.contextmanager
def home_of_nobody():
    """A folder of a user without privileges, with unspool in it."""
    harness.require_bpf()
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        shutil.copy(harness.UNSPOOL, Path(folder, "unspool"))
        yield Path(folder)


@pytest.fixture
def paranoia():
    """Sets kernel.perf_event_paranoid in a guest. Elsewhere the test needs it to be so already."""

    def require(level):
        if harness.IN_GUEST:
            PARANOIA.write_text(str(level))
        elif int(before) != level:
            pytest.skip(f"kernel.perf_event_paranoid is not {level} here")

    before = PARANOIA.read_text()
    yield require
    if harness.IN_GUEST:
        PARANOIA.write_text(before)


def run_as_nobody(home, *arguments):
    command = list(map(str, [*AS_NOBODY, home / "unspool", *arguments]))
    return subprocess.run(
        command, cwd=home, capture_output=True, text=True, timeout=harness.TIMEOUT
    )


def test_a_stack_that_is_deeper_than_the_copy_is_whole_and_the_summary_says_how():
    with shapes("huge_buffer") as target:
        recording = harness.record_pid(target.pid, samples=1000, hz=harness.HZ, options=HOST)
    score = recording.profile.score([*MAIN, "huge_buffer", ..., "spin"])
    harness.figure("on the host, past the copy", score).require(right=0.9, wrong=0)
    (line,) = (line for line in recording.stderr.splitlines() if TOLD in line)
    assert re.search(r"up to 62 KiB of stack and took \d+ us", line)


@pytest.mark.parametrize("binary", ["shapes", "shapes-pointers"])
def test_native_stacks_are_right_from_the_copy_alone(tmp_path, binary):
    with (
        shapes("plt_loop", binary=binary) as target,
        recording_under(NEVER_FIRST, tmp_path / "data", *HOST, "-p", target.pid, hz=4999) as late,
    ):
        wait_until_recorded(late, target.pid, 5500)
    assert late_share(late) > 0.5
    score = late.profile.score([*MAIN, "plt_loop", ...])
    harness.figure(f"on the host, late, {binary}", score).require(right=0.999, wrong=0, samples=500)


def has_its_leafs_caller(stack):
    python = [frame for frame in stack.frames if frame in ("<module>", "by_crc", "by_adler")]
    leaves = {"crc" if "crc32" in name else "adler" for name in stack.frames if "32" in name}
    return python[:1] == ["<module>"] and all(python[1:] == [f"by_{leaf}"] for leaf in leaves)


@pytest.mark.parametrize("wrapper", [[], NEVER_FIRST], ids=["first", "late"])
def test_python_frames_that_change_within_microseconds_are_right_or_marked(tmp_path, wrapper):
    if not wrapper and subprocess.run(["chrt", "--fifo", "1", "true"]).returncode:
        pytest.skip("real-time threads are not allowed here, so the load would decide")
    command = [harness.program("python3"), "-BS", harness.workload("cpython/alternating.py")]
    with (
        harness.Process(command, ready="ready") as target,
        recording_under(wrapper, tmp_path / "data", *HOST, "-p", target.pid) as recording,
    ):
        wait_until_recorded(recording, target.pid)
    score = recording.profile.judge(has_its_leafs_caller)
    harness.figure(f"Python on the host, {late_share(recording):.0%} late", score)
    score.require(right=0 if wrapper else 0.95, wrong=0.002, samples=400)
    assert recording.profile.containing("by_crc").samples > 100
    if wrapper:
        score.marked.require_share(lambda stack: stack.truncated == "late read", above=0.9)


def test_a_late_read_is_told_of_also_where_the_copy_ends_before_the_root(tmp_path):
    """Ruby keeps a megabyte of its own at the base of a thread's stack."""
    script = "Thread.new { def spin = loop {}; puts 'ready'; $stdout.flush; spin }.join"
    with (
        harness.Process([harness.program("ruby"), "-e", script], ready="ready") as target,
        recording_under(NEVER_FIRST, tmp_path / "data", *HOST, "-p", target.pid) as recording,
    ):
        wait_until_recorded(recording, target.pid, 600)
    marked = recording.profile.containing("Object#spin").where(lambda stack: stack.truncated)
    assert {stack.truncated for stack in marked} == {"late read"}


def test_samples_that_a_stopped_recorder_misses_are_counted_though_the_target_ends():
    with shapes() as target:
        os.kill(target.pid, signal.SIGSTOP)
        with harness.recording(*HOST, "-p", target.pid, until_exit=True) as recording:
            start = harness.cpu_seconds(target.pid)
            os.kill(recording.recorder, signal.SIGSTOP)
            os.kill(target.pid, signal.SIGCONT)
            harness.wait_for_cpu(target.pid, 0.4)
            os.kill(target.pid, signal.SIGSTOP)
            due = (harness.cpu_seconds(target.pid) - start) * recording.hz
            target.kill()
            os.kill(recording.recorder, signal.SIGCONT)
    assert recording.stats["lost"] > due / 2
    assert 0.8 < (recording.stats["samples"] + recording.stats["lost"]) / due < 1.5


def test_the_summary_tells_of_processes_that_are_too_brief_for_a_sample():
    script = "for i in $(seq 300); do /bin/true; done"
    recording = harness.record(["sh", "-c", script], hz=99, options=HOST)
    assert int(re.findall(r"(\d+)% of the CPU time has no sample", recording.stderr)[0]) > 30
    report = harness.unspool("report", recording.path).stderr
    assert "brief threads" in report and "next to no CPU" not in recording.stderr + report


def test_a_report_tells_the_share_of_cpu_time_that_has_no_sample():
    script = (
        f"{harness.workload('native/shapes')} chain 100; for i in $(seq 300); do /bin/true; done"
    )
    recording = harness.record(["sh", "-c", script], hz=99, options=HOST)
    [share] = re.findall(r"(\d+)% of the CPU time has no sample", recording.stderr)
    report = harness.unspool("report", recording.path).stderr
    assert f"{share}% of the target's CPU time has no sample" in report


def test_a_kernel_without_bpf_pidfds_and_openat2_is_enough(tmp_path):
    """As RHEL 8's and Ubuntu 20.04's are. The recorder must also notice the end of its target."""
    harness.require_bpf()
    record = [harness.UNSPOOL, "record", "-F", harness.HZ, "-o", tmp_path / "data", "--"]
    command = [*lacking("bpf", "pidfd_open", "openat2"), "setpriv", "--bounding-set=-all", *record]
    script = f"{harness.workload('native/shapes')} chain 300; exit 7"
    with harness.Process([*command, "sh", "-c", script]) as run:
        assert run.wait() == 7 and run.stderr.count(TOLD) == 1, run.stderr
    harness.Recording(tmp_path / "data").profile.containing("spin").score(CHAIN).require(right=1)


def test_a_kernel_that_can_do_neither_gets_one_line():
    command = [*lacking("bpf", "perf_event_open"), harness.UNSPOOL, "record", "-f", "text", "true"]
    with harness.Process(command) as run:
        assert run.wait() == 1
        (line,) = run.stderr.splitlines()
    assert "perf_event_open" in line


@pytest.mark.parametrize("event", ["off-cpu", "wall", "uprobe:libc:malloc"])
def test_an_event_that_needs_bpf_is_refused(event):
    result = harness.unspool("record", *HOST, "-e", event, "-f", "text", "true", status=1)
    assert result.stderr == f"unspool: -e {event} needs BPF; leave out --walk host\n"


def test_every_hit_of_a_tracepoint_has_its_stack():
    script = "import os\ndef ask(): os.getpgid(0)\nfor _ in range(50): ask()"
    options = [*HOST, "-e", "syscalls:sys_enter_getpgid"]
    recording = harness.record([harness.program("python3"), "-c", script], options=options)
    assert recording.stats["samples"] == 50
    assert all("getpgid" in " ".join(stack.frames) for stack in recording.profile)


def test_a_cgroup_is_sampled_and_nothing_beside_it():
    with nodes.Node() as node:
        inside = node.start_in("a/b", [harness.workload("native/shapes"), "chain", FOR_EVER])
        node.start_in("c", [harness.workload("native/shapes"), "plt_loop", FOR_EVER])
        with harness.Process(
            [harness.UNSPOOL, "record", *HOST, "--cgroup", node.cgroup, "-d", "10ms", "-f", "text"]
        ) as trial:
            if trial.wait() == 1 and "no controller is enabled" in trial.stderr:
                pytest.skip("this machine's cgroups have no controllers; the refusal is right")
        with nodes.recording(node, *HOST, "--cgroup", node.cgroup / "a") as recording:
            recording.wait_for_samples(inside.pid, 400)
    recording.profile.score(CHAIN).require(right=1)


@pytest.mark.vm
def test_a_user_without_capabilities_records_their_own_jvm(paranoia):
    paranoia(2)
    with home_of_nobody() as home:
        classes = harness.workload("hotspot/Chain.class").parent
        for file in *classes.glob("Chain*.class"), classes / "libchain.so":
            shutil.copy(file, home)
        java = [hotspot_truth.jdk(hotspot_truth.DEBIAN) / "bin/java", f"-Djava.library.path={home}"]
        command = [*AS_NOBODY, *java, "Chain", 2000]
        with harness.Process(command, cwd=home, ready="ready") as jvm:
            # Many distributions let a user lock no more than this.
            arguments = ["prlimit", "--memlock=65536", *AS_NOBODY], home / "data", "-p", jvm.pid
            with recording_under(*arguments, unspool=home / "unspool") as recording:
                wait_until_recorded(recording, jvm.pid, thread="the worker")
        stacks = recording.profile.where(lambda stack: stack.thread.startswith("the worker"))
    score = stacks.judge(lambda stack: hotspot_truth.chain_is_right(stack.frames))
    harness.figure("JVM without root", score).require(right=0.99, wrong=0.002)
    assert f"{TOLD} (no privileges to load BPF programs)" in recording.stderr
    assert "time in the kernel is left out" in recording.stderr


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["--walk", "kernel", "true"], "CAP_BPF"),
        (["-e", "off-cpu", "true"], "-e off-cpu needs BPF"),
        (["-e", "context-switches", "true"], "run as root"),
        (["-p", os.getpid()], "run as root"),
    ],
    ids=["kernel", "off-cpu", "switches", "pid"],
)
def test_a_user_is_told_what_needs_root(paranoia, arguments, remedy):
    paranoia(2)
    with home_of_nobody() as home:
        result = run_as_nobody(home, "record", *arguments)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and remedy in line


def test_doctor_says_which_way_and_why(paranoia):
    paranoia(2)
    assert re.search(r"^ok +walk +in the kernel$", harness.unspool("doctor").stdout, re.MULTILINE)
    with home_of_nobody() as home:
        result = run_as_nobody(home, "doctor")
    assert result.returncode == 0
    assert re.search(r"walk +on the host \(no privileges to load BPF programs\)", result.stdout)


@pytest.mark.guest_only
def test_the_command_that_a_refused_user_is_given_helps(paranoia):
    """Debian's kernels have this level, and begin with it."""
    paranoia(3)
    with home_of_nobody() as home:
        refused = run_as_nobody(home, "record", "true")
        (line,) = refused.stderr.splitlines()
        (setting,) = re.findall(r"`sudo sysctl kernel\.perf_event_paranoid=(\d)`", line)
        PARANOIA.write_text(setting)
        assert refused.returncode == 1 and run_as_nobody(home, "record", "true").returncode == 0
        assert "run as root" in run_as_nobody(home, "record", "-a").stderr


@pytest.mark.guest_only
def test_the_agent_samples_the_whole_machine_without_bpf(tmp_path):
    with (
        shapes() as target,
        agents.running(tmp_path, *HOST, "-a", "-F", harness.HZ) as (agent, _),
    ):
        harness.wait_for_samples(target.pid, 200, hz=harness.HZ)
        assert agent.stop() == 0 and agent.stderr.count(TOLD) == 1
    agents.stacks(tmp_path).process("shapes").score(CHAIN).require(right=1)
