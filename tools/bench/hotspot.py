"""Java on a stock JVM: the cost of a sample under distinct compiled and interpreted frames."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import harness
import hotspot_truth as truth
import measure

# The launcher's and the VM's frames, from clone3 to call_stub, and main.
FRAMES_BELOW = 9


def write_program(folder: Path, depth: int) -> None:
    """Each method calls the next. Once they are warm, the last one spins."""
    count = max(depth - FRAMES_BELOW, 2)
    calls = "".join(
        f"static int f{i}(int x) {{ return f{i + 1}(x) + 1; }}\n" for i in range(count - 1)
    )
    (folder / f"Distinct{depth}.java").write_text(f"""
        public class Distinct{depth} {{
            static volatile int sink;
            {calls}
            static int f{count - 1}(int x) {{
                for (int i = 0; i < x; i++) sink = i;
                return x;
            }}
            public static void main(String[] args) {{
                for (int i = 0; i < 30_000; i++) f0(3);
                System.out.println("ready");
                for (;;) f0(1_000_000);
            }}
        }}""")


def main() -> None:
    home = truth.jdk(truth.DEBIAN)
    with tempfile.TemporaryDirectory() as folder:
        for depth in measure.DEPTHS:
            write_program(Path(folder), depth)
        subprocess.run([home / "bin/javac", *Path(folder).glob("*.java")], check=True)
        for name, flags in ("compiled", ["-XX:-Inline", "-Xbatch"]), ("interpreted", ["-Xint"]):

            def command(depth: int, flags: list[str] = flags) -> Sequence[harness.Word]:
                return [home / "bin/java", *flags, "-cp", folder, f"Distinct{depth}"]

            measure.against_frame_pointers(f"Java {name}", command)
