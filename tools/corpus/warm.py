"""Keeps a program of the corpus at work in one long-lived process, for the benchmarks.

`python3 -m corpus.warm NAME` starts one, prints its pid once it is warm, and runs until Ctrl-C.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from corpus import packages, running
from corpus.programs import GO_SOURCES, PROGRAMS, Program, requests

LOGS = packages.BUILD / "bench"

Surroundings = Callable[[], contextlib.AbstractContextManager[None]]


@dataclass(frozen=True)
class Warm:
    """Its work comes in equal rounds. A server's round is one run of its load.

    Any other command repeats its work by itself, and prints the line "round" after each time.
    """

    runtime: str
    program: Program
    seconds: float = 2  # of CPU time, until its compilers have done most of their work


def _changed(name: str, **changes: Any) -> Program:
    (program,) = (each for each in PROGRAMS if each.name == name)
    return dataclasses.replace(program, **changes)


def _driven(name: str, driver: str, **changes: Any) -> Program:
    """A program whose arguments go to a driver that calls it as a library."""
    arguments = _changed(name).command.partition(" ")[2]
    return _changed(name, command=f"{driver} {arguments}", **changes)


AGAIN = "python3 $WORKLOADS/again.py"
SPHINX_ON_312 = packages.pypi("sphinx==8.2.3", packages.conda("python=3.12"))
SQL_ROUND = r"$'.open :memory:\n.read orders.sql\n.print round'"
REDIS_LOAD = "redis-benchmark -p $PORT -q -n 20000 -r 100000 -P 16 -t set,get,incr,sadd,hset,zadd"
FEW_RUBY_FILES = "/usr/lib/ruby/3.1.0/{set,optparse,fileutils,logger,time}.rb"

WARM = {
    each.program.name: each
    for each in [
        Warm("native", _changed("sqlite", command=f"sqlite3 -bail < <(yes {SQL_ROUND})")),
        Warm("native", _changed("redis", load=REDIS_LOAD)),
        Warm("Go", _changed("caddy", load=requests(500, "/README.md", "-H Accept-Encoding:gzip"))),
        Warm(
            "Go",
            # It lists the files that it would change, and the one named "round" is among them.
            _changed(
                "gofumpt",
                prepare=f"cp -r {GO_SOURCES}/encoding .; echo 'package  round' >round",
                command="gofumpt -l $(yes encoding round | head -n 20000)",
            ),
        ),
        Warm("HotSpot", _driven("javac", "java Again.java"), seconds=25),
        Warm(
            "HotSpot",
            _changed("netty", load=requests(2000, "/items?count=40", "-k -H Accept-Encoding:gzip")),
            seconds=15,
        ),
        Warm(
            "CPython",
            # One job, so that it does not fork, and -E, so that it keeps nothing between rounds.
            _changed(
                "sphinx",
                packages=[SPHINX_ON_312],
                command=f"{AGAIN} $(command -v sphinx-build) -q -E -C "
                "-D extensions=sphinx.ext.autodoc,sphinx.ext.viewcode . out",
            ),
            seconds=4,
        ),
        Warm("CPython", _driven("pandas", AGAIN)),
        Warm("V8", _driven("tsc", "node again.js"), seconds=15),
        Warm("V8", _changed("express", load=requests(1000, "/items/7?count=40")), seconds=5),
        Warm(
            "Ruby", _driven("rdoc", "ruby again.rb", prepare=f"mkdir lib; cp {FEW_RUBY_FILES} lib")
        ),
        Warm("Ruby", _changed("puma-rails", load=requests(100, "/items/7", ""))),
    ]
}


class Target:
    """A running program, and the times at which its rounds ended."""

    def __init__(self, pid: int, output: IO[bytes], log: Path) -> None:
        self.pid, self._log = pid, log
        self._ends: list[float] = []
        self._has_failed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._follow, args=[output], daemon=True).start()

    def _follow(self, output: IO[bytes]) -> None:
        for line in output:
            if line == b"round\n":
                with self._changed:
                    self._ends.append(time.monotonic())
                    self._changed.notify_all()
        with self._changed:
            self._has_failed = True
            self._changed.notify_all()

    def cpu_seconds(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)  # the id that clock_getcpuclockid() gives

    def finish_round(self) -> None:
        with self._changed:
            done = len(self._ends)
            self._changed.wait_for(lambda: self._has_failed or self._ends[done:], running.TIMEOUT)
            if not self._ends[done:]:
                raise running.RunFailed(f"the program stopped working; see {self._log}")

    def rounds_per_second(self, seconds: float) -> float:
        """Wait for whole rounds that take at least so long, from the end of the last one."""
        first = len(self._ends) - 1
        self.finish_round()
        while self._ends[-1] - self._ends[first] < seconds:
            self.finish_round()
        ends = self._ends[first:]
        return (len(ends) - 1) / (ends[-1] - ends[0])


@contextlib.contextmanager
def started(name: str, around_start: Surroundings = contextlib.nullcontext) -> Iterator[Target]:
    """Install, start and warm a program. Only its own process starts inside `around_start`."""
    program, log = WARM[name].program, LOGS / f"{name}.log"
    for needed in program.packages:
        needed.install()
    LOGS.mkdir(parents=True, exist_ok=True)
    log.unlink(missing_ok=True)
    with running.workplace(program, log) as place, contextlib.ExitStack() as stack:
        stdout = None if program.load else subprocess.PIPE
        with around_start():
            process = stack.enter_context(place.start(f"exec {program.command}", stdout=stdout))
        output = process.stdout
        if program.load:
            place.wait_for_port(process)
            load = f"while :; do {{ {program.load}; }} >/dev/null; echo round; done"
            output = stack.enter_context(place.start(load, stdout=subprocess.PIPE)).stdout
        assert output
        target = Target(process.pid, output, log)
        target.finish_round()
        while target.cpu_seconds() < WARM[name].seconds:
            target.finish_round()
        yield target


def main() -> None:
    parser = argparse.ArgumentParser("corpus.warm", description=__doc__)
    parser.add_argument("name", choices=WARM)
    name = parser.parse_args().name
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), started(name) as target:
        print(target.pid, flush=True)
        while True:
            target.finish_round()


if __name__ == "__main__":
    main()
