"""A perf map of a million lines: the cost of loading it, and of the lines that come later."""

import random
import statistics
from pathlib import Path

import harness

LINES = 1_000_000


def usage(pid: int) -> tuple[float, int, int]:
    """CPU seconds, peak bytes of memory and bytes read, so far."""
    files = (Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "io"))
    fields = dict(line.split(":", 1) for text in files for line in text.splitlines())
    return harness.cpu_seconds(pid), int(fields["VmHWM"].split()[0]) * 1024, int(fields["rchar"])


def make_lines() -> str:
    """Names of 60 characters and code of 32 to 1,024 bytes, as a large Node service has."""
    pick, address, lines = random.Random(1).randrange, 0x7E0000000000, []
    for number in range(LINES):
        size = 32 * pick(1, 33)
        name = f"JS:*handler{number:07} /srv/app/node_modules/lib/file.js:{pick(100, 999)}:17"
        lines.append(f"{address:x} {size:x} {name}\n")
        address += size
    return "".join(lines)


def main() -> None:
    with harness.Process([harness.workload("jit/toy"), "perf-map"], ready="ready") as target:
        path = Path(f"/tmp/perf-{target.pid}.map")
        try:
            with harness.recording("-p", target.pid, hz=99) as recording:
                harness.wait_for_cpu(target.pid, 0.5)
                recorder = recording.recorder
                later = path.with_suffix(".new")
                later.write_text(make_lines())
                size = later.stat().st_size
                before = usage(recorder)
                later.replace(path)
                harness.wait_until(lambda: usage(recorder)[2] >= before[2] + size, "it was read")
                harness.wait_until_idle(recorder)
                loaded = usage(recorder)
                rounds = []
                for _ in range(5):
                    start = usage(recorder)
                    with path.open("a") as file:
                        file.write("1000 10 one more\n")
                    harness.wait_for_cpu(target.pid, 0.3)
                    end = usage(recorder)
                    rounds.append((end[0] - start[0], end[2] - start[2]))
        finally:
            path.unlink()
    seconds, read = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(f"\nperf map of {LINES:,} lines ({size / 1e6:.0f} MB)")
    print(
        f"  loading: {loaded[0] - before[0]:.2f} s of CPU, {(loaded[1] - before[1]) / 1e6:.0f} MB"
    )
    print(f"  0.3 s of sampling with one more line: {seconds * 1e3:.1f} ms, {read:.0f} bytes read")
