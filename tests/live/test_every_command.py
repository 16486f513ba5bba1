"""Each interpreter's frames, through every command that shows stacks."""

import re

import agents
import backends
import harness
import pytest

RUNTIMES = [
    ("python3", "py", "python", "burn"),
    ("node", "js", "javascript", "burn"),
    ("ruby", "rb", "ruby", "Object#burn"),
]


@pytest.mark.parametrize(("program", "ending", "runtime", "name"), RUNTIMES)
def test_the_hot_function_shows_in_every_command(program, ending, runtime, name, tmp_path):
    command = [harness.program(program), harness.workload(f"core/burn.{ending}")]
    with harness.Process(command, ready="ready") as target:
        harness.wait_for_cpu(target.pid, 0.1)
        pid = ["-p", target.pid]
        stack = harness.unspool("stack", *pid).stdout
        top = harness.unspool_until(
            lambda: harness.wait_for_cpu(target.pid, 0.2),
            *("top", "--once", "-F", 999, "-d", "1h", *pid),
        ).stdout
        script = "profile:hz:999 { @[ustack] = count(); @n++; if (@n > 50) { exit(); } }"
        trace = harness.unspool("trace", *pid, "-e", script).stdout
        recording = harness.record_pid(target.pid, samples=500)
        with agents.running(tmp_path, "-F", 499, "--interval", "200ms", *pid) as (agent, url):
            # The agent builds no table beforehand, so its first samples may lack these frames.
            counter = f'unspool_samples_total{{runtime="{runtime}"}}'
            agent.wait_until(lambda: backends.metrics(url)[counter] > 100, f"{runtime} samples")
            assert agent.stop() == 0

    for text in stack, top, trace:
        assert re.search(rf" {name}\b", text), text
    lines = harness.unspool("annotate", recording.path, name, "--no-code").stdout
    assert sum(map(float, re.findall(r"^ *([\d.]+)%.* the loop", lines, re.MULTILINE))) > 90, lines
    pushed = harness.unspool("report", "--format", "folded", *tmp_path.glob("*.data")).stdout
    assert harness.Profile.parse(pushed).containing(name).samples > 50
