"""Builds the Go workloads with one release or another."""

import os
import subprocess
from pathlib import Path

import harness
import pytest

# A fixture's parameter for the programs that `make` has built for a guest that has no Go.
PREBUILT = [pytest.param("newest", marks=pytest.mark.matrix)] if harness.CROSS else []


def build(go: Path, source: str, program: Path, *flags: str) -> Path:
    subprocess.run(
        [go, "build", "-buildvcs=false", *flags, "-o", program],
        cwd=harness.ROOT / "tests/workloads/object" / source,
        env={**os.environ, "CGO_ENABLED": "1", "CC": "gcc", "GOTOOLCHAIN": "local"},
        check=True,
    )
    return program


def go_of(release: str) -> Path:
    return harness.program("go") if release == "debian" else harness.matrix(release) / "bin/go"
