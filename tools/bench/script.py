"""`unspool trace` beside bpftrace: the wait for a script's first event."""

import statistics
import time

import harness

ROUNDS = 5
# bpftrace needs tracefs, which is mounted for it alone.
WITH_TRACEFS = ["unshare", "--mount", "sh", "-c", 'mount -t debugfs none "$0"; exec "$@"']
ACTIONS = {
    "no stack": '{ printf("event\\n"); exit(); }',
    "ustack": '{ printf("event%s", ustack); exit(); }',
    "ustack in two blocks": '{ printf("event%s", ustack); exit(); } PROBE { @[ustack] = count(); }',
}


def seconds_to_first_event(command: list[harness.Word]) -> float:
    began = time.monotonic()
    with harness.Process(command, ready="^event") as tracer:
        seconds = time.monotonic() - began
        tracer.wait()
    return seconds


def main() -> None:
    tracers: list[list[harness.Word]] = [
        [harness.UNSPOOL, "trace"],
        [*WITH_TRACEFS, "/sys/kernel/debug", harness.program("bpftrace")],
    ]
    busy = (
        "import os, time\nprint('ready', flush=True)\nwhile True: os.getppid(); time.sleep(0.001)"
    )
    print(f"\n{'first event':<22} unspool s  bpftrace s")
    with harness.Process([harness.program("python3"), "-c", busy], ready="ready") as target:
        probe = f"tracepoint:syscalls:sys_enter_getppid /pid == {target.pid}/"
        for name, action in ACTIONS.items():
            words: list[harness.Word] = ["-p", target.pid, "-e"]
            words.append(f"{probe} {action.replace('PROBE', probe)}")
            ours, theirs = (
                statistics.median(seconds_to_first_event([*tracer, *words]) for _ in range(ROUNDS))
                for tracer in tracers
            )
            print(f"{name:<22} {ours:9.2f}  {theirs:10.2f}", flush=True)
