#!/usr/bin/python3
"""Check that C files include only from the layers below their own (docs/architecture.md)."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each layer may include from directly; it also gets whatever those may.
BELOW: dict[str, list[str]] = {
    "include": [],
    "bpf/unwind": ["include"],
    "bpf/arch": ["include"],
    "bpf": ["bpf/unwind", "bpf/arch"],
    "user/base": ["include"],
    "user/arch": ["user/base"],
    "user/os": ["user/arch"],
    "user/object": ["user/os"],
    "user/target": ["user/object"],
    "user/unwind": ["user/target", "bpf/unwind"],
    "user/runtime": ["user/target"],
    "user/kernel": ["user/target"],
    "user/profile": ["user/arch"],
    "user/export": ["user/profile"],
    "user/engine": ["user/unwind", "user/runtime", "user/kernel", "user/export"],
    "user/script": ["user/engine"],
    "user/tui": ["user/engine"],
    "user/agent": ["user/engine"],
    "user/cmd": ["user/script", "user/tui", "user/agent"],
}
# The one seam: a step's environment is the kernel's when the step is compiled for BPF.
EXCEPTIONS = {("bpf/unwind/env.h", "bpf")}
# A runtime includes from no other's folder but these. `jit` reads formats that any may write.
SHARED_RUNTIMES = ("common", "jit")
SEARCH_PATH = ["user", "include", "bpf", "."]
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def layer_of(path: str) -> str:
    return max((name for name in BELOW if path.startswith(f"{name}/")), key=len, default="")


def runtime_of(path: str) -> str:
    folder = re.match(r"user/runtime/(\w+)/", path)
    return folder[1] if folder else ""


def reach(layer: str) -> set[str]:
    return {layer}.union(*map(reach, BELOW[layer]))


def resolve(source: str, name: str) -> str:
    """The file of this project that an #include names, or "" for any other."""
    folders = [os.path.dirname(source), *SEARCH_PATH]
    candidates = (os.path.normpath(os.path.join(folder, name)) for folder in folders)
    return next(filter(os.path.isfile, candidates), "")


def violations(source: str) -> Iterator[str]:
    layer = layer_of(source)
    if not layer:
        if source.startswith("user/"):
            yield f"{source}: its folder has no layer in {sys.argv[0]}"
        return
    for number, line in enumerate(Path(source).read_text().splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        header = resolve(source, include[2])
        other = layer_of(header)
        if other and other not in reach(layer) and (source, other) not in EXCEPTIONS:
            yield f"{source}:{number}: {layer} must not include from {other}"
        if runtime_of(source) and runtime_of(header) not in (
            "",
            runtime_of(source),
            *SHARED_RUNTIMES,
        ):
            yield f"{source}:{number}: what two runtimes share belongs in user/runtime/common"
        if layer in ("user/runtime", "bpf/unwind") and include[2].startswith("bpf/bpf"):
            yield f"{source}:{number}: {layer} must not use BPF maps or helpers"


if __name__ == "__main__":
    sys.exit("\n".join(each for name in sys.argv[1:] for each in violations(name)) or 0)
