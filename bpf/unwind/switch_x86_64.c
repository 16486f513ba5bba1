// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Code that leaves its callers for a saved context: swapcontext, longjmp, and a caught exception.
 */
#include "unwind/step.h"

/* In libgcc's struct _Unwind_Context (unwind-dw2.c), after the address of each register's value. */
#define CONTEXT_SP 0x90
#define CONTEXT_PC 0x98
#define CONTEXT_ARGUMENTS_SIZE 0xd0

#define CALL_RELATIVE 0xe8
#define CALL_INDIRECT 0xff
#define BREAKPOINT 0xcc
#define RET 0xc3

/* Whether the last `size` bytes of `code` are a call whose ModRM byte has this mode. */
INLINE bool ends_in_indirect_call(u64 code, int size, u64 mode)
{
	return (code >> (64 - 8 * size) & 0xf8ff) == (CALL_INDIRECT | (mode << 6 | 2 << 3) << 8);
}

STEP int code_lacks_call_before(struct walk *w, u64 pc, u64 only_after_return)
{
	u64 code;

	if (!w || !env_read(w, pc - sizeof(code), &code, sizeof(code)))
		return false;
	if (only_after_return && code >> 56 != RET)
		return false;
	return (u8)(code >> 24) != CALL_RELATIVE && (u8)(code >> 24) != BREAKPOINT &&
	       !ends_in_indirect_call(code, 2, 3) && !ends_in_indirect_call(code, 2, 0) &&
	       !ends_in_indirect_call(code, 3, 0) && !ends_in_indirect_call(code, 3, 1) &&
	       !ends_in_indirect_call(code, 4, 1) && !ends_in_indirect_call(code, 6, 0) &&
	       !ends_in_indirect_call(code, 6, 2) && !ends_in_indirect_call(code, 7, 0) &&
	       !ends_in_indirect_call(code, 7, 2);
}

INLINE int stop_here(struct walk *w)
{
	walk_push(w, OWNER_NATIVE, 0, w->at.pc, 0, 0);
	return walk_stop(w, STOP_LOST_REGISTER);
}

INLINE bool find_destination(struct walk *w, const struct cfi_rule *rule, u64 context, u64 sp,
			     u64 *pc)
{
	*pc = w->at.pc + rule->addend;
	if (rule->skips)
		return true;
	if (arch_returns_by_register(rule))
		return walk_register(w, arch_return_register(rule), pc);
	return walk_stack(w, rule->loads_pc ? context + rule->addend : arch_return_slot(rule, sp),
			  pc);
}

STEP int native_enter_context(struct walk *w)
{
	const struct cfi_rule *rule;
	u64 sp, context, pc;
	bool was_called;

	if (!w)
		return 0;
	rule = &walk_here(w)->rule;
	if (!w->at.exact || !walk_register(w, rule->cfa_register, &sp) ||
	    !walk_register(w, rule->other_register, &context))
		return stop_here(w);
	sp += rule->offset;
	if ((rule->loads_sp && !walk_stack(w, sp, &sp)) ||
	    !find_destination(w, rule, context, sp, &pc))
		return stop_here(w);
	/* A fiber that has not run yet has called nothing. */
	was_called = rule->kind == CFI_SWAP && !code_lacks_call_before(w, pc, false);
	if (was_called)
		walk_push(w, OWNER_NATIVE, 0, w->at.pc, 0, 0);
	walk_restore_registers(w, rule, context);
	if (rule->saved[0] == CFI_IN_OTHER)
		walk_set_register(w, REG_FP, context);
	walk_jump(w, pc, sp);
	w->at.exact = !was_called;
	return 0;
}

/*
 * The frames between libgcc and the handler can no longer be found, so the stack begins again at
 * the handler. That drops the one or two functions that libgcc has called, but must not drop the
 * frames of a signal handler.
 */
STEP int native_land(struct walk *w)
{
	const struct cfi_rule *rule;
	u64 context, pc, sp, arguments, slot;

	if (!w)
		return 0;
	rule = &walk_here(w)->rule;
	if (w->at.depth > (w->at.exact ? 0 : 2) ||
	    (w->at.depth == 2 && w->frames[1].flags & FRAME_EXACT) ||
	    !walk_register(w, rule->cfa_register, &context))
		return stop_here(w);
	context += rule->offset;
	if (!walk_stack(w, context + CONTEXT_SP, &sp) ||
	    !walk_stack(w, context + CONTEXT_PC, &pc) ||
	    !walk_stack(w, context + CONTEXT_ARGUMENTS_SIZE, &arguments))
		return stop_here(w);
#pragma GCC unroll 32
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (!walk_stack(w, context + SAVED_REGISTER(i) * sizeof(u64), &slot))
			return stop_here(w);
		walk_spill_register(w, SAVED_REGISTER(i), slot);
	}
	w->at.depth = 0;
	w->at.hash = walk_mix(w->at.hash, CFI_LANDING); /* it may hold a frame that was dropped */
	walk_jump(w, pc, sp + arguments);
	w->at.exact = true;
	return 0;
}
