"""Runs a program of the corpus from launch to exit, with its load if it is a server."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from corpus import packages
from corpus.programs import Program

WORKLOADS = packages.PROJECT / "tests/workloads/corpus"
TIMEOUT = 1800  # seconds; only a hang takes so long, even beside busy loops


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Workplace:
    """A scratch folder that is ready for one run of a program."""

    program: Program
    folder: Path
    port: int
    log: Path

    @contextlib.contextmanager
    def start(
        self,
        script: str,
        arguments: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
        stdout: int | None = None,
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Nothing that the script starts outlives the block."""
        environment = {
            **packages.environment(self.program.packages),
            **(variables or {}),
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "PORT": str(self.port),
            "WORKLOADS": str(WORKLOADS),
        }
        exports = f"set -a; {self.program.variables}\nset +a; "
        with self.log.open("a") as log:
            process = subprocess.Popen(
                ["bash", "-ec", exports + script, "corpus", *arguments],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log if stdout is None else stdout,
                stderr=log,
                process_group=0,
            )
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _require_success(self, process: subprocess.Popen[bytes], what: str, also: int = 0) -> None:
        try:
            status = process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            raise RunFailed(f"{what} did not end; see {self.log}") from None
        if status not in (0, also, 128 - also if also else 0):
            raise RunFailed(f"{what} ended with status {status}; see {self.log}")

    def shell(self, script: str) -> None:
        with self.start(script) as process:
            self._require_success(process, script.split()[0])

    def output(self, script: str) -> str:
        self.shell(f"exec >.output; {script}")
        return (self.folder / ".output").read_text(errors="replace")

    def wait_for_port(self, server: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + TIMEOUT
        while server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as client:
                if not client.connect_ex(("127.0.0.1", self.port)):
                    return
            time.sleep(0.1)
        raise RunFailed(f"the server never listened; see {self.log}")

    def run(self, recorder: Sequence[str] = (), variables: Mapping[str, str] | None = None) -> None:
        """Run the command, as the last arguments of `recorder` if there is one."""
        with self.start(f'exec "$@" {self.program.command}', recorder, variables) as process:
            stop = 0
            if self.program.load:
                self.wait_for_port(process)
                self.shell(self.program.load)
                stop = signal.Signals["SIG" + self.program.stop]
                os.kill(_only_child(process.pid) if recorder else process.pid, stop)
            self._require_success(process, "the command", also=-stop)


def _only_child(pid: int) -> int:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    if len(children) != 1:
        raise RunFailed("the server ended before its load did")
    return int(children[0])


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def workplace(program: Program, log: Path) -> Iterator[Workplace]:
    with tempfile.TemporaryDirectory(prefix="unspool-corpus-") as scratch:
        os.chmod(scratch, 0o755)  # some servers give up root
        folder = Path(scratch, program.name)
        for part in "bpf", "docs", "include", "user":
            shutil.copytree(packages.PROJECT / part, folder / "project" / part)
        shutil.copy(packages.PROJECT / "README.md", folder / "project")
        if (WORKLOADS / program.name).is_dir():
            shutil.copytree(WORKLOADS / program.name, folder, dirs_exist_ok=True)
        place = Workplace(program, folder, _free_port(), log)
        if program.prepare:
            place.shell(program.prepare)
        yield place


@contextlib.contextmanager
def busy_loops(count: int) -> Iterator[None]:
    """They are in the recorder's session, so that the scheduler does not group them apart."""
    loop = ["setpriv", "--pdeathsig", "KILL", "sh", "-c", "while :; do :; done"]
    loops = [subprocess.Popen(loop) for _ in range(count)]
    try:
        yield
    finally:
        for process in loops:
            process.kill()
            process.wait()
