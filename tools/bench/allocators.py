"""What the probes in each allocator add to a malloc and its free, and what the warning says."""

import re
import subprocess

import harness

ROUNDS = 20_000
CALLS = 13 * ROUNDS
LIBRARIES = {"jemalloc": "jemalloc.so.2", "tcmalloc": "tcmalloc.so.4", "mimalloc": "mimalloc.so.2"}
TOLD = r"hit (\d+) times and took about (\d+)%"


def main() -> None:
    churn = harness.workload("malloc/churn")
    commands: dict[str, list[harness.Word]] = {
        "glibc": [churn],
        "musl": [harness.workload("malloc/churn-musl")],
        **{name: ["env", f"LD_PRELOAD=lib{file}", churn] for name, file in LIBRARIES.items()},
    }
    print("\nallocator  event   alone ns  probed ns  hits a call  probes' share  in the warning")
    for name, command in commands.items():
        alone = int(subprocess.check_output([*map(str, command), str(ROUNDS)]))
        for event in "malloc", "leak":
            result = harness.record([*command, ROUNDS], options=["-e", event])
            probed, told = int(result.stdout), re.search(TOLD, result.stderr)
            assert told, result.stderr
            print(
                f"{name:<10} {event:<7} {alone:8} {probed:10} {int(told[1]) / CALLS:12.2f}"
                f" {1 - alone / probed:14.0%} {told[2]:>14}%",
                flush=True,
            )
