"""Builds unspool as it was at an earlier commit, once, under the build folder."""

import os
import subprocess
import sys
from pathlib import Path

import harness


def build(revision: str) -> Path:
    git = ["git", "-C", str(harness.ROOT)]
    found = subprocess.run(
        [*git, "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}"],
        capture_output=True,
        text=True,
    )
    if found.returncode:
        sys.exit(f"git has no commit {revision} here: fetch it, or name another in BENCH_BASE")
    commit = found.stdout.strip()
    folder = harness.BUILD / "bench" / commit[:12]
    binary = folder / "build/unspool"
    if not binary.exists():
        print(f"Building {revision} in {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.run([*git, "archive", commit], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        needed = [harness.ROOT / "tools/deps.sh", folder / "tools/packages/build.txt"]
        subprocess.run(needed, stdout=sys.stderr, check=True)
        # It is not a part of the make that started this, and chooses its own number of jobs.
        variables = {**os.environ, "MAKELEVEL": "0"}
        make = ["make", "-s", "V=1", "OUT=build", "build/unspool"]
        subprocess.run(make, cwd=folder, env=variables, check=True)
    return binary
