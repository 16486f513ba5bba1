"""Runs bpftrace's own tools, unchanged, under unspool and bpftrace at once, on the same events.

The tools are those of Debian's package, and those of a copy of bpftrace's repository that
UNSPOOL_BPFTRACE_TOOLS names. tool_checks.py says what each must print.
"""

import contextlib
import functools
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import harness
import pytest
import tool_checks
import tool_events
from tool_checks import Check

pytestmark = pytest.mark.guest_only

DEBIAN_FOLDER = Path("/usr/sbin")
REPOSITORY_FOLDER = os.environ.get("UNSPOOL_BPFTRACE_TOOLS")
TRACEFS = Path("/sys/kernel/tracing")
EPOLL_WAIT = "232"

# These run in every guest of `make vmtest`.
QUICK = ["execsnoop", "opensnoop", "tcpconnect"]
# Later kernels have inlined the functions that these probe, so they also run on 5.10.
DEBIAN_ON_OLD_KERNEL = ["biolatency", "biostacks"]
REPOSITORY_ON_OLD_KERNEL = ["biolatency-kp"]
# bpftrace cannot compile these two with Debian's headers for programs, so it gets these instead.
HEADERS = {
    "runqlat": ("linux/sched.h", "#define TASK_RUNNING 0\n"),
    "tcpdrop": ("sys/socket.h", "#define AF_INET 2\n#define AF_INET6 10\n"),
}

# bpftrace 0.17 parses few of the repository's tools. Where one prints what Debian's does, bpftrace
# runs Debian's. For these it runs the repository's, with the spellings that it knows.
RESPELLED = (
    "biolatency biolatency-kp biostacks execsnoop runqlen swapin threadsnoop vfsstat".split()
)
OLD_SPELLINGS = {
    r"config = \{[^}]*\}": "",
    r"interval:1s": "interval:s:1",
    r"(vfs_read|vfs_write)\*": r"\1v",  # on the newest kernel it cannot attach these wildcards
    r"\bargs\.": "args->",
    r"\bppid\b": "curtask->real_parent->tgid",
    r"delete\((@\w+), (.*)\);": r"delete(\1[\2]);",
    r"\$key = \((.*)\);((?:\n.+)+)": lambda found: found[2].replace("$key", found[1]),
    r"(\$task|\$my_q)\.": r"\1->",
}


def debian_tool(name: str) -> Path:
    harness.program("bpftrace")
    return DEBIAN_FOLDER / f"{name}.bt"


def repository_folder() -> Path:
    if not REPOSITORY_FOLDER:
        pytest.skip("UNSPOOL_BPFTRACE_TOOLS does not name the tools of bpftrace's repository")
    return Path(REPOSITORY_FOLDER)


def require_kernel(*kernels: str) -> None:
    if harness.GUEST not in kernels:
        pytest.skip(f"runs in the guest with the kernel {' or '.join(kernels)}")


@functools.cache
def traceable_functions() -> set[str]:
    return set((TRACEFS / "available_filter_functions").read_text().split())


def missing_functions(check: Check) -> Sequence[str]:
    """A group of which the kernel itself lists no function as traceable, if there is one."""
    return next((group for group in check.needs if traceable_functions().isdisjoint(group)), ())


def header_options(script: Path, scratch: Path) -> list[harness.Word]:
    if script.stem not in HEADERS:
        return []
    name, text = HEADERS[script.stem]
    (scratch / name).parent.mkdir()
    (scratch / name).write_text(text)
    return ["-I", scratch]


@contextlib.contextmanager
def under_unspool(script: Path) -> Iterator[harness.Process]:
    with harness.start("trace", script, ready=r"^Attach\w+ \d+ probe") as tracer:
        yield tracer
        assert tracer.stop() == 0, tracer.stderr


@contextlib.contextmanager
def under_bpftrace(script: Path, scratch: Path) -> Iterator[harness.Process]:
    """bpftrace starts its command once all probes are attached, and ends when the command does.

    Unlike a signal, that end cannot be missed. The command does not limit what is traced.
    """
    (scratch / "wait.sh").write_text("echo attached >&2; read -r line")
    command: list[harness.Word] = [harness.program("bpftrace"), *header_options(script, scratch)]
    command += ["-c", f"/bin/sh {scratch}/wait.sh", script]
    ring = {"BPFTRACE_PERF_RB_PAGES": "1024"}
    with harness.Process(command, ready="^attached", env=ring) as tracer:
        yield tracer
        tracer.send()
        assert tracer.wait() == 0, tracer.stderr


@contextlib.contextmanager
def paused(tracer: harness.Process) -> Iterator[None]:
    """Stop bpftrace while it is idle. It would lose what happens between a print and a clear."""

    def stop_if_idle() -> bool:
        os.kill(tracer.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
        if Path(f"/proc/{tracer.pid}/syscall").read_text().split()[0] == EPOLL_WAIT:
            return True
        os.kill(tracer.pid, signal.SIGCONT)
        return False

    tracer.wait_until(stop_if_idle, "bpftrace was idle")
    yield
    os.kill(tracer.pid, signal.SIGCONT)


def wait_for_next_report(tracer: harness.Process) -> None:
    """Wait for a whole report that was begun after this call. Each starts with the time."""

    def reports() -> int:
        return len(re.findall(tool_checks.CLOCK, tracer.stdout))

    goal = reports() + 2
    tracer.wait_until(lambda: reports() >= goal, "its next report")


def kernel_count(name: str) -> int:
    return int(re.findall(rf"^{name} (\d+)$", Path("/proc/stat").read_text(), re.MULTILINE)[0])


def take_known_lines(lines: list[str], patterns: list[str]) -> list[str]:
    """Each pattern must match a line of its own. Returns the other lines."""
    left = [" ".join(line.split()) for line in lines]
    for pattern in patterns:
        found = [line for line in left if re.fullmatch(pattern, line)]
        assert found, f"no line matches {pattern!r} in:\n" + "\n".join(lines)
        left.remove(found[0])
    return left


def run_check(check: Check, script: Path, reference: Path | None, scratch: Path) -> None:
    """Run `script` under unspool, and `reference` under bpftrace, while the events happen."""
    if missing := missing_functions(check):
        pytest.skip(f"this kernel's available_filter_functions has no {' or '.join(missing)}")
    check.set_up()
    counted_before = kernel_count(check.counter) if check.counter else 0
    with contextlib.ExitStack() as running:
        theirs = [running.enter_context(under_bpftrace(reference, scratch))] if reference else []
        ours = running.enter_context(under_unspool(script))
        with paused(*theirs) if check.prints_each_second else contextlib.nullcontext():
            with tool_events.own_name():
                numbers = {"pid": os.getpid(), **check.events()}
        for tracer in [ours, *theirs] if check.prints_each_second else []:
            wait_for_next_report(tracer)

    for tracer in *theirs, ours:
        known = [pattern.format(**numbers) for pattern in check.known]
        others = take_known_lines(check.lines(tracer.stdout, numbers), known)
        if not reference:
            assert [line for line in others if not re.match(tool_checks.TITLE, line)] == []
        if check.counter:
            # The tracers start and end at different times, so their totals cannot be equal.
            (total,) = re.findall(r"^@\w*: (\d+)", check.digest(tracer.stdout), re.MULTILINE)
            assert numbers["least"] <= int(total) <= kernel_count(check.counter) - counted_before
    for tracer in theirs:
        assert check.lines(ours.stdout, numbers) == check.lines(tracer.stdout, numbers)


def check_load_averages(script: Path, scratch: Path) -> None:
    """The averages change every five seconds, so each tracer's last line is read until they agree.

    /proc/loadavg rounds to two digits, and the tool cuts off after three.
    """

    def last_averages(tracer: harness.Process) -> list[float]:
        pattern = rf"^(?:{tool_checks.CLOCK}) load averages: (.*)\n\Z"
        last = re.search(pattern, tracer.stdout, re.MULTILINE)
        return [float(word) for word in last[2].split()] if last else []

    def all_agree() -> bool:
        tool_events.spin()
        printed = last_averages(ours)
        true = [float(word) for word in Path("/proc/loadavg").read_text().split()[:3]]
        return printed == last_averages(theirs) == pytest.approx(true, abs=0.007) and true[0] > 0

    with under_bpftrace(debian_tool("loads"), scratch) as theirs, under_unspool(script) as ours:
        ours.wait_until(all_agree, "its load averages were bpftrace's and the kernel's")


def check_debian_tool(name: str, scratch: Path) -> None:
    script = debian_tool(name)
    if name == "loads":
        check_load_averages(script, scratch)
        return
    reference = script
    if name == "threadsnoop":
        # glibc 2.34 moved pthread_create to libc. unspool follows it there, and bpftrace does not.
        reference = scratch / script.name
        reference.write_text(script.read_text().replace(":libpthread:", ":libc:"))
    run_check(tool_checks.DEBIAN[name], script, reference, scratch)


def reference_for(script: Path, scratch: Path) -> Path | None:
    """The script that bpftrace runs beside one of the repository's, if it can run any."""
    if script.stem not in RESPELLED:
        return None if script.stem in tool_checks.CHANGED else debian_tool(script.stem)
    text = script.read_text()
    for new, old in OLD_SPELLINGS.items():
        text = re.sub(new, old, text)
    (scratch / script.name).write_text(text)
    return scratch / script.name


DEBIAN_NAMES = sorted([*tool_checks.DEBIAN, "loads"])
REPOSITORY_NAMES = sorted([*tool_checks.REPOSITORY, "loads"])


@pytest.mark.parametrize("name", QUICK)
def test_a_common_tool_prints_what_it_does_under_bpftrace(name: str, tmp_path: Path) -> None:
    if harness.GUEST == "5.10":
        pytest.skip("bpftrace cannot compile it on 5.10 without that kernel's headers")
    check_debian_tool(name, tmp_path)


@pytest.mark.matrix
@pytest.mark.parametrize("name", DEBIAN_NAMES)
def test_a_tool_of_debian_prints_what_it_does_under_bpftrace(name: str, tmp_path: Path) -> None:
    require_kernel("6.1", *(["5.10"] if name in DEBIAN_ON_OLD_KERNEL else []))
    check_debian_tool(name, tmp_path)


@pytest.mark.matrix
@pytest.mark.parametrize("name", REPOSITORY_NAMES)
def test_a_tool_of_the_repository_reports_its_events(name: str, tmp_path: Path) -> None:
    require_kernel("newest", *(["5.10"] if name in REPOSITORY_ON_OLD_KERNEL else []))
    script = repository_folder() / f"{name}.bt"
    if name == "loads":
        check_load_averages(script, tmp_path)
    else:
        run_check(tool_checks.REPOSITORY[name], script, reference_for(script, tmp_path), tmp_path)


@pytest.mark.matrix
def test_every_tool_of_debian_has_a_check() -> None:
    require_kernel("6.1")
    command = [harness.program("dpkg"), "--listfiles", "bpftrace"]
    files = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert sorted(re.findall(r"([^/\n]+)\.bt$", files, re.MULTILINE)) == DEBIAN_NAMES


@pytest.mark.matrix
def test_every_tool_of_the_repository_has_a_check_and_35_have_their_probes() -> None:
    require_kernel("newest")
    assert sorted(path.stem for path in repository_folder().glob("*.bt")) == REPOSITORY_NAMES
    skipped = [check for check in tool_checks.REPOSITORY.values() if missing_functions(check)]
    assert len(REPOSITORY_NAMES) - len(skipped) >= 35
