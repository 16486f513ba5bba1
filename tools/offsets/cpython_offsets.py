#!/usr/bin/env python3
"""Writes user/runtime/cpython/releases.c from the headers of CPython releases.

    tools/offsets/cpython_offsets.py /usr/include/python3.11 PREFIX/include/python3.12 ...

Give one folder with Python.h at least for each minor release. Two of the same release must agree.
Write "arm64=" or "x86_64=" before the headers of another architecture than this machine's.
"""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import releases

OLDEST = 9
FIRST_WITH_TABLE = 13  # _Py_DebugOffsets, and the free-threaded build

# Before co_qualname, a function's class is found by a search of its module.
FOR_QUALIFYING = {
    "frame_globals": "PyFrameObject.f_globals",
    "code_flags": "PyCodeObject.co_flags",
    "code_constants": "PyCodeObject.co_consts",
    "function_name": "PyFunctionObject.func_qualname",
    "type_dict": "PyTypeObject.tp_dict",
    "dict_version": "PyDictObject.ma_version_tag",
}

FRAME_OBJECTS = {
    "frame_object": "_PyInterpreterFrame.frame_obj",
    "object_frame": "PyFrameObject.f_frame",
    "object_data": "PyFrameObject._f_frame_data",
}


class Release(NamedTuple):
    minor: int
    free_threaded: bool

    def pick(self, choices: dict[int, str]) -> str:
        """The choice for the latest minor release that is not after this one."""
        return choices[max(since for since in choices if since <= self.minor)]


class Member(NamedTuple):
    """One member of struct cpython_offsets."""

    expression: str  # in C; "TYPE.MEMBER" stands for its offset
    in_table: str = ""  # where _Py_DebugOffsets has it


def members(release: Release) -> dict[str, Member]:
    by_minor = release.pick
    frame = by_minor({9: "PyFrameObject.", 11: "_PyInterpreterFrame."})
    code = by_minor({9: "f_code", 13: "f_executable"})
    instruction = by_minor({9: "f_lasti", 11: "prev_instr", 13: "instr_ptr"})
    found = {
        "runtime_interpreters": Member(
            "_PyRuntimeState.interpreters.head", "runtime_state.interpreters_head"
        ),
        "interpreter_next": Member("PyInterpreterState.next", "interpreter_state.next"),
        "interpreter_threads": Member(
            "PyInterpreterState." + by_minor({9: "tstate_head", 11: "threads.head"}),
            "interpreter_state.threads_head",
        ),
        "interpreter_modules": Member(
            "PyInterpreterState." + by_minor({9: "modules", 12: "imports.modules"}),
            "interpreter_state.imports_modules",
        ),
        "thread_next": Member("PyThreadState.next", "thread_state.next"),
        "thread_interpreter": Member("PyThreadState.interp", "thread_state.interp"),
        "thread_id": Member("PyThreadState.thread_id", "thread_state.thread_id"),
        "thread_top": Member(
            "PyThreadState." + by_minor({9: "frame", 11: "cframe", 13: "current_frame"}),
            "thread_state.current_frame",
        ),
        "frame_previous": Member(
            frame + by_minor({9: "f_back", 11: "previous"}), "interpreter_frame.previous"
        ),
        "frame_code": Member(frame + code, "interpreter_frame.executable"),
        "frame_instruction": Member(frame + instruction, "interpreter_frame.instr_ptr"),
        "code_name": Member(
            "PyCodeObject." + by_minor({9: "co_name", 11: "co_qualname"}), "code_object.qualname"
        ),
        "code_file": Member("PyCodeObject.co_filename", "code_object.filename"),
        "code_lines": Member(
            "PyCodeObject." + by_minor({9: "co_lnotab", 10: "co_linetable"}),
            "code_object.linetable",
        ),
        "code_first_line": Member("PyCodeObject.co_firstlineno", "code_object.firstlineno"),
        "object_type": Member("PyObject.ob_type", "pyobject.ob_type"),
        "type_name": Member("PyTypeObject.tp_name", "type_object.tp_name"),
        "item_count": Member("PyVarObject.ob_size", "bytes_object.ob_size"),
        "bytes_data": Member("PyBytesObject.ob_sval", "bytes_object.ob_sval"),
        "string_length": Member("PyASCIIObject.length", "unicode_object.length"),
        "string_state": Member("PyASCIIObject.state", "unicode_object.state"),
        "string_ascii_data": Member("sizeof(PyASCIIObject)", "unicode_object.asciiobject_size"),
        "string_wide_data": Member("sizeof(PyCompactUnicodeObject)"),
        "string_kind_bit": Member("kind_bit()"),
        "gil_holder": Member("GIL.last_holder"),
        "gil_locked": Member("GIL.locked"),
        # The size of a mutex depends on the C library, so it is added for each file.
        "gil_size": Member("sizeof(GIL) - 2 * sizeof(pthread_mutex_t)"),
    }
    if release.minor < 12:
        found["runtime_gil"] = Member("_PyRuntimeState.ceval.gil")
    else:
        found["interpreter_gil"] = Member(
            "PyInterpreterState.ceval.gil", "interpreter_state.ceval_gil"
        )
    if release.free_threaded:
        found["gil_is_optional"] = Member("offsetof(GIL, enabled) == 0")
    if release.minor < 11:
        found |= {name: Member(expression) for name, expression in FOR_QUALIFYING.items()}
    else:
        found["code_bytecode"] = Member(
            "PyCodeObject.co_code_adaptive", "code_object.co_code_adaptive"
        )
        found["frame_entry"] = Member(
            frame + by_minor({11: "is_entry", 12: "owner"}), "interpreter_frame.owner"
        )
        found["entry_owner"] = Member(
            by_minor({11: "1", 12: "FRAME_OWNED_BY_CSTACK", 14: "FRAME_OWNED_BY_INTERPRETER"})
        )
    # Later releases count versions for each interpreter, and begin again with the next one.
    if release.minor == 11:
        found["frame_function"] = Member(frame + "f_func")
        found["function_code"] = Member("PyFunctionObject.func_code")
        found["function_version"] = Member("PyFunctionObject.func_version")
    if release.minor in (11, 12):
        found["cframe_top"] = Member("_PyCFrame.current_frame")
        found["cframe_previous"] = Member("_PyCFrame.previous")
    if release.minor >= 14 and release.free_threaded:
        found["frame_copy"] = Member(frame + "tlbc_index", "interpreter_frame.tlbc_index")
        found["code_copies"] = Member("PyCodeObject.co_tlbc", "code_object.co_tlbc")
    return found


def object_members(release: Release) -> dict[str, str]:
    """The members of struct cpython_object_offsets."""
    found = {
        "type_flags": "PyTypeObject.tp_flags",
        "type_base": "PyTypeObject.tp_base",
        "type_size": "PyTypeObject.tp_basicsize",
        "type_item_size": "PyTypeObject.tp_itemsize",
        "type_dict_offset": "PyTypeObject.tp_dictoffset",
        "type_shared_keys": "PyHeapTypeObject.ht_cached_keys",
        "dict_count": "PyDictObject.ma_used",
        "dict_keys": "PyDictObject.ma_keys",
        "dict_values": "PyDictObject.ma_values",
        "set_mask": "PySetObject.mask",
        "set_table": "PySetObject.table",
        "list_items": "PyListObject.ob_item",
        "tuple_items": "PyTupleObject.ob_item",
        "function_code": "PyFunctionObject.func_code",
        "function_closure": "PyFunctionObject.func_closure",
    }
    if release.minor < 11:
        return found
    frame = "_PyInterpreterFrame."
    return found | {
        "managed_dict": release.pick({11: "3 * sizeof(void *)", 13: "-MANAGED_DICT_OFFSET"}),
        "values_items": "PyDictValues.values",
        "generator_state": "PyGenObject.gi_frame_state",
        "generator_frame": "PyGenObject.gi_iframe",
        "frame_locals": frame + "localsplus",
        "frame_top": frame + release.pick({11: "stacktop", 14: "stackpointer"}),
        "thread_dict": "PyThreadState.dict",
        "table_thread_size": release.pick({11: "0", 13: "_Py_DebugOffsets.thread_state.size"}),
        "state_created": "(uint8_t)FRAME_CREATED",
        "state_suspended": "(uint8_t)FRAME_SUSPENDED",
        "state_delegating": "(uint8_t)FRAME_SUSPENDED" + release.pick({11: "", 13: "_YIELD_FROM"}),
    }


def raise_members(release: Release) -> dict[str, str]:
    """The members of struct cpython_raise_offsets."""
    found = {
        "thread_raised": "PyThreadState."
        + release.pick({9: "curexc_value", 12: "current_exception"}),
        "exception_arguments": "PyBaseExceptionObject.args",
        "raise_opcode": "RAISE_VARARGS",
    }
    if release.minor < 12:
        found["thread_class"] = "PyThreadState.curexc_type"
        found["thread_traceback"] = "PyThreadState.curexc_traceback"
    else:
        found["exception_traceback"] = "PyBaseExceptionObject.traceback"
    if release.minor < 11:
        found["code_bytes"] = "PyCodeObject.co_code"
        found["instruction_size"] = release.pick({9: "1", 10: "sizeof(_Py_CODEUNIT)"})
    return found


PROBE = """
#include <Python.h>
#include <frameobject.h>
#include <opcode.h>
#include <stddef.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif

typedef struct _gil_runtime_state GIL;

static int kind_bit(void)
{
    PyASCIIObject string = { .state = { .kind = 7, .compact = 1, .ascii = 1 } };
    unsigned bits;

    memcpy(&bits, &string.state, sizeof(bits));
    assert(bits >> __builtin_ctz(bits) == 31);
    return __builtin_ctz(bits);
}

int main(void)
{
%s
}
"""


def evaluate(
    probe: releases.Probe, headers: Path, release: Release, expressions: list[str]
) -> list[int]:
    """The values of C expressions, from a program that is compiled against the headers."""
    lines = [re.sub(r"^(\w+)\.(.*)", r"offsetof(\1, \2)", expression) for expression in expressions]
    source = PROBE % "\n".join(f'printf("%zu\\n", (size_t)({line}));' for line in lines)
    flags = [
        "-DPy_BUILD_CORE",
        f"-I{headers}",
        f"-I{headers}/internal",
        f"-I{headers}/internal/mimalloc",
        f"-idirafter{headers.parent}",  # Debian has each architecture's pyconfig.h there.
    ]
    flags += ["-DPy_GIL_DISABLED=1"] * release.free_threaded
    return [int(line) for line in probe(source, flags).split()]


def initializer(name: str, values: dict[str, int]) -> str:
    text = " ".join(f".{key}={value}," for key, value in values.items())
    lines = textwrap.wrap(text, 62)
    return (
        f"\t\t.{name} = {{\n"
        + "".join(f"\t\t\t{line.replace('=', ' = ')}\n" for line in lines)
        + "\t\t},\n"
    )


def row(probe: releases.Probe, headers: Path, release: Release) -> str:
    """The element of cpython_releases[]. What the binary's own table says is not repeated in it."""
    wanted = members(release)
    listed = {
        name
        for name, member in wanted.items()
        if member.in_table and release.minor >= FIRST_WITH_TABLE
    }
    expressions = [
        f"_Py_DebugOffsets.{member.in_table}" if name in listed else member.expression
        for name, member in wanted.items()
    ]
    values = dict(zip(wanted, evaluate(probe, headers, release, expressions), strict=True))
    text = f"\t{{\n\t\t.minor = {release.minor},\n"
    text += "\t\t.free_threaded = true,\n" * release.free_threaded
    text += initializer(
        "fixed", {name: value for name, value in values.items() if name not in listed}
    )
    if listed:
        text += initializer(
            "in_table", {name: value for name, value in values.items() if name in listed}
        )
    groups = {
        "objects": FRAME_OBJECTS,
        "heap": object_members(release),
        "raises": raise_members(release),
    }
    for name, group in groups.items():
        if release.minor >= 11 or group is not FRAME_OBJECTS:
            offsets = evaluate(probe, headers, release, list(group.values()))
            text += initializer(name, dict(zip(group, offsets, strict=True)))
    return text + "\t},\n"


def releases_of(headers: Path) -> list[Release]:
    """Headers of an ordinary build describe the free-threaded one too."""
    match = re.search(r"#define PY_MINOR_VERSION\s+(\d+)", (headers / "patchlevel.h").read_text())
    if not match or int(match[1]) < OLDEST:
        raise ValueError(f"{headers} is not of CPython 3.{OLDEST} or later")
    minor = int(match[1])
    if re.search(r"^#define Py_GIL_DISABLED", (headers / "pyconfig.h").read_text(), re.MULTILINE):
        return [Release(minor, True)]
    return [Release(minor, False)] + [Release(minor, True)] * (minor >= FIRST_WITH_TABLE)


def rows_of(folder: str, probe: releases.Probe) -> list[releases.Row]:
    return [(release, row(probe, Path(folder), release)) for release in releases_of(Path(folder))]


if __name__ == "__main__":
    releases.main("cpython", "layout.h", __doc__, rows_of)
