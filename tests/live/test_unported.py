"""A runtime that is not ported to this architecture, played by a library that has its symbols."""

import harness
import pytest

pytestmark = [pytest.mark.arm64_matrix, harness.only_on("arm64", "x86-64 has every runtime")]
WARNING = "OpenJ9 is not supported on arm64"


def test_it_is_named_once_and_all_its_stacks_are_marked() -> None:
    command = [harness.workload("jit/unported")]
    with (
        harness.Process(command, ready="ready") as first,
        harness.Process(command, ready="ready") as second,
    ):
        with harness.recording("-p", f"{first.pid},{second.pid}") as recording:
            for target in first, second:
                recording.wait_for_samples(target.pid, 100)
        shown = harness.unspool("stack", "-p", first.pid)
    assert recording.stderr.count(WARNING) == 1
    assert all(stack.truncated for stack in recording.profile)
    native = recording.profile.containing("interpret")
    assert {stack.truncated for stack in native} == {"unsupported runtime"}
    assert all(stack.frames[0] == "_start" for stack in native)
    assert recording.profile.samples > native.samples
    assert WARNING in shown.stderr
    assert "[truncated: " in shown.stdout
