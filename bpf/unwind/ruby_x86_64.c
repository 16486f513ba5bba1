// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The native frame of YJIT's code on x86-64. */
#include "unwind/ruby_step.h"

/* YJIT's entry saves three registers, and its stubs all the others. */
#define YJIT_FRAME_SLOTS 16

ASSERT_SHORT_LOOP(YJIT_FRAME_SLOTS);

/* The last four bytes end in `call *reg` (ff d0+reg) or `call *offset(reg)` (ff 50+reg NN). */
INLINE bool ends_in_indirect_call(u32 code)
{
	return (code & 0xf8ff0000) == 0xd0ff0000 || (code & 0xf8ff00) == 0x50ff00;
}

/*
 * All of YJIT's code runs in the one native frame that its entry made. That has no frame pointer
 * and a few sizes, so it ends at the first aligned return address from a call through a pointer.
 */
STEP int ruby_leave_yjit(struct walk *w)
{
	const struct ruby_layout *layout = w ? ruby_layout_of(w) : NULL;
	u64 slot, pc, fp;

	if (!layout)
		return 0;
	slot = walk_sp(w) | 8;
	for (u64 tried = 0; tried < YJIT_FRAME_SLOTS; tried++, slot += 16) {
		if (!walk_stack(w, slot, &pc))
			return walk_stack_failed(w);
		if (!ruby_in_interpreter(w, layout, pc) ||
		    !ends_in_indirect_call(walk_read_word(w, pc - 4)))
			continue;
		env_note(w, slot, "return address");
		walk_forget_registers(w, 1U << REG_BX | 1U << REG_12 | 1U << REG_13);
		/* --yjit-perf does set one up. */
		if (walk_register(w, REG_FP, &fp) && fp == slot - 8)
			walk_spill_register(w, REG_FP, fp);
		return walk_return(w, pc, slot + 8);
	}
	return walk_stop(w, STOP_VM_STUB);
}
