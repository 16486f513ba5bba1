"""Runs OpenTelemetry's eBPF profiler, as built into its collector, on our own processes alone.

With `pid_namespace_translation` its BPF programs turn away every task outside its pid namespace.
So it gets a new namespace, which it shares only with the program that is measured.
"""

import contextlib
import ctypes
import gzip
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import backends
import harness

_libc = ctypes.CDLL(None, use_errno=True)


def _create_children_in(namespace: str) -> None:
    with open(namespace) as file:
        if _libc.setns(file.fileno(), 0):
            raise OSError(ctypes.get_errno(), f"cannot enter {namespace}")


def _samples(request: bytes) -> int:
    """In a request of OTLP, where each has a timestamp of eight bytes."""
    resource_profiles, scope_profiles, profiles, samples, timestamps = 1, 2, 2, 2, 5
    found = [gzip.decompress(request)]
    for number in resource_profiles, scope_profiles, profiles, samples, timestamps:
        found = [each for message in found for each in backends.fields(message)[number]]
    return sum(len(each) // 8 if isinstance(each, bytes) else 1 for each in found)


@contextlib.contextmanager
def _receiver(requests: list[bytes]) -> Iterator[str]:
    """A back end on loopback that only keeps what it is sent. Yields its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: object, **__: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _configuration(hz: int, endpoint: str) -> str:
    pipeline = {"receivers": ["profiling"], "exporters": ["otlp_http"]}
    return json.dumps(
        {
            "receivers": {
                "profiling": {"samples_per_second": hz, "pid_namespace_translation": True}
            },
            "exporters": {"otlp_http": {"endpoint": endpoint}},
            "service": {
                "pipelines": {"profiles": pipeline},
                "telemetry": {"metrics": {"level": "none"}},
            },
        }
    )


class Otel:
    name = "otel"

    def __init__(self, binary: Path, holder: int) -> None:
        self._binary, self._holder = binary, holder

    @contextlib.contextmanager
    def in_namespace(self) -> Iterator[None]:
        """The processes that are started in this block can be sampled."""
        _create_children_in(f"/proc/{self._holder}/ns/pid_for_children")
        try:
            yield
        finally:
            _create_children_in("/proc/self/ns/pid")

    @contextlib.contextmanager
    def sampling(self, pid: int, hz: int, folder: Path) -> Iterator[harness.Process]:
        # It reads /proc, and finds its tracepoints in tracefs. Both mounts are its own.
        script = 'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"'
        command: list[harness.Word] = ["unshare", "--mount-proc", "sh", "-c", script, "-"]
        command += [self._binary, "--feature-gates=service.profilesSupport"]
        command += ["--config", folder / "otel.yaml"]
        requests: list[bytes] = []
        with _receiver(requests) as endpoint:
            (folder / "otel.yaml").write_text(_configuration(hz, endpoint))
            with self.in_namespace():
                process = harness.Process(command, env=backends.DIRECT)
            with process:
                try:
                    process.wait_for("Everything is ready")
                except AssertionError:
                    why = process.stderr.strip().rpartition("\n")[2]
                    sys.exit(f"otel did not start; docs/testing.md says how to use a guest\n{why}")
                yield process
        if not sum(map(_samples, requests)):
            print("otel sent no sample: its figures below may be too low", file=sys.stderr)

    def counts(self, folder: Path) -> None:
        """It sends nothing of its last seconds, and does not say which stacks are whole."""


@contextlib.contextmanager
def profiler(binary: Path) -> Iterator[Otel]:
    # A collector refuses a setting that it does not know. The profiler's standalone program would
    # ignore it, and sample the whole machine.
    usage = subprocess.run([binary, "--help"], capture_output=True).stdout
    if b"--feature-gates" not in usage:
        sys.exit(f"{binary} is not a collector: OTEL_PROFILER must name otelcol-ebpf-profiler")
    first = ["unshare", "--pid", "--kill-child", "sh", "-c", "echo ready; exec sleep infinity"]
    with harness.Process(first, ready="ready") as holder:
        yield Otel(binary, holder.pid)
