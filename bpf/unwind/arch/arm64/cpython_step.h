/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* CPython's trampolines for perf on arm64 (Python/asm_trampoline.S), its JIT, and system calls. */
#pragma once

#include "unwind/step.h"

int cpython_leave_jit(struct walk *w);

#define MOV_FP_SP 0x910003fd
#define BLR_X3 0xd63f0060
#define LDP_FRAME_RECORD 0xa8c17bfd

/* The code is `stp x29, x30, [sp, #-16]!; mov x29, sp; blr x3; ldp x29, x30, [sp], #16; ret`. */
INLINE int cpython_leave_trampoline(struct walk *w)
{
	u64 record = walk_sp(w), pc;
	u32 code = walk_read_word(w, w->at.pc);

	if (w->at.exact && code != MOV_FP_SP && code != BLR_X3 && code != LDP_FRAME_RECORD)
		return walk_register(w, REG_LR, &pc) ? walk_return(w, pc, walk_sp(w))
						     : walk_stop(w, STOP_VM_STUB);
	if (!walk_stack(w, frame_return_slot(record), &pc))
		return walk_stack_failed(w);
	walk_spill_register(w, REG_FP, record);
	return walk_return(w, pc, record + FRAME_RECORD_SIZE);
}

#define SYSCALL_INSTRUCTION 0xd4000001 /* svc #0 */

/* The pc is behind the instruction; but a walk on the host has set it back. */
INLINE bool cpython_is_at_syscall(struct walk *w, u64 pc)
{
	u64 code = walk_read_word(w, pc - sizeof(u32));

	return (u32)code == SYSCALL_INSTRUCTION || code >> 32 == SYSCALL_INSTRUCTION;
}
