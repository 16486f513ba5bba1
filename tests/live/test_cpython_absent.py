"""CPython's frames when a part of what describes them is not resident."""

import re

import harness
import pytest
from test_cpython import every_release, interpreter, script
from weaving import beginnings, require, woven

CALLERS = {
    "code": ["idle"],
    "name": ["idle_apart"],
    "lines": ["idle"],
    "frame": [*["descend"] * 200, "idle"],
}


def record(release: str, part: str) -> harness.Recording:
    with harness.Process(script(interpreter(release), "absent", part), ready="ready") as target:
        return harness.record_pid(target.pid, hz=harness.HZ if part == "frame" else harness.FAST_HZ)


@every_release
@pytest.mark.parametrize(
    "part",
    ["code", "frame", *(pytest.param(p, marks=pytest.mark.matrix) for p in ("name", "lines"))],
)
def test_an_idle_caller_that_is_paged_out_keeps_its_name_and_line(release: str, part: str) -> None:
    recording = record(release, part)
    start = ["<module>", part, *CALLERS[part], "press"]
    expected = beginnings([*start, "work"], len(start)) + [[*start, "page_out"]]
    require(f"CPython {release}, {part} paged out", recording.profile, *expected)

    source = harness.workload("cpython/absent.py").read_text().splitlines()
    line = source.index("    press(address)  # waits") + 1
    frames = {frame for stack in recording.folded("--lines") for frame in stack.frames}
    assert {frame.split(":")[-1] for frame in frames if frame.startswith("idle")} == {f"{line})"}


@every_release
def test_code_that_was_paged_out_never_gets_its_successors_name(release: str) -> None:
    calls = 0
    for stack in record(release, "successors").profile:
        if call := re.search(r"caller_(\d);made_(\d)", ";".join(woven(stack))):
            assert call[1] == call[2], stack
        calls += stack.count * ("briefly" in stack.frames)
    assert calls > 1000
