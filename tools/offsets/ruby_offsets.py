#!/usr/bin/env python3
"""Writes user/runtime/ruby/releases.c from the headers of Ruby releases.

    tools/offsets/ruby_offsets.py /usr/include/ruby-3.1.0:/usr/include/TRIPLET/ruby-3.1.0 ...

Give the folders of one build's headers, joined by colons, at least for each minor release; two of
the same release must agree. Those are its RbConfig's rubyhdrdir and rubyarchhdrdir. Up to 3.2, Ruby
installs its internal headers there as one file. For later ones, name first a folder that has
vm_core.h and id.h, such as that release's unpacked source.

Some offsets depend on the size of a mutex, so each release has a row for each size. Give it for
both architectures, with "arm64=" or "x86_64=" before the headers that are not this machine's.
"""

import re
import textwrap
from pathlib import Path

import releases

Version = tuple[int, ...]

# The structures in include/ruby.h, the types that they stand for, and their members in both.
MIRRORS = {
    ("ruby_context", "rb_execution_context_t"): "stack=vm_stack stack_words=vm_stack_size "
    "frame=cfp tag=tag",
    ("ruby_thread", "rb_thread_t"): "next=lt_node.next ractor=ractor",
    ("ruby_control_frame", "rb_control_frame_t"): "pc=pc iseq=iseq environment=ep",
    ("ruby_iseq", "rb_iseq_t"): "body=body",
    ("ruby_body", "struct rb_iseq_constant_body"): "type=type size=iseq_size code=iseq_encoded "
    "path=location.pathobj base_label=location.base_label label=location.label",
    ("ruby_entry", "rb_callable_method_entry_t"): "definition=def owner=owner",
    ("ruby_entry", "struct vm_svar"): "holder=cref_or_me",
    ("ruby_definition", "rb_method_definition_t"): "function=body.cfunc.func id=original_id "
    "serial=method_serial",
    ("ruby_string", "struct RString"): "text=as.heap.ptr",
}
CONSTANTS = {
    "RUBY_CONTEXT_THREAD": "offsetof(rb_execution_context_t, thread_ptr)",
    "RUBY_FRAME_TYPE": "VM_FRAME_MAGIC_MASK",
    "RUBY_FRAME_METHOD": "VM_FRAME_MAGIC_METHOD",
    "RUBY_FRAME_C_FUNCTION": "VM_FRAME_MAGIC_CFUNC",
    "RUBY_FRAME_DUMMY": "VM_FRAME_MAGIC_DUMMY",
    "RUBY_FRAME_FINISH": "VM_FRAME_FLAG_FINISH",
    "RUBY_FRAME_IN_C": "VM_FRAME_FLAG_CFRAME",
    "RUBY_ENVIRONMENT_LOCAL": "VM_ENV_FLAG_LOCAL",
    "RUBY_INTERNAL_TYPE": "(RUBY_T_MASK | IMEMO_MASK << RUBY_FL_USHIFT)",
    "RUBY_INTERNAL_SVAR": "(RUBY_T_IMEMO | imemo_svar << RUBY_FL_USHIFT)",
    "RUBY_INTERNAL_ENTRY": "(RUBY_T_IMEMO | imemo_ment << RUBY_FL_USHIFT)",
    "RUBY_INTERNAL_ISEQ": "(RUBY_T_IMEMO | imemo_iseq << RUBY_FL_USHIFT)",
}
INTERNAL_HEADERS = ["vm_core.h", "iseq.h", "internal/class.h", "internal/imemo.h", "ractor_core.h"]


def thread_members(version: Version) -> dict[str, str]:
    """The members of struct ruby_release that lead to threads and their lock."""
    old = version < (3, 2)
    found = {
        "thread_queued": "rb_thread_t, "
        + ("native_thread_data.node.gvl" if old else "sched.node.readyq"),
        "native_id": "rb_thread_t, tid" if old else "struct rb_native_thread, tid",
        "ractor_holder": "rb_ractor_t, threads." + ("gvl.owner" if old else "sched.running"),
        "ractor_threads": "rb_ractor_t, threads.set",
        "vm_main_ractor": "rb_vm_t, ractor.main_ractor",
    }
    if not old:
        found["thread_native"] = "rb_thread_t, nt"
    if version < (3, 3):
        found["thread_unblock"] = "rb_thread_t, unblock.func"
    return {name: f"offsetof({member})" for name, member in found.items()}


def members(version: Version) -> dict[str, str]:
    """The members of struct ruby_release, as C expressions."""

    def in_class(member: str) -> str:
        start = "0" if version < (3, 2) else "sizeof(struct RClass)"
        return f"{start} + offsetof(rb_classext_t, {member})"

    def in_body(member: str) -> str:
        return f"offsetof(struct rb_iseq_constant_body, {member})"

    found = {
        "major": str(version[0]),
        "minor": str(version[1]),
        "mutex_size": "sizeof(pthread_mutex_t)",
        "frame_size": "sizeof(rb_control_frame_t)",
        "tag_previous": "offsetof(struct rb_vm_tag, prev)",
        # __builtin_setjmp stores the frame pointer, and then the pc.
        "tag_resume": "offsetof(struct rb_vm_tag, buf) + sizeof(void *)",
        "body_lines": in_body("insns_info.body"),
        "body_line_count": in_body("insns_info.size"),
        "body_line_index": in_body("insns_info.succ_index_table"),
        "body_local": in_body("local_iseq"),
        "line_size": "sizeof(struct iseq_insn_info_entry)",
        "string_embedded": "offsetof(struct RString, as.embed.ary)",
        "array_length_mask": "RARRAY_EMBED_LEN_MASK",
        "last_operator": "tLAST_OP_ID",
        "singleton_flag": "RUBY_FL_SINGLETON",
        "class_methods": "offsetof(struct RClass, m_tbl)"
        if (3, 2) <= version < (4, 0)
        else in_class("m_tbl"),
        **thread_members(version),
    }
    if version < (3, 2):
        return found | {
            "class_extension": "offsetof(struct RClass, ptr)",
            "class_variables": in_class("iv_tbl"),
            "table_entries": "offsetof(st_table, entries)",
            "table_bound": "offsetof(st_table, entries_bound)",
        }
    if version < (3, 3):
        return found | {
            "class_variables": in_class("iv_ptr"),
            "vm_shapes": "offsetof(rb_vm_t, shape_list)",
            "shape_size": "sizeof(rb_shape_t)",
            "shape_name": "offsetof(rb_shape_t, edge_name)",
            "shape_count": "offsetof(rb_shape_t, next_iv_index)",
            "shape_parent": "offsetof(rb_shape_t, parent_id)",
        }
    return found | {
        "class_path": in_class("classpath"),
        "class_attached": in_class("as.singleton_class.attached_object"),
    }


def assertions() -> list[str]:
    equal = list(CONSTANTS.items()) + [
        (f"offsetof(struct {ours}, {member})", f"offsetof({theirs}, {original})")
        for (ours, theirs), pairs in MIRRORS.items()
        for member, original in (pair.split("=") for pair in pairs.split())
    ]
    return [f'_Static_assert({ours} == {theirs}, "{ours}");' for ours, theirs in equal]


def version_of(folders: list[Path]) -> Version:
    for path in (folder / "ruby/version.h" for folder in folders):
        if path.exists():
            found = re.findall(r"#define RUBY_API_VERSION_M(?:AJ|IN)OR +(\d+)", path.read_text())
            return tuple(map(int, found))
    raise ValueError(f"there is no ruby/version.h in {':'.join(map(str, folders))}")


def rows_of(build: str, probe: releases.Probe) -> list[releases.Row]:
    """The element of ruby_releases[], from a program that is compiled against the headers."""
    folders = [Path(folder) for folder in build.split(":")]
    version = version_of(folders)
    in_one_file = [path.name for folder in folders for path in folder.glob("rb_mjit_min_header*.h")]
    headers = in_one_file[:1] or INTERNAL_HEADERS
    wanted = members(version)
    program = [f'#include "{name}"' for name in [*headers, releases.ROOT / "include/ruby.h"]]
    program += [*assertions(), "int main(void) {"]
    program += [f'printf(".{name}=%zu, ", (size_t)({value}));' for name, value in wanted.items()]
    flags = [f"-I{path}" for path in folders]
    flags += ["-idirafter", str(releases.ROOT / "include")]  # last, since both have a ruby.h
    flags += ["-O", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    text = probe("\n".join([*program, "}"]), flags)
    body = "".join(f"\t\t{line.replace('=', ' = ')}\n" for line in textwrap.wrap(text, 70))
    (mutex_size,) = re.findall(r"mutex_size=(\d+)", text)
    return [((*version, int(mutex_size)), f"\t{{\n{body}\t}},\n")]


if __name__ == "__main__":
    releases.main("ruby", "heap.h", __doc__, rows_of)
