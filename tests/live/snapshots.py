"""Runs `unspool stack` with each set of rights, and reads what it prints."""

import errno
import os
import re
from typing import NamedTuple

import harness

# With the second, a running thread may be sampled by a perf event. The third can only pause it.
RIGHTS = ["bpf", "ptrace", "ptrace without perf"]


class Thread(NamedTuple):
    name: str
    state: str
    frames: list[str]  # from the root

    @property
    def is_marked(self):
        return any(frame.startswith(("[truncated", "[stale]")) for frame in self.frames)


def command(rights, pid, *options):
    words = [harness.UNSPOOL, "stack", "-p", pid, *options]
    if rights == "bpf":
        harness.require_bpf()
        return words
    if rights == "ptrace without perf":
        words[:0] = harness.refusing(errno.EACCES, "perf_event_open")
    if os.geteuid() != 0:
        return words
    return [harness.program("setpriv"), "--bounding-set=-all,+sys_ptrace", *words]


def parse(text):
    threads = []
    for block in text.split("\n\n")[1:]:
        head, *lines = block.strip("\n").split("\n")
        frames = [re.split(r" \(|  \[", line[2:])[0] for line in lines if line[2] != " "]
        threads.append(Thread(head.split('"')[1], head.rpartition('" ')[2], frames[::-1]))
    return threads


def run(rights, pid, *options):
    """The finished process."""
    with harness.Process(command(rights, pid, *options)) as stack:
        assert stack.wait() == 0, stack.stderr
        assert not re.search(r"Sanitizer|: runtime error: ", stack.stderr), stack.stderr
        assert rights != "bpf" or "paused" not in stack.stderr
    return stack


def threads(rights, pid, *options):
    return parse(run(rights, pid, *options).stdout)


def by_name(rights, pid, *options):
    return {thread.name: thread for thread in threads(rights, pid, *options)}
