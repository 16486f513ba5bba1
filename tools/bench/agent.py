"""The agent's whole cost at 19 Hz, on 100 mixed processes of which two real programs are busy."""

import contextlib
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import agents
import backends
import harness
import measure
import memory
import nodes
from corpus import warm

WARM_UP = 20  # seconds
SECONDS = 60

# Each wakes twice a second to do a little, as an idle service does.
QUIET = {
    "bash": (50, "-c", "echo ready; while :; do read -t 0.5; for i in {1..20}; do :; done; done"),
    "perl": (20, "-e", '$| = 1; print "ready\\n"; 1 while select(undef, undef, undef, 0.5), 1'),
    "python3": (16, "-uc", "import time\nprint('ready')\nwhile True: time.sleep(0.5); str(9**99)"),
    "ruby": (6, "-e", "warn 'ready'; loop { sleep 0.5; (1..99).sum }"),
    "node": (4, "-e", "console.log('ready'); setInterval(() => JSON.stringify(process.env), 500)"),
}
QUIET_JVMS = 2
BUSY = ("javac", "sphinx")


@contextlib.contextmanager
def populated(node: nodes.Node) -> Iterator[None]:
    classes = harness.workload("agent")
    java: list[harness.Word] = [harness.program("java"), "-Xmx64m", "-cp", classes, "Shop"]
    for name, (count, *arguments) in QUIET.items():
        for _ in range(int(str(count))):
            node.start_in(name, [harness.program(name), *map(str, arguments)])
    for _ in range(QUIET_JVMS):
        node.start_in("java", [*java, "quiet"])
    with contextlib.ExitStack() as stack:
        for name in BUSY:
            target = stack.enter_context(warm.started(name))
            (node.cgroup / name).mkdir()
            (node.cgroup / name / "cgroup.procs").write_text(str(target.pid))
        yield


def main() -> None:
    with (
        nodes.Node() as node,
        tempfile.TemporaryDirectory() as folder,
        backends.Backend() as backend,
        populated(node),
    ):
        with agents.running(Path(folder), backend.option, "--cgroup", node.cgroup) as (agent, url):
            time.sleep(WARM_UP)
            with measure.bpf_statistics():
                before = backends.metrics(url), measure.bpf_nanoseconds(agent.pid)
                time.sleep(SECONDS)
                after = backends.metrics(url), measure.bpf_nanoseconds(agent.pid)
            resident = memory.resident_megabytes(agent.pid)
            maps = memory.map_megabytes(agent.pid)
            assert agent.stop(signal.SIGTERM) == 0

    def rate(prefix: str) -> float:
        names = [name for name in after[0] if name.startswith(prefix)]
        return sum(after[0][name] - before[0][name] for name in names) / SECONDS

    user, kernel = rate("process_cpu_seconds"), (after[1] - before[1]) / 1e9 / SECONDS
    samples, complete = rate("unspool_samples_total"), rate("unspool_complete_samples_total")
    print(
        f"\nagent at 19 Hz on {os.cpu_count()} CPUs, 100 processes, with {' and '.join(BUSY)} busy"
    )
    print(
        f"  samples  {samples:.1f} a second (38 on a quiet machine), {complete / samples:.1%} whole"
    )
    print(f"  CPU      {user + kernel:.3%} of a core: {user:.3%} agent, {kernel:.3%} BPF")
    print(f"  memory   {resident + maps:.0f} MB: {resident:.0f} resident, {maps:.0f} BPF maps")
    print(
        f"  start    {before[0]['process_cpu_seconds_total']:.2f} s of CPU in the first {WARM_UP} s"
    )
