"""Native code without frame pointers: the cost of a sample, and the wait for the first one."""

import statistics
import time

import harness
import measure


def seconds_until_sampling(pid: int) -> float:
    began = time.monotonic()
    with harness.recording("-p", pid, hz=measure.HZ):
        return time.monotonic() - began


def main() -> None:
    distinct = harness.workload("native/distinct")
    measure.against_frame_pointers("native", lambda depth: [distinct, depth])
    with harness.Process([distinct, 64], ready="ready") as target:
        waits = [seconds_until_sampling(target.pid) for _ in range(5)]
    print(f"\nfrom the start of `record -p` to sampling: {statistics.median(waits):.2f} s")
