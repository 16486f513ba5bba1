/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the hook for CPython's exceptions is told about an interpreter. */
#pragma once

#include "types.h"

#define CPYTHON_RAISER_LIMIT 4096 /* threads that the hook remembers */

/* tools/offsets/cpython_offsets.py names the member behind each. A release that lacks one has 0. */
struct cpython_raise_offsets {
	u16 thread_raised;
	u16 thread_class,
		thread_traceback; /* before 3.12, when `thread_raised` may be no instance */
	u16 exception_traceback, exception_arguments;
	u16 raise_opcode;
	u16 code_bytes, instruction_size; /* before 3.11, a frame has an index into these bytes */
};

/* The hook's `data`. The other offsets are copies from struct cpython_offsets. */
struct cpython_raise_hook {
	/* The file's address of _PyRuntime; and of its slot in the GOT, if a program can move it.
	 */
	u64 runtime, runtime_slot;
	struct cpython_raise_offsets raises;
	u32 runtime_interpreters, interpreter_next, interpreter_threads, thread_next, thread_id;
	u32 object_frame, frame_code, frame_instruction, code_name;
	u32 object_type, type_name, bytes_data, string_ascii_data;
};
