"""A parent that only waits, and descendants that were there before the profiler came.

Each child prints its role and its pid, and the parent prints "ready".
"""

import ctypes
import os
import signal
import sys
import threading
import time
from pathlib import Path

CLONE_NEWPID = 0x20000000


def spin(seconds=1000):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(2000))


def in_child():
    spin()


def in_grandchild():
    spin()


def in_child_of_thread():
    spin()


def in_namespace():
    spin()


def idle():
    while True:
        signal.pause()


def brief_children():
    while True:
        pid = os.fork()
        if not pid:
            spin(0.02)
            os._exit(0)
        os.waitpid(pid, 0)


def growing():
    """Forks until it gets SIGUSR1. Then each of its children calls getpgid() and ends."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    reader, writer = os.pipe()
    count = 0
    while not signal.sigtimedwait([signal.SIGUSR1], 0.005 if count < 200 else 1000):
        count += 1
        if not os.fork():
            os.close(writer)
            os.read(reader, 1)
            os.getpgid(0)
            os._exit(0)
    os.close(writer)
    for _ in range(count):
        os.wait()
    os.write(1, f"forked {count}\n".encode())
    idle()


def start(work, before=None):
    """Returns the child's pid once it has its name and has done `before`."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid:
        os.read(reader, 1)
        os.write(1, f"{work.__name__} {pid}\n".encode())
        return pid
    Path("/proc/self/comm").write_text(work.__name__[:15])
    if before:
        before()
    os.write(writer, b".")
    return work()


def from_thread():
    started = threading.Event()

    def fork_and_stay():
        start(in_child_of_thread)
        started.set()
        threading.Event().wait()

    threading.Thread(target=fork_and_stay, daemon=True).start()
    started.wait()


def enter_namespace():
    if ctypes.CDLL(None).unshare(CLONE_NEWPID):
        raise OSError("cannot make a pid namespace")
    start(in_namespace)


ROLES = {
    "child": lambda: start(in_child),
    "grandchild": lambda: start(idle, lambda: start(in_grandchild)),
    "thread": from_thread,
    "namespace": lambda: start(idle, enter_namespace),
    "idle": lambda: start(idle),
    "growing": lambda: start(growing),
    "brief": lambda: start(brief_children),
}

if __name__ == "__main__":
    for role in sys.argv[1:]:
        if role != "busy":
            ROLES[role]()
    os.write(1, b"ready\n")
    spin() if "busy" in sys.argv else idle()
