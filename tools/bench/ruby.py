"""Kernel time for a stack of distinct Ruby methods, beside the frame-pointer walk."""

import harness
import measure


def main() -> None:
    workload = harness.workload("ruby/chains.rb"), harness.workload("ruby/extension.so")
    ruby = harness.program("ruby")
    measure.against_frame_pointers("Ruby", lambda depth: [ruby, *workload, "distinct", depth])
