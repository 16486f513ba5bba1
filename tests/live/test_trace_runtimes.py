"""`ustack` in stock virtual machines."""

import harness
import hotspot_truth
import pytest

SLOW_WRITES = """
    tracepoint:syscalls:sys_enter_write { @t[tid] = nsecs; }
    tracepoint:syscalls:sys_exit_write /@t[tid]/ {
        @us[ustack] = hist((nsecs - @t[tid]) / 1000); delete(@t[tid]);
    }"""


def test_every_write_of_a_jvm_is_under_the_java_code_that_made_it() -> None:
    classes = harness.workload("script/Writer.class").parent
    with (
        harness.Process([harness.program("java"), "-cp", classes, "Writer"], ready="ready") as jvm,
        harness.start(
            "trace", "-p", jvm.pid, "-f", "folded", "-e", SLOW_WRITES, ready="Attaching"
        ) as tracer,
    ):
        jvm.send()
        jvm.wait_for("done")
        assert tracer.stop() == 0
        profile = harness.Profile.parse(tracer.stdout)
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
    script = 'profile:hz:4999 /strncmp(comm, "the worker", 10) == 0/ { @[ustack] = count(); }'
    with (
        hotspot_truth.chain(hotspot_truth.jdk(hotspot_truth.DEBIAN), []) as jvm,
        harness.start(
            "trace", "-p", jvm.pid, "-f", "folded", "-e", script, ready="Attaching"
        ) as tracer,
    ):
        harness.wait_for_cpu(jvm.pid, 2)
        assert tracer.stop() == 0
        profile = harness.Profile.parse(tracer.stdout)
    score = profile.judge(lambda stack: hotspot_truth.chain_is_right(stack.frames))
    harness.figure("trace, JDK 17 chain", score).require(right=0.999, wrong=0.0002, samples=2500)


def test_a_python_function_is_found_under_its_system_calls() -> None:
    program = "import os\ndef ask():\n  for _ in range(500): os.getppid()\n"
    program += "input('ready'); ask(); input('done')"
    script = "tracepoint:syscalls:sys_enter_getppid { @[ustack] = count(); }"
    with (
        harness.Process([harness.program("python3"), "-c", program], ready="ready") as python,
        harness.start(
            "trace", "-p", python.pid, "-f", "folded", "-e", script, ready="Attaching"
        ) as tracer,
    ):
        python.send()
        python.wait_for("done")
        assert tracer.stop() == 0
        profile = harness.Profile.parse(tracer.stdout)
    profile.score(["_start", ..., "<module>", "ask", ..., "getppid"]).require(right=1.0)
    assert profile.samples == 500
