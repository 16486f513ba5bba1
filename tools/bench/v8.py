"""Kernel time for a stack of distinct JavaScript functions, beside the frame-pointer walk."""

import harness
import measure


def main() -> None:
    workload = harness.workload("v8/chains.js"), harness.workload("v8/addon.node")
    # Inlining would leave fewer frames to walk.
    node = harness.program("node"), "--no-turbo-inlining"
    measure.against_frame_pointers("V8", lambda depth: [*node, *workload, "distinct", depth])
