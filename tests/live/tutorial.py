"""Reads the commands of docs/tutorial.md, and runs them as a reader would, one after another."""

import contextlib
import re
import signal
from pathlib import Path

import harness

DOCUMENT = harness.ROOT / "docs/tutorial.md"
FOLDER, ADDRESS, DURATION = "/tmp/shop", "127.0.0.1:8000", " -d 10"


def commands() -> list[tuple[str, str]]:
    """Each command, and the output that the document shows for it."""
    blocks = re.findall(r"^```console\n(.*?)^```", DOCUMENT.read_text(), re.MULTILINE | re.DOTALL)
    steps = re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]
    return [step.partition("\n")[::2] for step in steps]


class Reader(contextlib.ExitStack):
    """Runs each command in bash, with its own folder and port in place of the document's.

    A recording lasts until the workers have used `cpu_to_record` seconds of CPU time, since a
    loaded machine may do next to no work in ten seconds.
    """

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.folder, self.cwd = scratch / "shop", harness.ROOT
        self.address = "127.0.0.1:0"
        self.background: list[harness.Process] = []
        self.cpu_to_record = 0.0
        programs = scratch / "bin"
        programs.mkdir()
        (programs / "unspool").symlink_to(harness.UNSPOOL)
        # The tests are root already, where sudo may not be installed.
        (programs / "sudo").symlink_to(harness.program("env"))
        self.env = {"PATH": f"{programs}:/usr/bin:/bin", "no_proxy": "127.0.0.1"}

    def run(self, command: str) -> str:
        """What the command prints, on both streams."""
        command = command.replace(FOLDER, str(self.folder)).replace(ADDRESS, self.address)
        if command.startswith("cd "):
            self.cwd = Path(command.removeprefix("cd "))
            return ""
        script = f"exec {command.replace(DURATION, '').removesuffix('&')} 2>&1"
        workers = self.workers() if " -HUP " in command else set()
        process = harness.Process(["bash", "-c", script], cwd=self.cwd, env=self.env)
        self.enter_context(process)
        if command.endswith("&"):
            self.background.append(process)
            if command.startswith("gunicorn"):
                self.address = process.wait_for(r"Listening at: http://(\S+)")[1]
                self.wait_for_workers(other_than=set())
            return process.stdout
        if DURATION in command:
            self.let_it_record(process, self.cwd / (command.partition(" -o ")[2] or "unspool.data"))
        assert process.wait() == 0, f"{command} failed:\n{process.stdout}"
        if workers:
            self.wait_for_workers(other_than=workers)
        return process.stdout

    def workers(self) -> set[int]:
        master = self.background[0].pid
        return set(map(int, Path(f"/proc/{master}/task/{master}/children").read_text().split()))

    def wait_for_workers(self, other_than: set[int]) -> None:
        def ready() -> bool:
            workers = self.workers()
            if len(workers) != 3 or workers & other_than:
                return False
            # A worker that has loaded the service sleeps in select().
            calls = {Path(f"/proc/{pid}/wchan").read_text() for pid in workers}
            return all(re.search("select|poll", call) for call in calls)

        self.background[0].wait_until(ready, "three workers were ready")

    def let_it_record(self, recorder: harness.Process, path: Path) -> None:
        def used() -> float:
            return sum(map(harness.cpu_seconds, self.workers()))

        recorder.wait_until(lambda: harness.is_sampling(recorder.pid), "sampling began")
        goal = used() + self.cpu_to_record
        recorder.wait_until(lambda: used() >= goal, "the workers had run")
        recorder.wait_until(harness.Recording(path).so_far, "a sample had been written")
        recorder.popen.send_signal(signal.SIGINT)
