"""Runs the OpenTelemetry Collector's receiver, which `make interop` builds from receiver/."""

import contextlib
import json
import socket
from collections.abc import Iterator
from typing import Any

import harness


def _listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(port: int) -> Iterator[harness.Process]:
    with harness.Process([harness.BUILD / "interop/receiver", port]) as receiver:
        receiver.wait_until(lambda: _listens(port), "the receiver listened")
        yield receiver


def samples(receiver: harness.Process) -> list[dict[str, Any]]:
    """What it has accepted so far, with stacks from the root."""
    accepted = [json.loads(line) for line in receiver.stdout.split("\n")[:-1]]
    return [sample | {"stack": (sample["stack"] or [])[::-1]} for sample in accepted]


def total(accepted: list[dict[str, Any]]) -> int:
    return sum(sum(sample["values"]) for sample in accepted)
