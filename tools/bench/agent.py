"""The agent's whole cost at 19 Hz, on 100 mixed processes of which two are busy."""

import contextlib
import os
import re
import signal
import tempfile
import time
from pathlib import Path

import agents
import backends
import harness
import measure
import nodes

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
BUSY_PYTHON = """
import ast, inspect
source = inspect.getsource(inspect)
print("ready")
while True: ast.unparse(ast.parse(source))
"""


def populate(node: nodes.Node) -> None:
    classes = harness.workload("agent")
    java: list[harness.Word] = [harness.program("java"), "-Xmx64m", "-cp", classes, "Shop"]
    for name, (count, *arguments) in QUIET.items():
        for _ in range(int(str(count))):
            node.start_in(name, [harness.program(name), *map(str, arguments)])
    for _ in range(QUIET_JVMS):
        node.start_in("java", [*java, "quiet"])
    node.start_in("busy", java)
    node.start_in("busy", [harness.program("python3"), "-uc", BUSY_PYTHON])


def descriptor_total(pid: int, key: str, identity: str) -> int:
    """The sum of one number over a process's BPF programs or maps."""
    found = {}
    for entry in Path(f"/proc/{pid}/fdinfo").glob("*"):
        with contextlib.suppress(FileNotFoundError):
            info = dict(line.partition(":\t")[::2] for line in entry.read_text().splitlines())
            if key in info and identity in info:
                found[info[identity]] = int(info[key])
    return sum(found.values())


def resident_bytes(pid: int) -> int:
    """Without the BPF maps that it has mapped, which count as the kernel's."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    mappings = re.findall(r"^([0-9a-f]+-.*)\n(?:.*\n)*?Rss: +(\d+)", smaps, re.MULTILINE)
    return 1024 * sum(int(size) for name, size in mappings if "bpf-map" not in name)


def main() -> None:
    with (
        nodes.Node() as node,
        tempfile.TemporaryDirectory() as folder,
        backends.Backend() as backend,
    ):
        populate(node)
        with agents.running(Path(folder), backend.option, "--cgroup", node.cgroup) as (agent, url):
            time.sleep(WARM_UP)
            with measure.bpf_statistics():
                before = (
                    backends.metrics(url),
                    descriptor_total(agent.pid, "run_time_ns", "prog_id"),
                )
                time.sleep(SECONDS)
                after = backends.metrics(url), descriptor_total(agent.pid, "run_time_ns", "prog_id")
            resident = resident_bytes(agent.pid) / 1e6
            maps = descriptor_total(agent.pid, "memlock", "map_id") / 1e6
            assert agent.stop(signal.SIGTERM) == 0

    def rate(prefix: str) -> float:
        names = [name for name in after[0] if name.startswith(prefix)]
        return sum(after[0][name] - before[0][name] for name in names) / SECONDS

    user, kernel = rate("process_cpu_seconds"), (after[1] - before[1]) / 1e9 / SECONDS
    samples, complete = rate("unspool_samples_total"), rate("unspool_complete_samples_total")
    print(f"\nagent at 19 Hz on {os.cpu_count()} CPUs, 100 processes of which 2 are busy")
    print(
        f"  samples  {samples:.1f} a second (38 on a quiet machine), {complete / samples:.1%} whole"
    )
    print(f"  CPU      {user + kernel:.3%} of a core: {user:.3%} agent, {kernel:.3%} BPF")
    print(f"  memory   {resident + maps:.0f} MB: {resident:.0f} resident, {maps:.0f} BPF maps")
    print(
        f"  start    {before[0]['process_cpu_seconds_total']:.2f} s of CPU in the first {WARM_UP} s"
    )
