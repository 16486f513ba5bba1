"""Return addresses that carry a signature, as -mbranch-protection=standard gives them on arm64."""

import harness
import pytest
from chains import MAIN, SIGNAL_RETURN


@pytest.mark.arm64
@harness.only_on("arm64", "no other processor signs return addresses")
def test_a_signed_stack_goes_on_through_a_signal_handler():
    command = [harness.workload("native/shapes-signed"), "signalled", 10**9]
    with harness.Process(command, ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.04)
        profile = harness.record_pid(target.pid, samples=400, hz=harness.FAST_HZ).profile
    chain = [*MAIN, "signalled", "interrupted", SIGNAL_RETURN, "on_signal", "inner", "spin"]
    harness.figure("native, signed", profile.score(chain)).require(right=1)
