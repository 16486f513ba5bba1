"""Native code without frame pointers: the cost of a sample, and the wait for the first one."""

import statistics
import time

import harness
import measure


def wait_for_sampling(pid: int) -> tuple[float, float]:
    """The seconds, and the CPU seconds, that `record -p` takes to attach its program."""
    began = time.monotonic()
    with harness.recording("-p", pid, hz=measure.HZ) as recording:
        return time.monotonic() - began, harness.cpu_seconds(recording.recorder)


def main() -> None:
    distinct = harness.workload("native/distinct")
    measure.against_frame_pointers("native", lambda depth: [distinct, depth])
    with harness.Process([distinct, 64], ready="ready") as target:
        waits = [wait_for_sampling(target.pid) for _ in range(5)]
    wall, cpu = map(statistics.median, zip(*waits, strict=True))
    print(f"\nfrom the start of `record -p` to sampling: {wall:.2f} s ({cpu:.2f} s of CPU time)")
