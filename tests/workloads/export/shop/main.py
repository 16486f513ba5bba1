"""Calls two functions that are both named `run`. Each line of stdin says what to do next."""

import functools
import os
import select
import sys

import billing
import search

NULL = os.open(os.devnull, os.O_WRONLY)
MODULES = {"billing": billing, "search": search}


def writes():
    """Two calls of pwrite() from each `run`, whose offsets are known. The second is through map()."""
    for module, offsets in (billing, (10, 20)), (search, (300, 400)):
        first, second = (functools.partial(os.pwrite, NULL, b"x", at) for at in offsets)
        module.run(first, functools.partial(sum, map(type(second).__call__, [second])))


def nested(depth):
    return nested(depth - 1) if depth else writes()


def spin(names):
    work = functools.partial(sorted, range(20000), key=str)
    while not select.select([sys.stdin], [], [], 0)[0]:
        for name in names:
            MODULES[name].run(work, work)


def wait(names):
    MODULES[names[0]].run(functools.partial(select.select, [sys.stdin], [], []), int)


print("ready", flush=True)
while words := os.read(0, 100).decode().split():
    if words[0] == "write":
        nested(5)
    else:
        print("busy", flush=True)
        {"spin": spin, "wait": wait}[words[0]](words[1:])
    print("done", flush=True)
