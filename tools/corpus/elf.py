"""An ELF file as binutils and its own tables describe it. Nothing here comes from unspool."""

from __future__ import annotations

import bisect
import functools
import mmap
import re
import struct
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

_SEGMENT = re.compile(r"^ +(LOAD|GNU_EH_FRAME) +(0x\w+) (0x\w+) \w+ (0x\w+) \w+ (...)", re.M)
_SECTION = re.compile(r"^ +\[ *\d+\] (\S+) +\w+ +(\w{16}) \w+ (\w+)", re.M)
_SYMBOL = re.compile(r"^ *\d+: (\w+) +\w+ (I?FUNC) +(\w+) +\w+ +\d+ ([^@\s]+)", re.M)
_IMPORT = re.compile(r"^(\w{16}) +\w+ \w+_(?:JUMP_SLOT|GLOB_DAT) +\S+ +([^@\s]+)", re.M)
_RELATIVE = re.compile(r"^(\w{16}) +\w+ \w+_RELATIVE +(\w+)", re.M)
_GO_MAGICS = (0xFFFFFFF0, 0xFFFFFFF1)  # of Go 1.18 and of 1.20 onwards

# An address in the same file, the name of an import, or None if only a run can tell.
Target = int | str | None


class Segment(NamedTuple):
    address: int
    offset: int
    size: int
    flags: str


class Elf:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._bytes = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self.machine, self.entry = struct.unpack_from("<H4xQ", self._bytes, 18)
        headers = self._readelf("--segments", "--sections")
        self._sections = {
            name: range(int(start, 16), int(start, 16) + int(size, 16))
            for name, start, size in _SECTION.findall(headers)
        }
        self._stubs = [span for name, span in self._sections.items() if name.startswith(".plt")]
        self._segments: list[Segment] = []
        self._frame_index = 0
        for kind, offset, address, size, flags in _SEGMENT.findall(headers):
            if kind == "LOAD":
                segment = Segment(int(address, 16), int(offset, 16), int(size, 16), flags)
                self._segments.append(segment)
            else:
                self._frame_index = int(address, 16)

    def _readelf(self, *options: str) -> str:
        command = ["readelf", "--wide", *options, str(self.path)]
        done = subprocess.run(command, capture_output=True, env={"LC_ALL": "C"}, check=True)
        return done.stdout.decode(errors="replace")

    def _segment(self, address: int) -> Segment:
        for segment in self._segments:
            if 0 <= address - segment.address < segment.size:
                return segment
        return Segment(address, 0, 0, "")

    def read(self, address: int, size: int) -> bytes:
        """Fewer bytes than `size` where the segment ends."""
        segment = self._segment(address)
        start = segment.offset + address - segment.address
        return self._bytes[start : min(start + size, segment.offset + segment.size)]

    def is_code(self, address: int) -> bool:
        return "E" in self._segment(address).flags

    def is_linkage_stub(self, address: int) -> bool:
        return any(address in span for span in self._stubs)

    @functools.cached_property
    def _symbols(self) -> list[tuple[str, str, str, str]]:
        return _SYMBOL.findall(self._readelf("--syms"))

    @functools.cached_property
    def exports(self) -> dict[str, set[int | None]]:
        """The addresses of each name's versions. None is code that is chosen at run time."""
        found: dict[str, set[int | None]] = defaultdict(set)
        for address, kind, binding, name in self._symbols:
            if binding != "LOCAL":
                found[name].add(int(address, 16) if kind == "FUNC" else None)
        return dict(found)

    @functools.cached_property
    def slots(self) -> dict[int, int | str]:
        """What the dynamic linker stores in the global offset table: an address, or an import's."""
        relocations = self._readelf("--relocs")
        table = self._sections.get(".got", range(0))
        own = ((int(slot, 16), value) for slot, value in _RELATIVE.findall(relocations))
        return {
            **{slot: int(value, 16) for slot, value in own if slot in table},
            **{int(slot, 16): name for slot, name in _IMPORT.findall(relocations)},
        }

    def _frame_index_starts(self) -> list[int]:
        """.eh_frame_hdr lists where each function with unwind rules starts."""
        if self.read(self._frame_index, 4) != b"\x01\x1b\x03\x3b":
            return []
        (count,) = struct.unpack("<I", self.read(self._frame_index + 8, 4))
        rows = struct.iter_unpack("<ii", self.read(self._frame_index + 12, 8 * count))
        return [self._frame_index + start for start, _ in rows]

    def _go_starts(self) -> list[int]:
        table = next((s for name, s in self._sections.items() if name.endswith(".gopclntab")), None)
        if not table:
            return []
        magic, count, text, functions = struct.unpack("<I4xQ8xQ32xQ", self.read(table.start, 72))
        if magic not in _GO_MAGICS:
            return []
        rows = struct.iter_unpack("<II", self.read(table.start + functions, 8 * count))
        return [(text or self._sections[".text"].start) + start for start, _ in rows]

    @functools.cached_property
    def _boundaries(self) -> list[int]:
        starts = {0, 1 << 64, *self._frame_index_starts(), *self._go_starts()}
        starts.update(int(symbol[0], 16) for symbol in self._symbols)
        starts.update(edge for span in self._sections.values() for edge in (span.start, span.stop))
        return sorted(starts)

    def function_at(self, address: int) -> range:
        """From the last known start to the next: several functions, where a start is unknown."""
        after = bisect.bisect_right(self._boundaries, address)
        return range(self._boundaries[after - 1], self._boundaries[after])


@functools.cache
def open_elf(path: str) -> Elf | None:
    """None for code that has no file, such as the vDSO, or whose file is gone."""
    return Elf(Path(path)) if path.startswith("/") and Path(path).is_file() else None
