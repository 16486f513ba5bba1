#!/usr/bin/python3
"""Run the benchmarks that are named, or else all: every file in this folder with a main()."""

import importlib
import os
import re
import signal
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parents[1] / "tests/live"), str(HERE.parent)]

import harness  # noqa: E402
import pytest  # noqa: E402


def describe_machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    load = os.getloadavg()[0]
    return f"{len(model)} x {model[0]}, Linux {os.uname().release}, load {load:.1f}"


def main() -> None:
    files = [path for path in sorted(HERE.glob("*.py")) if path.stem != "run"]
    known = [path.stem for path in files if "\ndef main(" in path.read_text()]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are: {', '.join(known)}")
    if not harness.can_load_bpf():
        sys.exit("the benchmarks need root and a kernel that can load BPF programs")
    # Unwinding is what ends the programs that were started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(describe_machine())
    names, sys.argv[1:] = sys.argv[1:] or known, []
    for name in names:
        try:
            importlib.import_module(name).main()
        except pytest.skip.Exception as skipped:
            print(f"\n{name}: skipped: {skipped}")


if __name__ == "__main__":
    main()
