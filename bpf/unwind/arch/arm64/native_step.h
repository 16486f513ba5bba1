/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the steps for native code need to know about arm64's calls and about its libgcc. */
#pragma once

#include "unwind/step.h"

#define INSTRUCTION_ALIGNMENT 4
#define LIBGCC_COLUMN_COUNT 98

#define UPROBE_BREAKPOINT 0xd42000a0 /* brk #5 */

/* bl, blr, or one of the forms of blr that check a signature. */
INLINE bool is_call_instruction(u32 word)
{
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

/*
 * code_lacks_call_before(), given the eight bytes before `pc`. No instruction has one byte, so a
 * running pc is never taken for a return address.
 */
INLINE bool arch_ends_without_call(u64 code, u64 pc, u64 only_after_return UNUSED)
{
	return pc % INSTRUCTION_ALIGNMENT == 0 && !is_call_instruction(code >> 32) &&
	       code >> 32 != UPROBE_BREAKPOINT;
}

/*
 * walk_jump() by a rule of the kind CFI_SWAP or CFI_LEAP, whose other register holds `context`. The
 * code there may have its return address in x30. glibc's swapcontext goes on with it in x1.
 */
INLINE void arch_jump_to_context(struct walk *w, const struct cfi_rule *rule, u64 context, u64 pc,
				 u64 sp)
{
	u32 kept =
		w->at.known & ((u32)rule->keeps_link << REG_LR | (u32)rule->keeps_x1 << REG_X(1));

	walk_jump(w, pc, sp);
	w->at.known |= kept;
	if (rule->loads_link)
		walk_spill_register(w, REG_LR, context + rule->return_at);
	if (rule->loads_x1)
		walk_spill_register(w, REG_X(1), arch_signal_register(context, REG_X(1)));
}

/* Whether code may keep its return address in this register while it calls. */
INLINE bool arch_outlasts_call(u32 reg)
{
	return reg != REG_LR;
}
