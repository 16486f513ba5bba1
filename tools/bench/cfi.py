"""The time and room that tables of frame layouts take, for large and for awkward objects."""

import statistics
import subprocess
from pathlib import Path

import harness

PATTERNS = (
    "usr/lib/x86_64-linux-gnu/libc.so.6",
    "usr/lib/x86_64-linux-musl/libc.so",
    "usr/lib/jvm/java-17-openjdk-*/lib/server/libjvm.so",
    "usr/bin/node",
    "usr/lib/x86_64-linux-gnu/libLLVM-*.so.1",
)


def main() -> None:
    builder = harness.workload("object/build_cfi")
    print(f"\n{'object':<20} {'rows':>9} {'rules':>6} {'bytes a row':>12} {'CPU ms':>7}")
    for path in (path for pattern in PATTERNS for path in sorted(Path("/").glob(pattern))):
        runs = [subprocess.check_output([builder, path], text=True).split() for _ in range(3)]
        rows, rules, size = map(int, runs[0][:3])
        milliseconds = statistics.median(float(run[3]) for run in runs) * 1000
        print(f"{path.name:<20} {rows:9,} {rules:6,} {size / rows:12.2f} {milliseconds:7.0f}")
