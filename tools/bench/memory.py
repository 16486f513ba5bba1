"""A profiler's memory, with each of its BPF maps counted once."""

import re
from pathlib import Path

import harness

MIB = 2**20 / 1e6  # in megabytes
SLAB_BYTES = 4 << 20


def _resident(pid: int, *, of_maps: bool) -> float:
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    mappings = re.findall(r"^([0-9a-f]+-.*)\n(?:.*\n)*?Rss: +(\d+)", smaps, re.MULTILINE)
    return sum(int(size) for name, size in mappings if ("bpf-map" in name) == of_maps) * 1024 / 1e6


def resident_megabytes(pid: int) -> float:
    """Without the BPF maps that it has mapped, which count as the kernel's."""
    return _resident(pid, of_maps=False)


def map_megabytes(pid: int) -> float:
    """With the slabs of tables, which it maps and keeps no descriptors for."""
    mappings = Path(f"/proc/{pid}/maps").read_text()
    ranges = re.findall(r"^(\w+)-(\w+) rw-s .*bpf-map$", mappings, re.MULTILINE)
    slabs = sum(int(end, 16) - int(start, 16) == SLAB_BYTES for start, end in ranges)
    return harness.map_megabytes(pid) * MIB + slabs * SLAB_BYTES / 1e6


def unmapped_megabytes(pid: int) -> float:
    """The part of its BPF maps that its resident memory does not include."""
    return map_megabytes(pid) - _resident(pid, of_maps=True)


def peak_resident_megabytes(pid: int) -> float:
    """With the BPF maps that it has mapped. It is 0 once the process has ended."""
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0
