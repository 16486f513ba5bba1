"""The time and room that tables of frame layouts take, for large and for awkward objects.

Also the time that libdw takes to read the same rows as user/object/dwarf_frame.c.
"""

import statistics
import subprocess
from pathlib import Path

import harness

PATTERNS = (
    "usr/lib/*-linux-gnu/libc.so.6",
    "usr/lib/*-linux-musl/libc.so",
    "usr/lib/jvm/java-17-openjdk-*/lib/server/libjvm.so",
    "usr/bin/node",
    "usr/lib/*-linux-gnu/libLLVM-*.so.1",
)


def measure_tables(paths: list[Path]) -> None:
    builder = harness.workload("object/build_cfi")
    print(f"\n{'object':<20} {'rows':>9} {'rules':>6} {'bytes a row':>12} {'CPU ms':>7}")
    for path in paths:
        runs = [subprocess.check_output([builder, path], text=True).split() for _ in range(3)]
        rows, rules, size = map(int, runs[0][:3])
        milliseconds = statistics.median(float(run[3]) for run in runs) * 1000
        print(f"{path.name:<20} {rows:9,} {rules:6,} {size / rows:12.2f} {milliseconds:7.0f}")


def compare_readers(section: str, path: Path) -> None:
    line = f"{path.name:<20} {section:<13}"
    for reader in ("ours", "libdw"):
        command = [str(harness.workload("object/read_cfi")), reader, section, str(path)]
        runs = [subprocess.check_output(command, text=True).split() for _ in range(3)]
        milliseconds = statistics.median(float(run[1]) for run in runs) * 1000
        line += f" {int(runs[0][0]):10,} {milliseconds:7.1f}"
    print(line)


def main() -> None:
    paths = [path for pattern in PATTERNS for path in sorted(Path("/").glob(pattern))]
    measure_tables(paths)
    columns = "".join(f" {rows:>10} {'CPU ms':>7}" for rows in ("our rows", "libdw's"))
    print(f"\n{'object':<20} {'section':<13}{columns}")
    for path in paths:
        compare_readers(".eh_frame", path)
    compare_readers(".debug_frame", harness.workload("object/go-chain"))
