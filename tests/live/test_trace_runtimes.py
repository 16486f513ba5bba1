"""`ustack` in stock virtual machines."""

from collections.abc import Callable

import harness
import hotspot_truth
import pytest

SLOW_WRITES = """
    tracepoint:syscalls:sys_enter_write { @t[tid] = nsecs; }
    tracepoint:syscalls:sys_exit_write /@t[tid]/ {
        @us[ustack] = hist((nsecs - @t[tid]) / 1000); delete(@t[tid]);
    }"""


def traced(target: harness.Process, script: str, work: Callable[[], object]) -> harness.Profile:
    options: list[harness.Word] = ["-p", target.pid, "-f", "folded", "-e", script]
    with harness.start("trace", *options, ready="Attaching") as tracer:
        work()
        assert tracer.stop() == 0
        return harness.Profile.parse(tracer.stdout)


def traced_until_done(command: list[harness.Word], script: str) -> harness.Profile:
    """For a program that says "ready", reads a line, does its work and says "done"."""

    def work() -> None:
        target.send()
        target.wait_for("done")

    with harness.Process(command, ready="ready") as target:
        return traced(target, script, work)


def test_every_write_of_a_jvm_is_under_the_java_code_that_made_it() -> None:
    classes = harness.workload("script/Writer.class").parent
    profile = traced_until_done([harness.program("java"), "-cp", classes, "Writer"], SLOW_WRITES)
    for method, writes in ("audit", 1000), ("save", 3000):
        java = [f"Writer.{name}" for name in ("main", "serveAll", "serve", method)]
        library = ["java.io.FileOutputStream.write", "java.io.FileOutputStream.writeBytes"]
        chain = [..., "JavaMain", ..., "call_stub", *java, *library]
        chain += ["Java_java_io_FileOutputStream_writeBytes", ...]
        score = profile.containing(java[-1]).score(chain)
        harness.figure(f"trace, writes of a JVM under {method}", score)
        score.require(right=1.0, samples=writes)
        assert score.samples == writes


@pytest.mark.matrix
def test_samples_of_a_jvm_are_as_right_as_those_of_record() -> None:
    hz, samples = hotspot_truth.HZ, hotspot_truth.SAMPLES
    script = f'profile:hz:{hz} /strncmp(comm, "the worker", 10) == 0/ {{ @[ustack] = count(); }}'
    with hotspot_truth.chain(hotspot_truth.jdk(hotspot_truth.DEBIAN), []) as jvm:
        worker = harness.thread_named(jvm.pid, "the worker")
        profile = traced(
            jvm, script, lambda: harness.wait_for_samples(jvm.pid, samples, hz=hz, thread=worker)
        )
    score = profile.judge(lambda stack: hotspot_truth.chain_is_right(stack.frames))
    harness.figure("trace, JDK 17 chain", score).require(right=0.999, wrong=0.0002)


def test_a_python_function_is_found_under_its_system_calls() -> None:
    program = "import os\ndef ask():\n  for _ in range(500): os.getppid()\n"
    program += "input('ready'); ask(); input('done')"
    script = "tracepoint:syscalls:sys_enter_getppid { @[ustack] = count(); }"
    profile = traced_until_done([harness.program("python3"), "-c", program], script)
    profile.score(["_start", ..., "<module>", "ask", ..., "getppid"]).require(right=1.0)
    assert profile.samples == 500
