"""What the tests of `unspool trace` share."""

import json
import subprocess
from typing import Any

import harness

ROOT_FRAMES = [..., "_start", ..., "main"]  # after the name of a map, if there are several


def calls() -> str:
    return str(harness.workload("script/calls"))


def expand(script: str) -> str:
    """Scripts name the workload as CALLS."""
    return script.replace("CALLS", calls())


def trace(
    script: str, *options: harness.Word, mode: str | None = None, **run: Any
) -> subprocess.CompletedProcess[str]:
    """Run a script, on the workload if there is a `mode` for it."""
    command = ["-c", f"{calls()} {mode}"] if mode else []
    return harness.unspool("trace", "-q", *command, "-e", expand(script), *options, **run)


def maps_in(output: str) -> dict[str, Any]:
    """The last content of each map in JSON output."""
    found = {}
    for record in map(json.loads, output.splitlines()):
        if record["type"] in ("map", "hist", "stats"):
            found.update(record["data"])
    return found


def maps(script: str, *options: harness.Word, mode: str | None = None) -> dict[str, Any]:
    return maps_in(trace(script, "-f", "json", *options, mode=mode).stdout)


def stacks(script: str, *options: harness.Word, mode: str | None = None) -> harness.Profile:
    return harness.Profile.parse(trace(script, "-f", "folded", *options, mode=mode).stdout)


def count(profile: harness.Profile, *frames: Any) -> int:
    """The weight of the whole stacks that have exactly these frames below main."""
    return profile.where(
        lambda stack: not stack.marked and harness.matches(stack.frames, [*ROOT_FRAMES, *frames])
    ).samples
