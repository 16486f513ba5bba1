"""The output of `unspool inspect` as data."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import harness

_ROW = re.compile(r" *([0-9a-f]+) +([0-9a-f]+)  (\S+) +(yes|no) +(.*)")
_LINE = re.compile(r" *([0-9a-f]+) {11}(.*):(\d+)")


@dataclass
class Row:
    start: int
    size: int
    source: str
    layout: bool
    name: str
    lines: list[tuple[int, str, int]] = field(default_factory=list)  # offset, file, line


def parse(text: str) -> list[Row]:
    rows: list[Row] = []
    for each in text.splitlines()[1:]:
        if line := _LINE.fullmatch(each):
            rows[-1].lines.append((int(line[1], 16) - rows[-1].start, line[2], int(line[3])))
        else:
            row = _ROW.fullmatch(each)
            assert row, each
            rows.append(Row(int(row[1], 16), int(row[2], 16), row[3], row[4] == "yes", row[5]))
    return rows


def inspect(*args: harness.Word) -> list[Row]:
    return parse(harness.unspool("inspect", *args).stdout)
