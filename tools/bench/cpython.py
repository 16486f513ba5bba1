"""Kernel time for a stack of distinct Python functions, beside the frame-pointer walk."""

import harness
import measure

OTHER_FRAMES = 16  # the interpreter's own, and the workload's
UNPARSE = """
import ast, inspect
tree = ast.parse(inspect.getsource(inspect))
print("ready")
while True: ast.unparse(tree)
"""


def main() -> None:
    workload = harness.workload("cpython/chains.py"), harness.workload("cpython/extension.so")
    python = harness.program("python3")
    measure.against_frame_pointers(
        "CPython", lambda depth: [python, *workload, "distinct", max(depth - OTHER_FRAMES, 1)]
    )
    for release, prefix in measure.installed_releases("python"):
        # Before 3.11 each Python frame comes with a native one.
        levels = (64 - OTHER_FRAMES) // (2 if release in ("3.9", "3.10") else 1)
        command: list[harness.Word] = [prefix / "bin/python3", *workload, "distinct", levels]
        measure.one_command(f"CPython {release}", command, depth=64)
    measure.real_program("ast.unparse", [python, "-uc", UNPARSE])
