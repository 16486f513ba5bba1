"""Installs the programs of the corpus, with each registry's own client."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
BUILD = PROJECT / os.environ.get("UNSPOOL_BUILD", "build")
HOME = Path(os.environ.get("UNSPOOL_MATRIX", "/opt/unspool-matrix")) / "corpus"
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# A shell command for each registry, which installs its arguments into $PREFIX.
INSTALLERS = {
    "conda-forge": 'micromamba create -qy -p "$PREFIX" --override-channels -c conda-forge "$@"',
    "PyPI": 'python3 -m venv "$PREFIX" && "$PREFIX/bin/pip" install -q --only-binary :all: "$@"',
    "npm": 'npm install --silent --global --prefix "$PREFIX" "$@"',
    "Maven Central": """for artifact; do
        mvn -q -B dependency:copy -Dartifact="$artifact" -DoutputDirectory="$PREFIX/jars"; done""",
    "crates.io": 'cargo install --quiet --locked --root "$PREFIX" "$@"',
    "Go modules": 'GOBIN="$PREFIX/bin" CGO_ENABLED=0 go install "$@"',
}


@dataclass(frozen=True)
class Packages:
    """Packages of one registry. Their installer finds its tools in `needs`, then in the system."""

    registry: str
    names: str  # separated by spaces, each with its version as the registry writes it
    needs: tuple[Packages, ...] = ()

    @property
    def prefix(self) -> Path:
        return HOME / hashlib.sha256(repr(self).encode()).hexdigest()[:12]

    def install(self) -> None:
        for needed in self.needs:
            needed.install()
        if self.registry == "Debian":
            deps = [PROJECT / "tools/deps.sh", Path("/dev/stdin")]
            subprocess.run(deps, input="\n".join(self.names.split()), text=True, check=True)
            return
        HOME.mkdir(parents=True, exist_ok=True)
        with self.prefix.with_suffix(".done").open("a") as done:
            fcntl.flock(done, fcntl.LOCK_EX)
            if not os.fstat(done.fileno()).st_size:
                self._run_installer()
                print(self.registry, self.names, file=done)

    def _run_installer(self) -> None:
        print(f"Installing from {self.registry}: {self.names}", file=sys.stderr)
        shutil.rmtree(self.prefix, ignore_errors=True)
        # The caller's variables come along, since they may say how to reach the registry.
        variables = {**os.environ, **environment(self.needs), "PREFIX": str(self.prefix)}
        variables["PATH"] += ":" + os.environ["PATH"]
        command = ["sh", "-ec", INSTALLERS[self.registry], "install", *self.names.split()]
        subprocess.run(command, env=variables, cwd=HOME, stdout=sys.stderr, check=True)


def _with_needs(packages: Iterable[Packages]) -> list[Packages]:
    return [each for first in packages for each in (first, *_with_needs(first.needs))]


def environment(packages: Sequence[Packages]) -> Mapping[str, str]:
    """The variables by which a program finds these packages before those of the system."""
    prefixes = [each.prefix for each in _with_needs(packages) if each.registry != "Debian"]

    def search_path(folder: str, entry: str = "") -> str:
        return ":".join(f"{p / folder}{entry}" for p in prefixes if (p / folder).is_dir())

    return {
        "PATH": f"{search_path('bin')}:{SYSTEM_PATH}".lstrip(":"),
        "NODE_PATH": search_path("lib/node_modules"),
        "CLASSPATH": f"{search_path('jars', '/*')}:.".lstrip(":"),
    }


def debian(names: str) -> Packages:
    return Packages("Debian", names)


def conda(names: str) -> Packages:
    return Packages("conda-forge", names)


def pypi(names: str, python: Packages = debian("python3-venv")) -> Packages:  # noqa: B008
    return Packages("PyPI", names, (python,))


def npm(names: str, node: Packages) -> Packages:
    return Packages("npm", names, (node,))


def maven(names: str) -> Packages:
    return Packages("Maven Central", names, (debian("maven"),))


def crate(names: str, rust: Packages) -> Packages:
    return Packages("crates.io", names, (rust,))


def go_module(names: str, go: Packages) -> Packages:
    return Packages("Go modules", names, (go,))
