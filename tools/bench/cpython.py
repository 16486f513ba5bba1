"""Kernel time for a stack of distinct Python functions, beside the frame-pointer walk."""

import harness
import measure


def main() -> None:
    workload = harness.workload("cpython/chains.py"), harness.workload("cpython/extension.so")
    python = harness.program("python3")
    measure.against_frame_pointers("CPython", lambda depth: [python, *workload, "distinct", depth])
