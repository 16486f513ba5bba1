/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* CPython's trampolines for perf on arm64 (Python/asm_trampoline.S), its JIT, and system calls. */
#pragma once

#include "unwind/step.h"

int cpython_leave_jit(struct walk *w);

/* The code builds a frame record, calls through x3, and takes the record down. */
INLINE int cpython_leave_trampoline(struct walk *w)
{
	return frame_pointer_unwind(w, frame_pointer_base(w));
}

#define SYSCALL_INSTRUCTION 0xd4000001 /* svc #0 */

/* The pc is behind the instruction; but a walk on the host has set it back. */
INLINE bool cpython_is_at_syscall(struct walk *w, u64 pc)
{
	u64 code = walk_read_word(w, pc - sizeof(u32));

	return (u32)code == SYSCALL_INSTRUCTION || code >> 32 == SYSCALL_INSTRUCTION;
}
