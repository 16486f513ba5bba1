"""Raises in each way that Python has. `raises.py N` does each N times, in each of two threads.

A comment that ends a line names the class that is raised there.
"""

import contextlib
import os
import sys
import threading


class OutOfStockError(Exception):
    pass


def from_python():
    raise OutOfStockError  # raises OutOfStockError


def from_an_operator():
    return {}["absent"]  # raises KeyError


def from_a_function_in_c():
    os.stat("/absent/file")  # raises FileNotFoundError


def through_frames(depth=5):
    if not depth:
        raise ValueError  # raises ValueError
    try:
        sorted([depth - 1], key=through_frames)
    finally:
        depth = 0


def passed_on():
    try:
        int("none")  # raises ValueError
    except ValueError:
        raise


def raised_again():
    try:
        [].pop()  # raises IndexError
    except IndexError as error:
        raise error  # raises IndexError


def replaced():
    try:
        divmod(1, 0)  # raises ZeroDivisionError
    except ZeroDivisionError as error:
        raise OutOfStockError from error  # raises OutOfStockError


def in_a_generator():
    def numbers():
        yield 1
        raise EOFError  # raises EOFError

    return list(numbers())


def never_seen_by_python():
    return hasattr(sys, "absent"), list(range(3))


def imports():
    __import__("absent_module")


def run(rounds):
    sites = [from_python, from_an_operator, from_a_function_in_c, through_frames, passed_on]
    sites += [raised_again, replaced, in_a_generator, never_seen_by_python, imports]
    for site in sites * rounds:
        with contextlib.suppress(Exception):
            site()


thread = threading.Thread(target=run, args=[int(sys.argv[1])])
thread.start()
run(int(sys.argv[1]))
thread.join()
