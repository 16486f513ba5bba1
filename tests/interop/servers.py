"""Runs a real Parca or Pyroscope, named by a variable, and reads back what it has stored."""

import base64
import contextlib
import ctypes
import fcntl
import gzip
import json
import os
import socket
import struct
import time
import urllib.parse
import urllib.request
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import backends
import harness
import pytest

Stacks = Counter[tuple[str, ...]]

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1
HOUR = 3600
# What both must hold of agents.memory_events(): a profile type, an event, a leaf and its value.
MEMORY_EVENTS = [
    ("memory:alloc_space:bytes:space:bytes", "alloc", "long[]", 40960),
    ("memory:alloc_objects:count:space:bytes", "alloc", "long[]", 2560),
    ("memory:alloc_space:bytes:space:bytes", "malloc", "parse", 18000),
    ("memory:alloc_objects:count:space:bytes", "malloc", "parse", 8),
    ("memory:inuse_space:bytes:space:bytes", "leak", "remember", 6000),
    ("memory:inuse_objects:count:space:bytes", "leak", "remember", 60),
    ("exception:exception:count:exception:count", "exception", "Refusal", 5),
]


@contextlib.contextmanager
def _own_network() -> Iterator[None]:
    """Leaves this thread and its children only a loopback of their own, with every port free."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outer:
        assert not libc.unshare(CLONE_NEWNET), os.strerror(ctypes.get_errno())
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            assert not libc.setns(outer.fileno(), CLONE_NEWNET)


def _answers(url: str) -> bool:
    try:
        backends.get(url)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def _serving(variable: str, options: Sequence[str], folder: Path, ready: str) -> Iterator[None]:
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name the server's program")
    harness.require_bpf()
    command = [Path(os.environ[variable]).resolve(), *options]
    with (
        _own_network(),
        (folder / "log").open("w") as log,
        harness.Process(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        server.wait_until(lambda: _answers(ready), f"it was ready; see {log.name}")
        yield


def _stacks(pprof: bytes) -> Stacks:
    found: Stacks = Counter()
    for sample in backends.decode_pprof(pprof):
        found[sample.frames] += sample.count
    return found


def _selector(labels: Mapping[str, str]) -> str:
    names = {key: json.dumps(key) if "." in key else key for key in labels}
    return "{" + ",".join(f"{names[key]}={json.dumps(labels[key])}" for key in labels) + "}"


class Parca:
    url = "http://127.0.0.1:7070"

    def _get(self, path: str, range_prefix: str, query: Mapping[str, str]) -> Any:
        times = {
            range_prefix + key: time.strftime("%FT%TZ", time.gmtime(time.time() + offset))
            for key, offset in (("start", -HOUR), ("end", HOUR))
        }
        arguments = urllib.parse.urlencode({**query, **times})
        return json.loads(backends.get(f"{self.url}/api/profiles/{path}?{arguments}"))

    def stacks(self, profile_type: str, **labels: str) -> Stacks:
        query = {"mode": "MODE_MERGE", "report_type": "REPORT_TYPE_PPROF"}
        delta = "" if ":inuse_" in profile_type else ":delta"
        query["merge.query"] = f"{profile_type}{delta}{_selector(labels)}"
        return _stacks(base64.b64decode(self._get("query", "merge.", query)["pprof"]))

    def values(self, label: str) -> set[str]:
        return set(self._get(f"labels/{label}/values", "", {}).get("labelValues", []))


@contextlib.contextmanager
def parca(folder: Path) -> Iterator[Parca]:
    bucket = {"type": "FILESYSTEM", "config": {"directory": "data"}}
    (folder / "parca.yaml").write_text(json.dumps({"object_storage": {"bucket": bucket}}))
    options = ["--http-address=127.0.0.1:7070", "--debuginfod-upstream-servers="]
    options += ["--profile-share-server=127.0.0.1:1", f"--debuginfo-cache-dir={folder}"]
    with _serving("PARCA", options, folder, f"{Parca.url}/metrics"):
        yield Parca()


class Pyroscope:
    """What one tenant sees."""

    url = "http://127.0.0.1:4040"

    def __init__(self, tenant: str) -> None:
        self.tenant = tenant

    def options(self, protocol: str) -> list[str]:
        return [f"--{protocol}={self.url}", f"--header=X-Scope-OrgID: {self.tenant}"]

    def _call(self, method: str, kind: str, body: bytes) -> bytes:
        headers = {"Content-Type": f"application/{kind}", "X-Scope-OrgID": self.tenant}
        url = f"{self.url}/querier.v1.QuerierService/{method}"
        return backends.get(urllib.request.Request(url, body, headers))

    def _range(self) -> tuple[int, int]:
        return int(time.time() - HOUR) * 1000, int(time.time() + 60) * 1000

    def stacks(self, profile_type: str, services: Iterable[str], **labels: str) -> Stacks:
        """Until it has compacted them, v2 finds profiles only by the exact name of a service."""
        found: Stacks = Counter()
        for service in services:
            selector = _selector({"service_name": service, **labels})
            request = backends.message(enumerate((profile_type, selector, *self._range()), 1))
            found += _stacks(gzip.compress(self._call("SelectMergeProfile", "proto", request)))
        return found

    def series(self, service: str) -> list[dict[str, str]]:
        start, end = self._range()
        query = {"start": start, "end": end, "matchers": [_selector({"service_name": service})]}
        found = json.loads(self._call("Series", "json", json.dumps(query).encode()))["labelsSet"]
        return [{label["name"]: label["value"] for label in each["labels"]} for each in found]


_ADDRESSES = """
    server.http-listen-address server.grpc-listen-address memberlist.bind-addr
    memberlist.advertise-addr ingester.lifecycler.addr segment-writer.lifecycler.addr
    distributor.ring.instance-addr compactor.ring.instance-addr query-frontend.instance-addr
    overrides-exporter.ring.instance-addr query-scheduler.ring.instance-addr
    store-gateway.sharding-ring.instance-addr
"""
_SETTINGS = """
    metastore.address=127.0.0.1:9095 query-backend.address=127.0.0.1:9095
    metastore.raft.bind-address=127.0.0.1:9099 metastore.raft.advertise-address=127.0.0.1:9099
    metastore.raft.server-id=127.0.0.1:9099
    usage-stats.enabled=false self-profiling.disable-push tracing.enabled=false
    symbolizer.enabled=false symbolizer.debuginfod-url=http://127.0.0.1:1
    ingester.min-ready-duration=0 metastore.min-ready-duration=0 segment-writer.min-ready-duration=0
    auth.multitenancy-enabled runtime-config.file=limits.yaml
"""


@contextlib.contextmanager
def pyroscope(folder: Path, storage: str, limits: Mapping[str, Any]) -> Iterator[None]:
    """`storage` is v1 or v2, and `limits` has those of each tenant."""
    (folder / "limits.yaml").write_text(json.dumps({"overrides": limits}))
    options = [f"-{name}=127.0.0.1" for name in _ADDRESSES.split()]
    options += [f"-{setting}" for setting in _SETTINGS.split()]
    options += [f"-architecture.storage={storage}"]
    options += [f"-write-path={'ingester' if storage == 'v1' else 'segment-writer'}"]
    with _serving("PYROSCOPE", options, folder, f"{Pyroscope.url}/ready"):
        yield
