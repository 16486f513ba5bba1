"""A long run under processes that come and go. UNSPOOL_STRESS_SECONDS shortens it."""

import os
import re
import shlex
import statistics
import time
from pathlib import Path

import agents
import backends
import harness
import pytest

SECONDS = int(os.environ.get("UNSPOOL_STRESS_SECONDS", "1800"))
RATE = 500


def churn_script():
    def workload(name):
        return shlex.quote(str(harness.workload(name)))

    life, churn = workload("native/life"), workload("core/churn")
    plugins = [
        f"load {workload(f'native/plugin-{name}.so')} call 2 unload" for name in ("red", "blue")
    ]
    classes = shlex.quote(str(harness.workload("core/Brief.class").parent))
    java = (
        f"{harness.program('java')} -XX:ReservedCodeCacheSize=3m -Xlog:disable -cp {classes} Brief"
    )
    return (
        f"read line; {churn} {RATE} {life} & "
        f"{churn} 10 {life} exec {life} fork 1 exec {life} {' '.join(plugins * 2)} >/dev/null & "
        f"while :; do {java} >/dev/null 2>&1; sleep 5; done"
    )


def usage(pid):
    """Private resident megabytes, and open descriptors."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) / 1024, len(os.listdir(f"/proc/{pid}/fd"))


def peaks_of_a_second(*pids):
    """Dead processes are dropped in batches, so a single reading can fall in step with those."""
    readings = []
    for _ in range(11):
        time.sleep(1 / 11)  # noqa: TID251 - it spaces the readings, and waits for nothing
        readings.append([value for pid in pids for value in usage(pid)])
    return [max(values) for values in zip(*readings, strict=True)]


@pytest.mark.stress
def test_churn_leaves_memory_flat_and_the_counts_add_up(tmp_path):
    readings = []
    with (
        harness.Process(["/bin/sh", "-c", churn_script()]) as target,
        agents.running(tmp_path, "-F", 99, "-p", target.pid) as (agent, address),
        harness.recording("-p", target.pid, hz=99, env={"UNSPOOL_DEBUG": "1"}) as recording,
    ):
        target.send()
        began = time.monotonic()
        for _ in range(SECONDS):
            peaks = peaks_of_a_second(agent.pid, recording.recorder)
            tables = backends.metrics(address)["unspool_kernel_table_bytes"] / 2**20
            readings.append((*peaks, tables))
        rate = int(target.stdout.split()[-1]) / (time.monotonic() - began)

    harness.figure("short processes a second", rate)
    names = ["agent MB", "agent descriptors", "record MB", "record descriptors", "agent table MB"]
    for name, values in zip(names, zip(*readings, strict=True), strict=True):
        # The first third warms the caches up.
        middle = statistics.median(values[SECONDS // 3 : 2 * SECONDS // 3])
        late = statistics.median(values[2 * SECONDS // 3 :])
        harness.figure(name, f"{middle:.1f}, then {late:.1f}")
        assert late <= (1.25 * middle + 50 if "descriptors" in name else 1.1 * middle + 3), name

    taken = int(re.search(r"(\d+) samples taken", recording.stderr)[1])
    stats = harness.figure("counts", recording.stats)
    assert taken == stats["samples"] + stats["lost"]
    assert stats["complete"] >= 0.9 * stats["samples"]
