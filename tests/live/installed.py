"""Runs `make install` with the binary that is under test, and builds nothing else."""

import subprocess
from pathlib import Path

import harness


def make(target: str, scratch: Path, *variables: str) -> None:
    binary = scratch / "out/unspool"
    if not binary.exists():
        binary.parent.mkdir()
        binary.symlink_to(harness.UNSPOOL)
    command = ["env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", "-s", "-C", str(harness.ROOT)]
    options = [f"--assume-old={binary}", f"OUT={binary.parent}", *variables]
    subprocess.run([*command, *options, target], check=True)
