"""A signal ends every command, whatever the reader of its output does."""

import contextlib
import fcntl
import os
import signal
from pathlib import Path

import harness
import pytest

CALLS = "syscalls:sys_enter_getppid"


@contextlib.contextmanager
def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))
    yield reader, writer
    os.close(reader)
    os.close(writer)


def caller():
    """It calls getppid for ever."""
    code = "import os\nprint('ready', flush=True)\nwhile True: os.getppid(); sum(range(9999))"
    return harness.Process([harness.program("python3"), "-c", code], ready="ready")


def wait_until_blocked(run):
    def writes():
        with contextlib.suppress(OSError):
            waits = [path.read_text() for path in Path(f"/proc/{run.pid}/task").glob("*/wchan")]
            return any("pipe_write" in wait for wait in waits)
        return False

    run.wait_until(writes, "its output blocked")


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGINT])
def test_trace_ends_and_takes_its_uprobes_away(signum):
    script = 'uprobe:libc:getppid { printf("%d\\n", tid); }'
    with caller() as target, full_pipe() as (_, writer):
        with harness.start("trace", "-p", target.pid, "-e", script, stdout=writer) as run:
            wait_until_blocked(run)
            assert run.stop(signum) == 1
        assert "cannot write" in run.stderr
        harness.wait_for_cpu(target.pid, 0.05)
    with contextlib.suppress(FileNotFoundError):
        assert f"unspool_{run.pid}/" not in Path("/sys/kernel/tracing/uprobe_events").read_text()


@pytest.mark.parametrize("command", [["record", "-o", "-"], ["top", "--once", "-d", "300ms"]])
def test_a_command_ends_when_both_of_its_outputs_are_stalled(command):
    with caller() as target, full_pipe() as (_, writer):
        with harness.start(*command, "-p", target.pid, stdout=writer, stderr=writer) as run:
            wait_until_blocked(run)
            assert run.stop(signal.SIGTERM) == 1


def test_an_agent_whose_log_is_stalled_ends_and_keeps_its_samples(tmp_path):
    with caller() as target, full_pipe() as (_, writer):
        options = "-p", target.pid, "-F", 999, "--dir", tmp_path, "--listen", "none"
        with harness.start("agent", *options, stderr=writer) as agent:
            wait_until_blocked(agent)
            harness.wait_for_samples(target.pid, 100, hz=999)
            assert agent.stop(signal.SIGTERM) == 0
    (path,) = tmp_path.glob("*.data")
    assert harness.Recording(path).stats["samples"] >= 100


def test_a_reader_that_goes_on_after_the_signal_gets_all(tmp_path):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    with caller() as target, open(reader, "rb") as output:
        options = "-p", target.pid, "-e", CALLS, "-o", "-"
        with harness.start("record", *options, stdout=writer) as run:
            os.close(writer)
            wait_until_blocked(run)
            run.popen.send_signal(signal.SIGTERM)
            (tmp_path / "saved").write_bytes(output.read())
            assert run.wait() == 0
    samples = harness.Recording(tmp_path / "saved").stats["samples"]
    assert f"{samples} samples" in run.stderr
