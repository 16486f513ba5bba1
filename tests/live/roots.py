"""Runs the static build with a folder as its root, in which a test puts only what it names."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import harness
from harness import Word

# The mounts are in a namespace of their own, so they end with the program.
ENTER = """
root=$1; shift
mount -t proc proc "$root/proc" && mount --rbind /sys "$root/sys" || exit
[ ! -d "$root/dev" ] || mount --rbind /dev "$root/dev" || exit
exec env -i TERM="$TERM" /usr/sbin/chroot "$root" "$@"
"""


class Root:
    """At first it has only /proc, /sys and /tmp, with the program in /tmp."""

    def __init__(self, path: Path) -> None:
        harness.require_bpf()
        self.path = path
        for name in "proc", "sys", "tmp":
            (path / name).mkdir(parents=True, exist_ok=True)
        self.copy(harness.static_build(), "/tmp/unspool")

    def at(self, name: str) -> Path:
        path = self.path / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def copy(self, source: Path, name: str) -> str:
        shutil.copy(source, self.at(name))
        return name

    def add_devices(self) -> None:
        self.at("/dev").mkdir(exist_ok=True)

    def command(self, *words: Word, env: Sequence[str] = ()) -> list[Word]:
        """`env` has words like NAME=VALUE. The program gets only those variables, and TERM."""
        script = ENTER.replace("env -i", " ".join(["env -i", *env]))
        return ["unshare", "--mount", "sh", "-c", script, "-", self.path, "/tmp/unspool", *words]

    def run(
        self, *words: Word, env: Sequence[str] = (), status: int = 0
    ) -> subprocess.CompletedProcess[str]:
        with harness.Process(self.command(*words, env=env), stdin=subprocess.DEVNULL) as run:
            assert run.wait() == status, run.stderr
            return subprocess.CompletedProcess(words, status, run.stdout, run.stderr)

    def profile(self) -> harness.Profile:
        """The stacks in /tmp/out.data."""
        report = self.run("report", "/tmp/out.data", "--format", "folded", "--kinds")
        return harness.Profile.parse(report.stdout)

    def record(self, *command: Word) -> harness.Profile:
        self.run("record", "-F", harness.FAST_HZ, "-o", "/tmp/out.data", "--", *command)
        return self.profile()
