"""Makes recordings with known content, so that reports are tested without a kernel."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import harness

SECOND = 10**9
LANGUAGES = ["native", "kernel", "java", "python", "javascript", "ruby", "jit", "none"]
TIERS = ["none", "interpreted", "baseline", "optimized"]
INLINED, HIDDEN, TRUNCATED = 1, 2, 4

Fields = dict[str, Any]

# Each character stands for one byte.
HOSTILE_NAMES = [
    "</script><script>document.title='owned'</script>",
    "<!--<script><img src=x onerror=\"document.title='owned'\">",
    "\x1b]0;owned\x07\x1b[2Jescape",
    "two\nlines\r 99",
    "bad\xff\xc3(utf8\xc2\x9b",
    'semi;colon "quote" \\ %s%n',
]


def frame(name: str, language: str = "native", tier: str = "none", **fields: Any) -> Fields:
    """`fields` may be file, line, first_{file,line,column}, module, address and flags."""
    return {
        "name": name,
        "language": LANGUAGES.index(language),
        "tier": TIERS.index(tier),
        **fields,
    }


def stack(
    frames: Sequence[str | Fields],
    count: int = 1,
    *,
    during: tuple[float, float] = (0, 10),
    **fields: Any,
) -> Fields:
    """`count` samples, spread evenly.

    `fields` may be weight, pid, tid, process, thread, labels (of the context), sample_labels, and
    event (0 for the first, 1 for the first of `later_events`).
    """
    return {
        "frames": [frame(each) if isinstance(each, str) else each for each in frames],
        "count": count,
        "time": int(during[0] * SECOND),
        "step": int((during[1] - during[0]) * SECOND / count),
        "weight": SECOND // 100,
        "pid": 10,
        "tid": 10,
        "process": "app",
        "thread": "main",
        **fields,
    }


def fabricate(path: Path, stacks: Sequence[Fields], **info: Any) -> harness.Recording:
    """`info` may be event, unit, target, frequency, duration, delay, lost and later_events."""
    spec = {
        "event": "cpu-clock",
        "unit": "nanoseconds",
        "target": "app --serve",
        "frequency": 100,
        "duration": 10 * SECOND,
        "stacks": stacks,
        **info,
    }
    command = [harness.workload("export/fabricate"), path]
    done = subprocess.run(command, input=json.dumps(spec).encode(), capture_output=True, check=True)
    return harness.Recording(path, stderr=done.stderr.decode())


def service(path: Path) -> harness.Recording:
    """1,000 samples in 10 s: a Java server that parses and then compresses, and a database."""
    run = frame("Server.run", "java", "interpreted", file="Server.java", line=12)
    handle = frame("Server.handle", "java", "optimized", file="Server.java", line=40, address=64)
    parse = frame("Parser$Json.parse", "java", "optimized", file="Parser.java", line=7)
    parse |= {"flags": INLINED, "address": 64}
    glue = frame("Lambda.apply", "java", "baseline", flags=HIDDEN)
    deflate = frame("deflate", module="/lib/libz.so.1", address=0x1234)
    cut = frame("[truncated: no unwind info]", "none", flags=TRUNCATED)
    web: Mapping[str, Any] = {
        "process": "java",
        "labels": {"namespace": "shop", "pod": "web-1", "container": "web"},
    }
    db: Mapping[str, Any] = {
        "pid": 20,
        "tid": 20,
        "process": "db",
        "labels": {"container": "store", "container_id": "abcdef123456"},
    }
    stacks = [
        stack(["start", run, handle, parse], 400, during=(0, 5), **web),
        stack(["start", run, glue, deflate], 300, during=(5, 10), tid=11, thread="zip", **web),
        stack(["main", "query", frame("vfs_read", "kernel")], 190, **db),
        stack(["main", "query", "query", deflate], 100, **db),
        stack([cut, "lost"], 10, pid=30, tid=30, process="tool"),
    ]
    return fabricate(path, stacks, lost=3)


def requests(path: Path, labels: str = "sample_labels") -> harness.Recording:
    """600 samples of CPU time with labels of every kind, and two further events.

    With `labels="labels"`, the same labels belong to contexts, as in format version 1.
    """
    first = {"virtual_thread": "31", "trace_id": "0af7651916cd43dd8448eb211c80319c"}
    second = {"virtual_thread": "32", "span_id": "00f067aa0ba902b7", "gil": "held"}
    own: list[Fields] = [{labels: first}, {labels: second}]
    stacks = [
        stack(["main", "serve"], 100),
        stack(["main", "serve"], 100, during=(0, 5), **own[0]),
        stack(["main", "serve"], 150, **own[1]),
        stack(["main", "serve"], 200, during=(5, 10), **own[0]),
        stack(["main", "log"], 50, **own[1]),
        stack(["main", "serve", "long[]"], 20, event=1, weight=4096, **own[0]),
        stack(["main", "nap"], 3, event=2, weight=SECOND),
    ]
    later = [
        {"event": "alloc", "unit": "bytes", "lost": 7},
        {"event": "off-cpu", "unit": "nanoseconds"},
    ]
    return fabricate(path, stacks, later_events=later)


def counts(folded: str) -> dict[str, int]:
    lines = [line.rsplit(" ", 1) for line in folded.splitlines()]
    assert len(dict(lines)) == len(lines), "a stack has two lines"
    return {frames: int(count) for frames, count in lines}
