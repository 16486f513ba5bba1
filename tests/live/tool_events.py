"""Makes the events that bpftrace's tools report. All of it changes the machine, so needs a guest.

Each public function makes one kind of event in the calling process, and returns the numbers that a
tool's output must then hold, such as a child's pid or a port.
"""

import contextlib
import ctypes
import functools
import mmap
import os
import resource
import select
import signal
import socket
import ssl
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import harness
import networks

Numbers = dict[str, int]

FOLDER = Path("/run/events")  # on tmpfs, and short enough for bpftrace's strings of 64 bytes
XFS = Path("/run/xfs")
DISK = "/dev/nullb0"
NO_SUCH_PID = 5_000_000  # above the largest pid_max

_libc = ctypes.CDLL("libc.so.6")
_SYS_STAT, _SYS_LSTAT, _SYS_NANOSLEEP = 4, 6, 35
_PR_SET_NAME = 15
_MADV_PAGEOUT = 21
_NID_SHA1 = 64


def _run(program: str, *words: harness.Word) -> None:
    subprocess.run([harness.program(program), *map(str, words)], check=True)


def _fork(work: Callable[[], object]) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return pid


def _reap(pid: int) -> resource.struct_rusage:
    _, status, usage = os.wait4(pid, 0)
    assert status == 0
    return usage


@contextlib.contextmanager
def own_name() -> Iterator[None]:
    """Rename this process to "events", by which its lines are told from the tracers' own."""
    before = Path("/proc/self/comm").read_bytes().strip()
    FOLDER.mkdir(exist_ok=True)
    with contextlib.chdir(FOLDER):
        _libc.prctl(_PR_SET_NAME, b"events")
        try:
            yield
        finally:
            _libc.prctl(_PR_SET_NAME, before)


# Devices. Each is set up once, before the tracers start, and lasts as long as the guest.


@functools.cache
def set_up_disk() -> None:
    """Without a scheduler, a request is issued by the process that made it."""
    _run("modprobe", "null_blk")
    Path("/sys/block/nullb0/queue/scheduler").write_text("none")


@functools.cache
def set_up_raid() -> None:
    _run("modprobe", "-a", "brd", "raid1")
    Path("/sys/module/md_mod/parameters/new_array").write_text("md0")
    settings = {
        "metadata_version": "none",
        "level": "raid1",
        "raid_disks": "1",
        "new_dev": Path("/sys/block/ram1/dev").read_text(),
        "dev-ram1/slot": "0",
        "component_size": "4096",
        "array_state": "active",
    }
    for name, value in settings.items():
        Path("/sys/block/md0/md", name).write_text(value)


@functools.cache
def set_up_xfs() -> None:
    _run("modprobe", "-a", "loop", "xfs")
    image = XFS.with_suffix(".img")
    image.touch()
    os.truncate(image, 300 << 20)  # the least that mkfs.xfs accepts
    _run("mkfs.xfs", "-q", image)
    XFS.mkdir()
    _run("mount", "-o", "loop", image, XFS)


@functools.cache
def set_up_tls() -> tuple[ssl.SSLContext, ssl.SSLContext]:
    """The contexts of a client and of its server."""
    with tempfile.TemporaryDirectory() as scratch:
        server, certificate = networks.tls_server(Path(scratch), "localhost")
        return ssl.create_default_context(cafile=certificate), server


# Processes and the scheduler.


def type_into_bash() -> Numbers:
    command = ["/bin/bash", "--norc", "-i"]
    with harness.Process(command, env={"HISTFILE": ""}) as bash:
        bash.send("echo one 'two words'\nexit")
        assert bash.wait() == 0
    return {"child": bash.pid}


def run_program() -> Numbers:
    with harness.Process(["/bin/true", "one", "two words", "-3"]) as child:
        assert child.wait() == 0
    return {"child": child.pid}


def fork_children() -> Numbers:
    for _ in range(40):
        _reap(_fork(lambda: None))
    return {"least": 40}


def start_thread() -> Numbers:
    """The thread's function is one that is exported under a single name."""
    thread = ctypes.c_ulong()
    function = ctypes.pythonapi.Py_GetVersion
    assert _libc.pthread_create(ctypes.byref(thread), None, function, None) == 0
    assert _libc.pthread_join(thread, None) == 0
    return {}


def send_signals() -> Numbers:
    os.kill(os.getpid(), signal.SIGWINCH)
    with contextlib.suppress(ProcessLookupError):
        os.kill(NO_SUCH_PID, signal.SIGTERM)
    return {"nobody": NO_SUCH_PID}


def change_user() -> Numbers:
    def change() -> None:
        _libc.setfsuid(7)
        os.setresuid(11, 12, 13)
        os.setuid(13)
        with contextlib.suppress(PermissionError):
            os.setuid(0)

    _reap(child := _fork(change))
    return {"child": child}


def use_capabilities() -> Numbers:
    os.chroot("/")
    socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP).close()
    return {}


def nap() -> Numbers:
    """The C library would call clock_nanosleep, which Debian's tool does not probe."""
    assert _libc.syscall(_SYS_NANOSLEEP, struct.pack("ll", 1, 25_000_000), None) == 0
    return {"parent": os.getppid()}


def make_rare_call() -> Numbers:
    """System call 147, which neither tracer makes."""
    for _ in range(5000):
        os.sched_get_priority_min(os.SCHED_OTHER)
    return {}


def _spin(seconds: float) -> None:
    goal = time.process_time() + seconds
    while time.process_time() < goal:
        pass


def spin() -> Numbers:
    _spin(0.5)
    return {}


def spin_in_five_processes() -> Numbers:
    children = [_fork(lambda: _spin(harness.TIMEOUT)) for _ in range(4)]
    try:
        _spin(0.3)
    finally:
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    return {}


def take_turns() -> Numbers:
    """Two processes wake each other. Each time that one blocks, it later waits for the CPU."""

    def play(end: socket.socket, other: socket.socket) -> None:
        other.close()
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # a wake-up preempts nobody
        for _ in range(2000):
            end.send(b"x") if end is first else end.recv(1)
            end.recv(1) if end is first else end.send(b"x")

    first, second = socket.socketpair()
    with first, second:
        children = [_fork(lambda: play(first, second)), _fork(lambda: play(second, first))]
    return {"least": sum(_reap(child).ru_nvcsw for child in children)}


# Memory.


def run_out_of_memory() -> Numbers:
    group = Path("/sys/fs/cgroup/events")
    (group.parent / "cgroup.subtree_control").write_text("+memory")
    group.mkdir()
    try:
        (group / "memory.max").write_text("16M")
        script = f"echo $$ >{group}/cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=64M count=1"
        with harness.Process(["sh", "-c", script]) as child:
            assert child.wait() == -signal.SIGKILL
        return {"child": child.pid, "cgroup": group.stat().st_ino}
    finally:
        group.rmdir()


def swap_in() -> Numbers:
    _run("modprobe", "brd")
    _run("mkswap", "-q", "/dev/ram0")
    _run("swapon", "/dev/ram0")
    try:
        with mmap.mmap(-1, 64 * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
            content = os.urandom(len(memory))
            memory[:] = content
            memory.madvise(_MADV_PAGEOUT)
            assert memory[:] == content
    finally:
        _run("swapoff", "/dev/ram0")
    return {}


# Files and disks.


def open_files() -> Numbers:
    fd = os.open(FOLDER / "present", os.O_CREAT)
    os.close(fd)
    for missing in FOLDER / "missing", "relative":
        with contextlib.suppress(FileNotFoundError):
            os.open(missing, os.O_RDONLY)
    return {"fd": fd}


def stat_files() -> Numbers:
    """The C library would call newfstatat, which the tools do not probe."""
    result = ctypes.create_string_buffer(256)
    _libc.syscall(_SYS_STAT, bytes(FOLDER), result)
    _libc.syscall(_SYS_LSTAT, bytes(FOLDER / "missing"), result)
    os.statvfs("/run")
    return {}


def look_up_names() -> Numbers:
    assert not (FOLDER / "missing").exists()
    assert Path("/proc/self/fdinfo").exists()
    return {}


def sync_files() -> Numbers:
    with tempfile.TemporaryFile(dir=FOLDER) as file:
        os.fsync(file)
        os.fdatasync(file)
        _libc.syncfs(file.fileno())
    os.sync()
    return {}


def make_links() -> Numbers:
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch, contextlib.chdir(scratch):
        Path("file").touch()
        for number in range(7):
            os.symlink("file", f"soft{number}")
        for number in range(3):
            os.link("file", f"hard{number}")
    return {}


def read_into_vectors() -> Numbers:
    with tempfile.TemporaryFile(dir=FOLDER) as file:
        for _ in range(7):
            os.readv(file.fileno(), [bytearray(1)])
    return {}


def read_disk() -> Numbers:
    """Three reads of 4 KiB and two of 64 KiB, one at a time, each of a sector of its own."""
    fd = os.open(DISK, os.O_RDONLY | os.O_DIRECT)
    for number, size in enumerate([4096] * 3 + [65536] * 2, 1):
        with mmap.mmap(-1, size) as aligned:
            assert os.preadv(fd, [aligned], number << 20) == size
    device = os.fstat(fd).st_rdev
    os.close(fd)
    return {"major": os.major(device), "minor": os.minor(device)}


def flush_raid() -> Numbers:
    with open("/dev/md0", "wb") as device:
        os.fsync(device)
    return {}


def use_xfs() -> Numbers:
    """One open, two syncs, three writes and four reads."""
    fd = os.open(XFS / "file", os.O_CREAT | os.O_RDWR)
    for _ in range(3):
        os.write(fd, b"x")
    for _ in range(4):
        os.pread(fd, 1, 0)
    for _ in range(2):
        os.fsync(fd)
    os.close(fd)
    return {}


def write_back() -> Numbers:
    with (XFS / "dirty").open("wb", buffering=0) as file:
        file.write(bytes(1 << 16))
        assert _libc.syncfs(file.fileno()) == 0
    device = XFS.stat().st_dev
    return {"major": os.major(device), "minor": os.minor(device)}


# The network, all on loopback.


def resolve_names() -> Numbers:
    socket.getaddrinfo("localhost", None)
    _libc.gethostbyname(b"127.0.0.9")
    return {}


def talk_over_unix_socket() -> Numbers:
    sender, receiver = socket.socketpair()
    with sender, receiver:
        for message in b"plain words", b"\x00\x01\xff end":
            sender.send(message)
            assert receiver.recv(100) == message
    return {}


def talk_over_tls() -> Numbers:
    """A handshake, in which each side first has to wait for the other, and an RSA signature."""
    client_context, server_context = set_up_tls()
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context.wrap_bio(down, up, server_hostname="localhost")
    server = server_context.wrap_bio(up, down, server_side=True)
    for side in client, server, client, server:
        with contextlib.suppress(ssl.SSLWantReadError):
            side.do_handshake()
    assert client.version() == server.version() == "TLSv1.3"
    crypto = ctypes.CDLL("libcrypto.so.3")
    crypto.RSA_generate_key.restype = ctypes.c_void_p
    key = ctypes.c_void_p(crypto.RSA_generate_key(512, 65537, None, None))
    signature, size = ctypes.create_string_buffer(64), ctypes.c_uint()
    assert crypto.RSA_sign(_NID_SHA1, bytes(20), 20, signature, ctypes.byref(size), key) == 1
    crypto.RSA_free(key)
    return {}


def _port(end: socket.socket) -> int:
    return int(end.getsockname()[1])


def talk_over_tcp() -> Numbers:
    """A client sends 3 KiB and gets 5 KiB, over IPv4 and then over IPv6."""
    ports = {}
    for version, family, host in (4, socket.AF_INET, "127.0.0.2"), (6, socket.AF_INET6, "::1"):
        with (
            socket.create_server((host, 0), family=family, backlog=9) as listener,
            socket.socket(family) as client,
        ):
            client.connect(listener.getsockname())
            ports |= {f"client{version}": _port(client), f"server{version}": _port(listener)}
            with listener.accept()[0] as server:
                for sender, receiver, size in (client, server, 3072), (server, client, 5120):
                    sender.sendall(bytes(size))
                    assert len(receiver.recv(size, socket.MSG_WAITALL)) == size
                client.shutdown(socket.SHUT_WR)
                assert server.recv(1) == b""
            assert client.recv(1) == b""
    return ports


def fill_backlog() -> Numbers:
    """Five clients connect, and none is accepted."""
    with socket.create_server(("127.0.0.2", 0), backlog=9) as listener:
        with contextlib.ExitStack() as clients:
            for _ in range(5):
                clients.enter_context(socket.create_connection(listener.getsockname()))
    return {}


def lose_first_packet() -> Numbers:
    """Loopback has a queue with no room while a client sends its SYN, which it then sends again."""
    with socket.create_server(("127.0.0.2", 0)) as listener, socket.socket() as client:
        client.setblocking(False)
        _run("tc", "qdisc", "add", "dev", "lo", "root", "pfifo", "limit", 0)
        try:
            client.connect_ex(listener.getsockname())
        finally:
            _run("tc", "qdisc", "del", "dev", "lo", "root")
        assert select.select([], [client], [], harness.TIMEOUT)[1]
        return {"client": _port(client), "server": _port(listener)}
