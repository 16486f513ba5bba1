"""Kernel time for a stack of distinct JavaScript functions, beside the frame-pointer walk."""

import harness
import measure

OTHER_FRAMES = 25  # Node's own, and the workload's
INSPECT = """
fs.writeSync(1, "ready\\n");
for (;;) util.inspect([process, http, fs], { depth: 9, showHidden: true });
"""


def main() -> None:
    workload = harness.workload("v8/chains.js"), harness.workload("v8/addon.node")
    # Inlining would leave fewer frames to walk.
    node = harness.program("node"), "--no-turbo-inlining"
    measure.against_frame_pointers(
        "V8", lambda depth: [*node, *workload, "distinct", max(depth - OTHER_FRAMES, 1)]
    )
    measure.real_program("util.inspect", [node[0], "-e", INSPECT])
