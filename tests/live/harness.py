"""Runs unspool and its targets for the live tests. docs/testing.md has examples.

Everything here waits for a condition or for CPU time, never for wall time, so that a test gives
the same result on a loaded machine and under emulation.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pytest
from stacks import Chain, Profile, Score, Stack, matches

__all__ = ["Chain", "Profile", "Score", "Stack", "matches"]

ROOT = Path(__file__).resolve().parents[2]
# Set where the tests are for another architecture than that of the machine which built them.
CROSS = os.environ.get("UNSPOOL_CROSS", "")
ARCH = CROSS or platform.machine().replace("aarch64", "arm64")  # "x86_64" or "arm64"
DEBIAN_ARCH = ARCH.replace("x86_64", "amd64")
TRIPLET = f"{ARCH.replace('arm64', 'aarch64')}-linux-gnu"
JDK_17 = Path(f"/usr/lib/jvm/java-17-openjdk-{DEBIAN_ARCH}")
MUSL_LOADER = f"/lib/ld-musl-{TRIPLET.partition('-')[0]}.so.1"
# A function of the kernel that is on the stack of every system call.
SYSCALL_FRAME = {"x86_64": "do_syscall_64", "arm64": "do_el0_svc"}[ARCH]
BUILD = ROOT / os.environ.get("UNSPOOL_BUILD", f"build/{CROSS}")
UNSPOOL = Path(os.environ.get("UNSPOOL", BUILD / "unspool")).resolve()
MATRIX = Path(os.environ.get("UNSPOOL_MATRIX", "/opt/unspool-matrix")) / CROSS
GUEST = os.environ.get("UNSPOOL_GUEST")  # the name of its kernel
IN_GUEST = GUEST is not None
GUEST_DEBIAN = os.environ.get("UNSPOOL_GUEST_DEBIAN")  # its release, if it has a system of its own
# Added to every command that samples, so that any test can be run on the other way of walking.
_WALK = ("--walk", os.environ["UNSPOOL_WALK"]) if "UNSPOOL_WALK" in os.environ else ()
SANITIZED = "UNSPOOL_SANITIZED" in os.environ
# Only a hang reaches this: the longest waits take some seconds on an idle machine.
TIMEOUT = 600 if IN_GUEST else 300
# Emulation takes so long over a sample that a high rate would leave the target no time to run.
HZ = 199 if IN_GUEST else 1999
# For a target whose code is loaded already, so that few samples bring a copy of their stack.
FAST_HZ = HZ if IN_GUEST else 4999
# Enough for the usual limits of at least 99% right and at most 0.2% wrong.
SAMPLES = 400 if IN_GUEST else 2500
# A timer misses ticks while interrupts are off, or while a hypervisor has taken the CPU away.
_SPARE_TIME = 1.25
# Until a large file's table is built, each sample brings a copy of its stack, and those that find
# no room are marked. Under the sanitizers the building takes three times as long.
LARGE_RING = ("--buffer", "64")
_RING: Sequence[Word] = LARGE_RING if SANITIZED else ()
# The numbers of system calls. arm64 has only the newer forms of the calls that poll.
SYSCALLS = {
    "x86_64": {"perf_event_open": 298, "bpf": 321, "poll": 7, "epoll_wait": 232},
    "arm64": {"perf_event_open": 241, "bpf": 280, "ppoll": 73, "epoll_pwait": 22},
}[ARCH] | {"pidfd_open": 434, "openat2": 437}

Word = str | int | float | Path
T = TypeVar("T")

_COMMANDS_THAT_LOAD_BPF = {"record", "top", "trace", "agent"}
_figures: list[tuple[str, str]] = []


@functools.cache
def _libbpf() -> ctypes.CDLL:
    return ctypes.CDLL("libbpf.so.1")


@functools.cache
def can_load_bpf() -> bool:
    """Asks libbpf, not unspool, so that a broken unspool cannot get its tests skipped."""
    prog_type_perf_event, helper_loop = 7, 181
    return (
        os.geteuid() == 0
        and Path("/sys/kernel/btf/vmlinux").exists()
        and _libbpf().libbpf_probe_bpf_helper(prog_type_perf_event, helper_loop, None) == 1
    )


def require_bpf() -> None:
    if not IN_GUEST and not can_load_bpf():
        pytest.skip("BPF programs cannot be loaded here")


def only_on(arch: str, reason: str) -> pytest.MarkDecorator:
    """A mark that skips a test, or one of its parameters, on the other architecture."""
    assert arch in ("x86_64", "arm64")
    return pytest.mark.skipif(ARCH != arch, reason=f"only on {arch}: {reason}")


def workload(name: str) -> Path:
    """A built workload, such as "native/chain", or else its source, such as a script."""
    for folder in BUILD / "workloads", ROOT / "tests/workloads":
        if (folder / name).exists():
            return folder / name
    raise FileNotFoundError(f"no workload {name}: run `make workloads`")


def static_build() -> Path:
    """The build of unspool that needs no library. Skips the test without it."""
    path = (BUILD.with_name(f"static-{CROSS}") if CROSS else BUILD / "static") / "unspool"
    if not path.exists():
        pytest.skip("there is no static build: run `make static`")
    return path


def refusing(error: int, *calls: str) -> list[Word]:
    """The words that run a command where these system calls fail with `error`."""
    return [workload("core/refusing"), error, *(SYSCALLS[call] for call in calls), "--"]


def program(name: str) -> Path:
    """An installed program. Debian's comes before others on PATH. Skips the test without one."""
    found = shutil.which(name, path=f"/usr/bin:/usr/sbin:{os.environ['PATH']}")
    if not found:
        pytest.skip(f"{name} is not installed")
    return Path(found)


def matrix(name: str) -> Path:
    """The prefix of another runtime version, such as "jdk-21". Skips the test without it."""
    packaged = Path(f"/usr/lib/jvm/java-{name.removeprefix('jdk-')}-openjdk-{DEBIAN_ARCH}")
    if GUEST_DEBIAN and packaged.is_dir():
        return packaged
    if not (MATRIX / name).is_dir():
        pytest.skip(f"{name} is not in {MATRIX}: run `make matrix`")
    return MATRIX / name


def figure(name: str, value: T) -> T:
    """Report a measurement, which is printed after the tests. Returns `value`."""
    _figures.append((name, f"{value:.4g}" if isinstance(value, float) else str(value)))
    return value


def take_figures() -> list[tuple[str, str]]:
    taken = _figures.copy()
    _figures.clear()
    return taken


def wait_until(condition: Callable[[], T], what: str, timeout: float = TIMEOUT) -> T:
    """Poll until `condition` returns something true, and return that.

    A condition that is slow to ask is asked less often, so that it leaves the CPU to its subject.
    """
    deadline = time.monotonic() + timeout
    while True:
        asked = time.monotonic()
        if result := condition():
            return result
        assert asked < deadline, f"gave up waiting for {what}"
        pause = max(0.2 if IN_GUEST else 0.01, min(time.monotonic() - asked, 0.2))
        time.sleep(pause)  # noqa: TID251


def thread_named(pid: int, start: str) -> int:
    """The id of a process's first thread whose name begins with `start`, once it has one."""

    def find() -> int:
        for tid in sorted(map(int, os.listdir(f"/proc/{pid}/task"))):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/task/{tid}/comm").read_bytes().startswith(start.encode()):
                    return tid
        return 0

    return wait_until(find, f"a thread named {start!r}")


def cpu_seconds(pid: int, thread: int | None = None) -> float:
    """User and system time that a process has used: in all its threads, or in the one given."""
    if thread:
        return int(Path(f"/proc/{pid}/task/{thread}/schedstat").read_text().split()[0]) / 1e9
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid() gives


def peak_megabytes(pid: int) -> float:
    """The most that a process has had resident, with the BPF maps that it has mapped."""
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def map_megabytes(pid: int) -> float:
    """A process's BPF maps. Those that it has mapped count in its resident memory once more."""
    sizes = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            fields = dict(re.findall(r"^(\w+):\s+(\d+)$", path.read_text(), re.MULTILINE))
            if "map_id" in fields:
                sizes[fields["map_id"]] = int(fields["memlock"])
    return sum(sizes.values()) / 2**20


def open_files(pid: int) -> set[Path]:
    """What a process's descriptors lead to."""
    found = set()
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            found.add(entry.readlink())
    return found


def wait_for_cpu(pid: int, seconds: float, thread: int | None = None) -> None:
    """Wait until a process, or one thread of it, has used `seconds` more of CPU time."""
    goal = cpu_seconds(pid, thread) + seconds
    wait_until(lambda: cpu_seconds(pid, thread) >= goal, f"process {pid} to run for {seconds} s")


def wait_for_samples(pid: int, samples: int, *, hz: int, thread: int | None = None) -> None:
    """Wait until a process, or one thread of it, has run long enough for `samples` more at `hz`."""
    wait_for_cpu(pid, _SPARE_TIME * samples / hz, thread)


def thread_states(pid: int) -> list[str]:
    """The kernel's letter for the state of each thread, such as R or S, in alphabetical order."""
    states = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            states.append((task / "stat").read_bytes().rpartition(b")")[2].split()[0].decode())
    return sorted(states)


def _is_polling(pid: int) -> bool:
    """Whether the main thread sleeps in poll or epoll_wait. Linux 5.10 leaves wchan empty."""
    polls = [str(number) for name, number in SYSCALLS.items() if "poll" in name]
    return Path(f"/proc/{pid}/syscall").read_text().split()[0] in polls


def wait_until_idle(pid: int) -> None:
    """Wait until a recorder has seen all that happened before this call, and no thread has work.

    Not every record wakes a recorder, so it may be asleep with some unread. It is therefore seen
    idle twice, with a round of its event loop between.
    """

    def idle_at() -> float:
        """The event loop's CPU time if it sleeps in epoll and all threads sleep, or else 0."""
        # If no thread ran while they were read, none can have handed work to another.
        before, in_loop = cpu_seconds(pid), cpu_seconds(pid, thread=pid)
        is_idle = (
            _is_polling(pid) and set(thread_states(pid)) == {"S"} and cpu_seconds(pid) == before
        )
        return in_loop if is_idle else 0

    first = wait_until(idle_at, f"process {pid} to be idle")
    wait_until(lambda: idle_at() > first, f"process {pid} to be idle again")


class Process:
    """A program in the background. Leaving the `with` block kills it and its children.

    With `ready`, entering the block waits until the output matches that pattern. `env` is added
    to the environment; other keywords go to Popen.
    """

    def __init__(
        self,
        command: Sequence[Word],
        *,
        ready: str | None = None,
        env: Mapping[str, str] | None = None,
        **popen: Any,
    ) -> None:
        self._ready = ready
        # Files, not pipes: nobody has to drain them, and they outlive the process.
        self._outputs = [tempfile.TemporaryFile("ab+"), tempfile.TemporaryFile("ab+")]
        streams: dict[str, Any] = {"stdin": subprocess.PIPE}
        streams["stdout"], streams["stderr"] = self._outputs
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **(env or {})},
            start_new_session=True,
            **(streams | popen),
        )
        self.pid = self.popen.pid

    def __enter__(self) -> Process:
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.kill)
            if self._ready:
                self.wait_for(self._ready)
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _read(self, stream: int) -> str:
        fd = self._outputs[stream].fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    @property
    def stdout(self) -> str:
        return self._read(0)

    @property
    def stderr(self) -> str:
        return self._read(1)

    def wait_until(self, condition: Callable[[], T], what: str) -> T:
        """Like the function of this name, but fails at once if the process ends first."""

        def met() -> T:
            ended = self.popen.poll() is not None
            result = condition()
            assert result or not ended, f"{self.popen.args!r} ended before {what}:\n{self.stderr}"
            return result

        return wait_until(met, what)

    def wait_for(self, pattern: str) -> re.Match[str]:
        """Wait until stdout or stderr matches `pattern`."""
        search = re.compile(pattern, re.MULTILINE).search
        found = self.wait_until(
            lambda: search(self.stdout) or search(self.stderr), f"the output {pattern!r}"
        )
        assert found
        return found

    def send(self, line: str = "") -> None:
        assert self.popen.stdin
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def wait(self) -> int:
        return self.popen.wait(TIMEOUT)

    def stop(self, signum: int = signal.SIGINT) -> int:
        self.popen.send_signal(signum)
        return self.wait()

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()


def start(*args: Word, **options: Any) -> Process:
    """Start unspool in the background. Takes the keywords of `Process`."""
    if args and args[0] in _COMMANDS_THAT_LOAD_BPF:
        require_bpf()
        args = (args[0], *_WALK, *args[1:])
    return Process([UNSPOOL, *args], **options)


def unspool(
    *args: Word, status: int | None = 0, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run unspool to its end and check its exit status, unless `status` is None."""
    __tracebackhide__ = True
    with start(*args, **{"stdin": subprocess.DEVNULL, **options}) as run:
        return _outcome(run, status)


def unspool_until(
    done: Callable[[], object], *args: Word, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run a command of unspool that samples, call `done`, and interrupt it when that returns.

    This takes the place of `-d SECONDS`, in which a loaded machine may do next to no work.
    """
    __tracebackhide__ = True
    with start(*args, **{"stdin": subprocess.DEVNULL, **options}) as run:
        run.wait_until(lambda: is_sampling(run.pid), "sampling began")
        done()
        run.popen.send_signal(signal.SIGINT)
        return _outcome(run, 0)


def _outcome(run: Process, status: int | None) -> subprocess.CompletedProcess[str]:
    __tracebackhide__ = True
    result = subprocess.CompletedProcess(run.popen.args, run.wait(), run.stdout, run.stderr)
    assert not re.search(r"ERROR: \w+Sanitizer|: runtime error: ", result.stderr), result.stderr
    assert status in (None, result.returncode), (
        f"{result.args} exited with {result.returncode}:\n{result.stderr}"
    )
    return result


class Recording:
    """A recording file, with what the recorder and its command printed."""

    def __init__(self, path: Path, stdout: str = "", stderr: str = "") -> None:
        self.path, self.stdout, self.stderr = path, stdout, stderr
        self.recorder = 0  # its pid, inside `recording`
        self.hz = 0  # its rate, inside `recording`

    def wait_for_samples(self, pid: int, samples: int = SAMPLES, thread: int | None = None) -> None:
        """Like the function of this name, at the rate of this recording."""
        wait_for_samples(pid, samples, hz=self.hz, thread=thread)

    def wait_for_task_samples(self) -> None:
        """Until a place with a quarter of the time is known to 1%, as a standard deviation."""

        def has_enough() -> bool:
            text = unspool("report", "--stats", "--label", "tid=0", self.path, status=None).stdout
            return bool(text) and json.loads(text)["samples"] >= 30_000

        wait_until(has_enough, "enough tasks were sampled")

    def so_far(self, *options: Word) -> Profile:
        """The stacks that have reached the file of a recorder that is still running."""
        arguments = ["--format", "folded", "--kinds", "--threads", *options]
        text = unspool("report", self.path, *arguments, status=None).stdout
        return Profile.parse(text, threads=True)

    def report(self, *options: Word) -> str:
        return unspool("report", self.path, *options).stdout

    def folded(self, *options: Word) -> Profile:
        """The stacks under more options of `report`, such as --lines or --hidden."""
        text = self.report("--format", "folded", "--kinds", "--threads", *options)
        return Profile.parse(text, threads=True)

    @functools.cached_property
    def profile(self) -> Profile:
        return self.folded()

    @functools.cached_property
    def stats(self) -> dict[str, Any]:
        """`report --stats`: samples, complete, lost, truncated."""
        return dict(json.loads(self.report("--stats")))


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="unspool-test-")


def _new_recording_path() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch().name)) / "unspool.data"


def record(
    command: Sequence[Word], *, hz: int = HZ, options: Sequence[Word] = (), **run: Any
) -> Recording:
    """Record a command from its start to its end. Takes the keywords of `unspool`."""
    path = _new_recording_path()
    result = unspool("record", "-F", hz, "-o", path, *_RING, *options, "--", *command, **run)
    return Recording(path, result.stdout, result.stderr)


def _query_attachment(pid: int, fd: int) -> tuple[int, bytes]:
    """BPF_TASK_FD_QUERY: a negative errno, and the tracepoint that a descriptor is attached to."""
    name, size = ctypes.create_string_buffer(128), ctypes.c_uint32(128)
    ignored = [ctypes.byref(ctypes.c_uint64())] * 4
    return _libbpf().bpf_task_fd_query(pid, fd, 0, name, ctypes.byref(size), *ignored), name.value


def _walks_on_host(pid: int) -> bool:
    """Its readers start just before its events, and its event loop just after them."""
    with contextlib.suppress(OSError):
        names = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm")]
        return "unspool-reader\n" in names and _is_polling(pid)
    return False


def is_sampling(pid: int) -> bool:
    """Whether a process has readers, or a program attached to every CPU's timer or a tracepoint."""
    if _walks_on_host(pid):
        return True
    timers = 0
    for entry in Path(f"/proc/{pid}/fd").glob("*"):
        with contextlib.suppress(OSError):
            is_perf_event = os.readlink(entry) == "anon_inode:[perf_event]"
            result, name = _query_attachment(pid, int(entry.name))
            if name == b"sched_switch":
                return True
            # More probes may follow this one, until the event loop begins.
            if is_perf_event and result == 0 and _is_polling(pid):
                return True
            # The kernel's answer for a counter that has a program; without one it is ENOENT.
            timers += is_perf_event and result == -errno.EOPNOTSUPP
    return timers >= os.sysconf("SC_NPROCESSORS_ONLN")


@contextlib.contextmanager
def recording(
    *target: Word, hz: int = HZ, until_exit: bool = False, **options: Any
) -> Iterator[Recording]:
    """Record a target, such as ("-p", pid), while the `with` block runs. Read it afterwards.

    With `until_exit`, the recorder is not interrupted but must end by itself, with its target.
    """
    result = Recording(_new_recording_path())
    with start("record", "-F", hz, "-o", result.path, *_RING, *target, **options) as recorder:
        recorder.wait_until(lambda: is_sampling(recorder.pid), "sampling began")
        result.recorder, result.hz = recorder.pid, hz
        yield result
        status = recorder.wait() if until_exit else recorder.stop()
        result.stdout, result.stderr = recorder.stdout, recorder.stderr
    assert status == 0, f"unspool record exited with {status}:\n{result.stderr}"


def record_from_launch(command: Sequence[Word], samples: int, *, hz: int) -> Recording:
    """Record a command from its start until it has printed "ready" and run for `samples` more."""
    path = _new_recording_path()
    shell = ["sh", "-c", 'echo "pid $$"; exec "$@"', "sh", *command]
    with start("record", "-F", hz, "-o", path, "--", *shell, ready="ready") as recorder:
        wait_for_samples(int(recorder.wait_for(r"pid (\d+)")[1]), samples, hz=hz)
        recorder.stop()
    return Recording(path)


def record_until_sampled(command: Sequence[Word], function: str, **options: Any) -> Recording:
    """Record a command that does brief work and then waits for input.

    A JVM's frames are named from the live process, so on a loaded machine one that ended at once
    could be gone before unspool had read it.
    """
    with recording("--", *command, **options) as result:
        wait_until(lambda: result.so_far().containing(function).samples, f"{function} was sampled")
    return result


def record_pid(
    pid: int,
    *,
    cpu: float = 0,
    samples: int = SAMPLES,
    thread: int | None = None,
    hz: int = FAST_HZ,
    options: Sequence[Word] = (),
) -> Recording:
    """Attach to a running process, and record until it has run long enough for `samples` samples.

    It goes on until the process has also used `cpu` seconds of CPU time. With `thread`, both count
    that thread alone, of which a runtime's compilers and collectors may otherwise leave little.
    """
    with recording("-p", pid, *options, hz=hz) as result:
        result.wait_for_samples(pid, max(samples, round(cpu * hz / _SPARE_TIME)), thread)
    return result
