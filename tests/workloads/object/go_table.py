"""Writes a .gopclntab with three functions at 0x1000, as a seed for the fuzzer."""

import struct
import sys

NAMES = b"runtime.systemstack\0runtime.morestack\0main.f\0".ljust(48, b"\0")
VALUES = bytes([0, 2, 4, 32, 20, 31, 8, 0])  # 0 for 4 bytes, 16 for 20, and 0 for 8
FUNCTIONS = ((0, 2), (20, 2), (38, 0))  # the offset of the name, and the flags

names, values = 72, 72 + len(NAMES)
offsets = (names, values, values, values, values + len(VALUES))
table = struct.pack("<IHBB8Q", 0xFFFFFFF1, 0, 1, 8, len(FUNCTIONS), 0, 0x1000, *offsets)
table += NAMES + VALUES
for index in range(len(FUNCTIONS) + 1):
    table += struct.pack("<II", 32 * index, 32 + 44 * index)
for index, (name, flags) in enumerate(FUNCTIONS):
    table += struct.pack("<10I4B", 32 * index, name, 0, 0, 1, 1, 1, 0, 0, 0, 0, flags, 0, 0)
sys.stdout.buffer.write(table)
