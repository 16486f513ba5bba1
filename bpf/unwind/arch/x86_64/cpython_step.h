/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* CPython's trampolines for perf on x86-64 (Python/asm_trampoline.S), its JIT, and system calls. */
#pragma once

#include "unwind/step.h"

int cpython_leave_jit(struct walk *w);

#define CALL_RCX 0xd1ff
#define ADD_RSP_8 0x08c48348

/* The code is `sub rsp, 8; call rcx; add rsp, 8; ret`. */
INLINE int cpython_leave_trampoline(struct walk *w)
{
	u64 slot = walk_sp(w), code = walk_read_word(w, w->at.pc), pc;

	if ((u16)code == CALL_RCX || (u32)code == ADD_RSP_8)
		slot += 8;
	if (!walk_stack(w, slot, &pc))
		return walk_stack_failed(w);
	return walk_return(w, pc, slot + 8);
}

#define SYSCALL_INSTRUCTION 0x050f

/* The pc is behind the instruction; but a walk on the host has set it back. */
INLINE bool cpython_is_at_syscall(struct walk *w, u64 pc)
{
	u32 code = walk_read_word(w, pc - sizeof(u16));

	return (u16)code == SYSCALL_INSTRUCTION || code >> 16 == SYSCALL_INSTRUCTION;
}
