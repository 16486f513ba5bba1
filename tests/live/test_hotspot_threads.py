"""The names of HotSpot's threads, which lie on a heap that the collector rearranges."""

import re
from pathlib import Path

import harness
import pytest
from hotspot_truth import LONG_TERM, MODES, case, java, jdk

COLLECTORS = {
    "serial": ["-XX:+UseSerialGC"],
    "parallel": ["-XX:+UseParallelGC"],
    "g1": ["-XX:+UseG1GC"],
    "zgc": MODES["zgc"],
}
SLEEPERS = 100


@pytest.mark.parametrize(
    ("version", "collector"),
    [
        case(version, collector, name=collector)
        for version in LONG_TERM
        for collector in COLLECTORS
        if (version, collector) != (8, "zgc")
    ],
)
def test_a_name_that_is_being_moved_is_whole_or_the_kernels(version, collector):
    command = java(jdk(version), [*COLLECTORS[collector], "-Xmx128m"], "Moved")
    with harness.Process(command, ready="ready") as target:
        tasks = Path(f"/proc/{target.pid}/task").iterdir()
        short = {task.name: (task / "comm").read_text().rstrip("\n") for task in tasks}
        dumps = [harness.unspool("stack", "-p", target.pid).stdout for _ in range(4)]
    names = re.findall(r'^Thread (\d+) "(.*)"', "".join(dumps), re.MULTILINE)
    sleepers = [(short[tid], name) for tid, name in names if "sleeper" in short.get(tid, "")]
    assert len(sleepers) == SLEEPERS * len(dumps)
    assert not [name for own, name in sleepers if name not in (own, f"{own[:11]} of the pool")]
