"""Scripts that need the whole kernel: events in other tasks, and probes on its functions."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import harness
import pytest
import scripts

pytestmark = [pytest.mark.guest_only, pytest.mark.vm]

PYTHON = sys.executable, "-S", "-c"


def weights(tool: str, program: str) -> harness.Profile:
    words = "--tool", tool, "-f", "folded", "--hide", "native", "--", *PYTHON, program
    return harness.Profile.parse(harness.unspool("trace", *words).stdout)


def under(profile: harness.Profile, *frames: object) -> int:
    return profile.where(lambda stack: harness.matches(stack.frames, [..., *frames])).samples


def test_every_wake_up_of_the_target_is_seen_from_everywhere() -> None:
    # On a busy machine a timer can run out before its thread sleeps, so the sleeps are counted.
    script = """tracepoint:sched:sched_wakeup /args.pid == cpid/ { @woken = count(); }
        tracepoint:sched:sched_switch /args.prev_state & TASK_NORMAL/ { @slept = count(); }"""
    program = "import time\nfor _ in range(100): time.sleep(0.005)"
    found = scripts.maps(script, "--everywhere", "*:sched_wakeup", "--", *PYTHON, program)
    assert found["@woken"] >= found["@slept"] > 0


def test_without_a_target_the_idle_task_fires_probes_too() -> None:
    script = "t:sched:sched_switch /args.prev_pid == 0/ { @[pid, ustack] = count(); exit(); }"
    assert list(scripts.maps(script)["@"]) == ["0,"]


def test_run_queue_latency_is_charged_to_the_python_function_that_waited() -> None:
    program = """if 1:
        import os, time
        def gives_way():
            before = int(open("/proc/self/schedstat").read().split()[1])
            for _ in range(50): os.sched_yield(); time.sleep(0.001); sum(range(20000))
            waited = int(open("/proc/self/schedstat").read().split()[1]) - before
            open("/tmp/waited", "w").write(str(waited // 1000))
        gives_way()
    """
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as rival:
        try:
            profile = weights("run-queue-latency", program)
        finally:
            rival.kill()
    assert under(profile, "gives_way", ...) == pytest.approx(
        int(Path("/tmp/waited").read_text()), rel=0.25
    )


@pytest.fixture
def slow_disk(tmp_path: Path) -> Iterator[Path]:
    """A disk of our own, on which a timer completes each request after 20 ms."""
    subprocess.run(["modprobe", "null_blk"], check=True)
    subprocess.run(["mount", "-t", "configfs", "none", tmp_path], check=True)
    before = set(Path("/sys/block").iterdir())
    settings = tmp_path / "nullb/slow"
    settings.mkdir()
    for name, value in ("irqmode", "2"), ("completion_nsec", "20000000"), ("power", "1"):
        (settings / name).write_text(value)
    (disk,) = set(Path("/sys/block").iterdir()) - before
    yield Path("/dev", disk.name)
    settings.rmdir()
    subprocess.run(["umount", tmp_path], check=True)


def test_block_io_is_charged_to_the_python_function_that_submitted_it(slow_disk: Path) -> None:
    program = f"""if 1:
        import mmap, os
        def read_disk():
            disk, page = os.open("{slow_disk}", os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 4096)
            for block in range(10): os.preadv(disk, [page], block << 20)
        read_disk()
    """
    profile = weights("block-io-latency", program)
    assert under(profile, "read_disk", ...) == profile.samples >= 10 * 20000


def test_connects_are_charged_to_the_python_function_with_their_outcome() -> None:
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_INET6) as closed:
        closed.bind(("::1", 0))
        good, bad = server.getsockname()[1], closed.getsockname()[1]
        program = f"""if 1:
            from _socket import *
            def reach(): socket(AF_INET).connect(("127.0.0.1", {good}))
            def miss(): socket(AF_INET6).connect_ex(("::1", {bad}))
            reach(); miss()
        """
        profile = weights("tcp-connects", program)
    reached = under(profile, "127.0.0.1", str(good), "connected", ..., "reach", ...)
    missed = under(profile, "::1", str(bad), "failed", ..., "miss", ...)
    assert reached and missed and reached + missed == profile.samples


def test_fentry_and_fexit_have_typed_arguments_and_the_stack() -> None:
    script = """
        kfunc:vfs_write { @asked[func, path(args.file.f_path)] = sum(args.count); }
        fexit:vfs_write { @written = sum(retval); @[ustack(1)] = count(); }
        fexit:do_sys_openat* /(int64)retval < 0/ { @failed[str(args.filename)] = retval; }"""
    shell = "printf abc >/dev/null; printf defg >/dev/null; test -s /; (: </no/file) 2>&-; :"
    found = scripts.maps(script, "--", "sh", "-c", shell)
    assert found["@asked"]["vfs_write,/dev/null"] == 7
    assert found["@failed"]["/no/file"] == -2
    assert [stack.split() for stack in found["@"]] == [["write"]]


def test_a_module_offers_its_functions_and_types() -> None:
    if os.uname().release.startswith("5.10."):
        pytest.skip("modules have BTF from Linux 5.11 on")
    script = """
        fentry:overlay:ovl_open { @typed[str(args.file.f_path.dentry.d_name.name)] = count(); }
        kprobe:overlay:ovl_ope? { @size = sizeof(struct ovl_inode) > sizeof(struct inode); }"""
    found = scripts.maps(script, "--", "cat", "/etc/debian_version")
    assert (found["@typed"]["debian_version"], found["@size"]) == (1, 1)


def test_a_socket_has_the_cookie_that_its_owner_sees() -> None:
    if os.uname().release.startswith("5.10."):
        pytest.skip("tracing programs can ask for it from Linux 5.12 on")
    program = """if 1:
        from _socket import *
        own = socket(); own.connect_ex(("127.0.0.1", 1))
        print(int.from_bytes(own.getsockopt(SOL_SOCKET, 57, 8), "little"))
    """
    script = "fentry:tcp_connect { print(socket_cookie(args.sk)); }"
    first, second = scripts.trace(script, "--", *PYTHON, program).stdout.split()
    assert first == second


def test_debugf_writes_to_the_kernels_trace() -> None:
    scripts.trace('BEGIN { debugf("from %s %d", comm, 7); exit(); }')
    assert "from unspool 7" in Path("/sys/kernel/tracing/trace").read_text()


def test_a_misspelled_kprobe_gets_the_nearest_function() -> None:
    message = scripts.trace("BEGIN {}\nkprobe:vfs_raed {}", status=1).stderr
    assert message.startswith("-e:2:1: error: cannot attach") and "vfs_read" in message
