"""What the benchmarks share: kernel time per sample, for unspool and for bpftrace.

Times come from the kernel's own statistics of BPF programs. They vary with the machine and its
load, so every result is also a ratio to a baseline that is measured in turn with it.
"""

import contextlib
import ctypes
import fcntl
import os
import re
import signal
import statistics
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import harness

DEPTHS = (16, 64, 256, 1024)
HZ = 999
SECONDS = 0.5  # of the target's CPU time, in each round
ROUNDS = 3

_PROG_TYPE_PERF_EVENT = "7"
_libbpf = ctypes.CDLL("libbpf.so.1", use_errno=True)
_libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def _descriptor(fd: int, what: str) -> Iterator[int]:
    if fd < 0:
        raise OSError(ctypes.get_errno(), f"cannot {what}: {os.strerror(ctypes.get_errno())}")
    try:
        yield fd
    finally:
        os.close(fd)


def _programs(pid: int) -> dict[int, dict[str, str]]:
    """What the kernel tells of each BPF program of a process, by its id."""
    programs = {}
    for entry in Path(f"/proc/{pid}/fdinfo").glob("*"):
        with contextlib.suppress(FileNotFoundError):
            info = dict(line.partition(":\t")[::2] for line in entry.read_text().splitlines())
            if "run_time_ns" in info:
                programs[int(info["prog_id"])] = info
    return programs


def sampling_programs(pid: int) -> dict[int, tuple[int, int]]:
    """The nanoseconds and runs so far of each perf-event program of a process, by its id."""
    return {
        number: (int(info["run_time_ns"]), int(info["run_cnt"]))
        for number, info in _programs(pid).items()
        if info["prog_type"] == _PROG_TYPE_PERF_EVENT
    }


def bpf_nanoseconds(pid: int) -> int:
    """The time so far in all of a process's BPF programs."""
    return sum(int(info["run_time_ns"]) for info in _programs(pid).values())


def bpf_statistics() -> contextlib.AbstractContextManager[int]:
    """The kernel times BPF programs only while a descriptor is open, so a crash ends that too."""
    return _descriptor(_libbpf.bpf_enable_stats(0), "enable BPF statistics")


def time_spent(profiler: int, wait: Callable[[], object]) -> tuple[float, int]:
    """Microseconds in a profiler's programs, and their runs, until `wait` returns."""
    with bpf_statistics():
        before = sampling_programs(profiler).values()
        wait()
        after = sampling_programs(profiler).values()
    nanoseconds, runs = (sum(p[i] for p in after) - sum(p[i] for p in before) for i in (0, 1))
    return nanoseconds / 1000, runs


@dataclass(frozen=True)
class Cost:
    microseconds: float  # in the kernel, for one sample
    frames: float  # in the mean stack, inlined ones included
    complete: float  # the share of stacks that reached their root


def unspool_cost(pid: int, *, hz: int = HZ, seconds: float = SECONDS) -> Cost:
    """Profile a running process, and leave out the first samples, which wait for tables.

    unspool's timers are the CPUs', so on a busy machine its program also runs for other processes
    and turns them away. What that costs is measured while the target is stopped, and taken off.
    """
    with harness.recording("-p", pid, hz=hz) as recording:
        began = harness.cpu_seconds(pid)
        harness.wait_for_cpu(pid, 0.2)
        warm = harness.cpu_seconds(pid)
        total, runs = time_spent(recording.recorder, lambda: harness.wait_for_cpu(pid, seconds))
        os.kill(pid, signal.SIGSTOP)
        ended = harness.cpu_seconds(pid)
        time.sleep(0.05)
        others, other_runs = time_spent(recording.recorder, lambda: time.sleep(0.2))
    os.kill(pid, signal.SIGCONT)
    profile = recording.profile
    samples = min(runs, profile.samples * (ended - warm) / (ended - began))
    microseconds = (total - (runs - samples) * others / max(other_runs, 1)) / samples
    frames = sum(len(stack.frames) * stack.count for stack in profile) / profile.samples
    return Cost(microseconds, frames, profile.share(lambda stack: not stack.marked))


@contextlib.contextmanager
def _sample_with(program: int, pid: int) -> Iterator[None]:
    """Run a loaded BPF program on the CPU clock of one thread."""
    sys_perf_event_open, ioc_set_bpf = 298, 0x40042408
    type_software, cpu_clock, size = 1, 0, 128
    attr = struct.pack("IIQQ", type_software, size, cpu_clock, 10**9 // HZ).ljust(size, b"\0")
    opened = _libc.syscall(sys_perf_event_open, attr, pid, -1, -1, ctypes.c_ulong(0))
    with (
        _descriptor(opened, "open a perf event") as event,
        _descriptor(_libbpf.bpf_prog_get_fd_by_id(program), "open bpftrace's program") as fd,
    ):
        fcntl.ioctl(event, ioc_set_bpf, fd)
        yield


@contextlib.contextmanager
def frame_pointer_baseline(depth: int) -> Iterator[Callable[[], float]]:
    """Yields a function that measures `@[ustack] = count()` on a stack of frame pointers."""
    workload = harness.workload("native/distinct-pointers")
    with harness.Process([workload, depth], ready="ready") as target:
        # bpftrace's own timers run on every CPU, and the runs that its filter turns away would
        # lower its mean. So they get a period that never ends, and the target gets its own.
        script = f"profile:s:86400 /pid == {target.pid}/ {{ @[ustack] = count(); }}"
        with harness.Process([harness.program("bpftrace"), "-e", script]) as bpftrace:
            (program,) = bpftrace.wait_until(lambda: sampling_programs(bpftrace.pid), "it loaded")

            def measure() -> float:
                with running(target), _sample_with(program, target.pid):
                    microseconds, runs = time_spent(
                        bpftrace.pid, lambda: harness.wait_for_cpu(target.pid, SECONDS)
                    )
                return microseconds / runs

            target.popen.send_signal(signal.SIGSTOP)
            yield measure


@contextlib.contextmanager
def running(target: harness.Process) -> Iterator[None]:
    """Let a target run only while it is measured, so that it does not slow the other one."""
    target.popen.send_signal(signal.SIGCONT)
    yield
    target.popen.send_signal(signal.SIGSTOP)


def against_frame_pointers(
    name: str,
    command: Callable[[int], Sequence[harness.Word]],
    *,
    ready: str = "ready",
    depths: Sequence[int] = DEPTHS,
) -> None:
    """Print a row for each depth: unspool on `command(depth)`, beside bpftrace on as many frames.

    The command prints `ready` once it is warm, and then spins under `depth` distinct frames.
    """
    kernel_limit = int(Path("/proc/sys/kernel/perf_event_max_stack").read_text())
    print(f"\n{name:<16} depth  frames  complete  unspool µs  bpftrace µs  ratio")
    for depth in depths:
        costs, baselines = [], []
        with (
            frame_pointer_baseline(depth) as baseline,
            harness.Process(command(depth), ready=ready) as target,
        ):
            for _ in range(ROUNDS):
                with running(target):
                    costs.append(unspool_cost(target.pid))
                baselines.append(baseline())
        cost = sorted(costs, key=lambda each: each.microseconds)[ROUNDS // 2]
        theirs = statistics.median(baselines)
        note = f"  (bpftrace stops at {kernel_limit} frames)" if depth > kernel_limit else ""
        print(
            f"{'':<16} {depth:5}  {cost.frames:6.0f}  {cost.complete:8.1%}"
            f"  {cost.microseconds:10.2f}  {theirs:11.2f}  {cost.microseconds / theirs:5.2f}{note}",
            flush=True,
        )


def one_command(name: str, command: Sequence[harness.Word], *, depth: int) -> None:
    """The same for one depth."""
    against_frame_pointers(name, lambda _: command, depths=[depth])


def installed_releases(runtime: str) -> list[tuple[str, Path]]:
    """The releases that `make matrix` has installed, oldest first, with their prefixes."""
    found = [(path.name.partition("-")[2], path) for path in harness.MATRIX.glob(f"{runtime}-*")]
    return sorted(found, key=lambda each: ([*map(int, re.findall(r"\d+", each[0]))], each[0]))


def real_program(name: str, command: Sequence[harness.Word]) -> None:
    """The same for a program whose stacks vary, beside bpftrace at their mean depth."""
    with harness.Process(command, ready="ready") as target:
        depth = round(unspool_cost(target.pid).frames)
    one_command(name, command, depth=depth)
