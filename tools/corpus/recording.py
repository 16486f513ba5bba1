"""The stacks of a recording, read through `unspool report`."""

from __future__ import annotations

import functools
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_UNNAMED = re.compile(r"\[.*\]|.*\+0x[0-9a-f]+")


class Frame(NamedTuple):
    name: str
    language: str = "native"
    module: str = ""
    # In an ELF file's own terms. A caller's is its return address less one.
    address: int = 0
    file: str = ""
    line: int = 0
    inlined: bool = False
    hidden: bool = False

    @property
    def is_named(self) -> bool:
        return not _UNNAMED.fullmatch(self.name)

    def __str__(self) -> str:
        if self.language == "native" and not self.inlined:
            return f"{self.name}  [{Path(self.module).name} {self.address:#x}]"
        place = f"  ({self.file}:{self.line})" if self.file else ""
        return self.name + place + ("  inlined" if self.inlined else "")


@dataclass(frozen=True)
class Stack:
    frames: tuple[Frame, ...]  # of user space, from the root, without the truncation marker
    samples: int = 1
    kernel: tuple[str, ...] = ()
    mark: str = ""  # why the walk stopped early, or "stale"
    process: str = ""
    thread: str = ""
    is_main_thread: bool = True


@dataclass(frozen=True)
class Recording:
    stacks: list[Stack]
    lost: int


@functools.cache
def _frame(text: str) -> Frame:
    fields = json.loads('{"name":' + text.rstrip("]},") + "}")
    fields["address"] = int(fields.get("address", "0"), 16)
    fields.setdefault("language", "")
    return Frame(**{key: value for key, value in fields.items() if key in Frame._fields})


def _stack(line: str) -> Stack:
    # Frames repeat so often that parsing each text once is ten times as fast as json.load().
    head, _, body = line.partition(',"frames":[')
    fields = json.loads(head + "}")
    frames = [_frame(text) for text in body.split('{"name":')[1:]]
    mark = "stale" if any(frame.name == "[stale]" for frame in frames) else ""
    if not fields["complete"]:
        mark = frames.pop(0).name.removeprefix("[truncated: ").removesuffix("]")
    return Stack(
        frames=tuple(frame for frame in frames if frame.language != "kernel"),
        samples=fields["samples"],
        kernel=tuple(frame.name for frame in frames if frame.language == "kernel"),
        mark=mark,
        process=fields["process"],
        thread=fields["thread"],
        is_main_thread=fields["pid"] == fields["tid"],
    )


def read(unspool: Path, path: Path) -> Recording:
    command = [str(unspool), "report", str(path), "--hidden", "--format", "json"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.decode().split("\n")
    stats = json.loads(lines[0].rstrip(",") + "}")["stats"]
    stacks = [_stack(line) for line in lines if line.startswith('{"process":')]
    if sum(stack.samples for stack in stacks) != stats["samples"]:
        raise ValueError(f"the stacks of {path} do not add up to its samples")
    _frame.cache_clear()
    return Recording(stacks, stats["lost"])
