"""What the generators of user/runtime/NAME/releases.c share."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
Row = tuple[tuple[int, ...], str]  # what it is sorted by, and its text
Probe = Callable[[str, list[str]], str]  # what a C program prints, given its source and flags

# What compilers and QEMU call each architecture.
MACHINES = {"x86_64": "x86_64", "arm64": "aarch64"}


def probe_for(arch: str) -> Probe:
    """For another architecture than this machine's, it takes a cross compiler and QEMU."""
    if arch and arch not in MACHINES:
        raise ValueError(f"{arch} is none of {', '.join(MACHINES)}")
    machine = MACHINES.get(arch, platform.machine())
    compiler, emulator = [os.environ.get("CC", "cc")], []
    if machine != platform.machine():
        compiler = [f"{machine}-linux-gnu-gcc", "-static"]
        emulator = [shutil.which(f"qemu-{machine}-static") or f"qemu-{machine}"]

    def probe(source: str, flags: list[str]) -> str:
        with tempfile.TemporaryDirectory() as folder:
            command = [*compiler, "-w", *flags, "-xc", "-", "-o", f"{folder}/probe"]
            subprocess.run(command, input=source, text=True, check=True)
            return subprocess.check_output([*emulator, f"{folder}/probe"], text=True)

    return probe


def table(runtime: str, header: str, rows: Iterable[str]) -> str:
    return (
        f"/* Written by tools/offsets/{runtime}_offsets.py; do not edit. */\n"
        f'#include "runtime/{runtime}/{header}"\n\n'
        "// clang-format off\n"
        f"const struct {runtime}_release {runtime}_releases[] = {{\n"
        + "".join(rows)
        + "};\n// clang-format on\n\n"
        f"const size_t {runtime}_release_count = ARRAY_SIZE({runtime}_releases);\n"
    )


def main(
    runtime: str, header: str, usage: str | None, rows_of: Callable[[str, Probe], list[Row]]
) -> None:
    """Write the table. Each operand gives rows, and those of one release must agree."""
    parser = argparse.ArgumentParser(
        description=usage, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("builds", nargs="+", metavar="[ARCH=]BUILD")
    default = ROOT / f"user/runtime/{runtime}/releases.c"
    parser.add_argument("-o", "--output", type=Path, default=default)
    arguments = parser.parse_args()
    rows: dict[tuple[int, ...], str] = {}
    try:
        for build in arguments.builds:
            arch, _, headers = build.rpartition("=")
            for release, text in rows_of(headers, probe_for(arch)):
                if rows.setdefault(release, text) != text:
                    raise ValueError(f"{build} differs from its like:\n{text}{rows[release]}")
        arguments.output.write_text(table(runtime, header, (rows[key] for key in sorted(rows))))
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")
