"""Runs a full-screen program in a tmux server of its own, and reads its screen."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import harness

# The shell outlives the program, to show in what state that left the terminal.
SCRIPT = """
trap : INT QUIT; ulimit -c 0; stty -g >.before
sh -c 'echo $$ >.pid; exec "$@"' - {command}
status=$?
[ "$(stty -g)" = "$(cat .before)" ] && modes=restored || modes=changed
echo "status $status, modes $modes"; exec cat
"""


class Terminal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def tmux(self, *args: harness.Word) -> str:
        command = [harness.program("tmux"), "-u", "-S", self.folder / ".socket", *args]
        return subprocess.check_output([str(word) for word in command], text=True)

    @property
    def pid(self) -> int:
        return int((self.folder / ".pid").read_text())

    def screen(self, *options: str) -> str:
        return self.tmux("capture-pane", "-p", *options)

    def wait_for(self, pattern: str) -> re.Match[str]:
        def found() -> re.Match[str] | None:
            screen = self.screen()
            match = re.search(pattern, screen, re.MULTILINE)
            assert match or not re.search(r"status \d+, modes", screen), screen
            return match

        try:
            match = harness.wait_until(found, repr(pattern))
        except AssertionError as failure:
            raise AssertionError(f"no {pattern!r} on the screen:\n{self.screen()}") from failure
        assert match
        return match

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def resize(self, width: int, height: int) -> None:
        self.tmux("resize-window", "-x", width, "-y", height)

    def wait_for_exit(self) -> int:
        """The program's status, once it has left the terminal as it found it."""
        status, modes = self.wait_for(r"status (\d+), modes (\w+)").groups()
        state = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        assert (modes, state) == ("restored", "0 1 0\n")
        return int(status)


@contextlib.contextmanager
def running(
    command: Sequence[harness.Word], width: int = 80, height: int = 24
) -> Iterator[Terminal]:
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(Path(folder))
        words = ["env", "-u", "NO_COLOR", "LC_ALL=C", "TERM=screen-256color", *map(str, command)]
        script = SCRIPT.format(command=shlex.join(words))
        session: list[harness.Word] = ["new-session", "-d", "-x", width, "-y", height, "-c", folder]
        terminal.tmux("-f", "/dev/null", *session, "sh", "-c", script)
        group = int(terminal.tmux("display", "-p", "#{pane_pid}"))
        try:
            yield terminal
        finally:
            # A hangup alone will not do: its SIGCONT can make LeakSanitizer's check spin for ever.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
            with contextlib.suppress(subprocess.CalledProcessError):
                terminal.tmux("kill-server")
