"""Stacks of a program that keeps tags in the top byte of its pointers."""

import harness
import pytest
import snapshots

pytestmark = harness.only_on("arm64", "only arm64 ignores the top byte of an address")

CHAIN = ["__start_context", "on_tagged_stack", "with_an_array", "count"]


@pytest.fixture
def tagged():
    with harness.Process([harness.workload("core/tagged_arm64")], ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.05)
        yield target


@pytest.mark.arm64
def test_samples_on_a_tagged_stack_are_whole(tagged):
    harness.record_pid(tagged.pid, samples=150).profile.score(CHAIN).require(right=1)


@pytest.mark.arm64_matrix
@pytest.mark.parametrize("rights", snapshots.RIGHTS)
def test_stack_reads_a_tagged_stack(tagged, rights):
    (thread,) = snapshots.threads(rights, tagged.pid)
    assert harness.matches(thread.frames, CHAIN), thread
