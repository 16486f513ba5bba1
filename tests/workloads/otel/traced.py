"""Works and sleeps in spans of Datadog's tracer, and prints their ids as requests.c does."""

import os
import sys
import time

from ddtrace.trace import tracer


def in_first():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        pass


def in_second():
    time.sleep(0.2)


def in_none():
    time.sleep(0.2)


print("ready", flush=True)
sys.stdin.readline()
with tracer.trace("request") as outer:
    with tracer.trace("query") as inner:
        in_second()
    in_first()
in_none()
for name, span in ("in_first", outer), ("in_second", inner):
    print(f"{name} {span.trace_id:032x} {span.span_id:016x}")
print("done", flush=True)
sys.stdin.readline()
os._exit(0)  # it has nowhere to send its spans
