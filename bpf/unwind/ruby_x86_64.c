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

/* 1 if the slot holds such a return address, which is then `w->value`; -1 if it cannot be read. */
STEP long ruby_ends_yjit_frame(struct walk *w, u64 slot)
{
	const struct ruby_layout *layout = w ? ruby_layout_of(w) : NULL;
	u64 pc;

	if (!layout || !walk_stack(w, slot, &pc))
		return -1;
	if (!ruby_in_interpreter(w, layout, pc) ||
	    !ends_in_indirect_call(walk_read_word(w, pc - 4)))
		return 0;
	w->value = pc;
	return 1;
}

/*
 * All of YJIT's code runs in the one native frame that its entry made. That has no frame pointer
 * and a few sizes, so it ends at the first aligned return address from a call through a pointer.
 */
STEP int ruby_leave_yjit(struct walk *w)
{
	u64 slot, pc, fp;
	long found = 0;

	if (!w)
		return 0;
	slot = (walk_sp(w) | 8) - 16;
	for (u64 tried = 0; tried < YJIT_FRAME_SLOTS && !found; tried++) {
		slot += 16;
		found = ruby_ends_yjit_frame(w, slot);
	}
	if (found <= 0)
		return found ? walk_stack_failed(w) : walk_stop(w, STOP_VM_STUB);
	pc = w->value;
	env_note(w, slot, "return address");
	walk_forget_registers(w, 1U << REG_BX | 1U << REG_12 | 1U << REG_13);
	/* --yjit-perf does set one up. */
	if (walk_register(w, REG_FP, &fp) && fp == slot - 8)
		walk_spill_register(w, REG_FP, fp);
	return walk_return(w, pc, slot + 8);
}
