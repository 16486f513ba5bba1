"""Compares our decoder (LIBRARY) with the interpreter's, for each instruction of some modules."""

import argparse
import ctypes
import sys
import tarfile
import types


class Cursor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
        ("at", ctypes.c_size_t),
        ("failed", ctypes.c_bool),
    ]


ours = ctypes.CDLL(sys.argv[1]).cpython_line_at
theirs = ctypes.pythonapi.PyCode_Addr2Line
minor = sys.version_info.minor


def compare(code):
    table = code.co_lnotab if minor == 9 else code.co_linetable
    for offset in range(0, len(code.co_code), 2):
        instruction = offset // 2 if minor == 10 else offset
        line = ours(minor, Cursor(table, len(table)), code.co_firstlineno, instruction)
        assert line == max(theirs(ctypes.py_object(code), offset), 0), (code, offset, line)
    nested = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return len(code.co_code) // 2 + sum(map(compare, nested))


print(sum(compare(each.__loader__.get_code(each.__name__)) for each in (argparse, tarfile)))
