// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Code that leaves its callers for a saved context: swapcontext, longjmp, and a caught exception.
 */
#include "unwind/step.h"

#include ARCH_HEADER(native_step.h)

/* In libgcc's struct _Unwind_Context (unwind-dw2.c), after the address of each register's value. */
#define CONTEXT_SP (LIBGCC_COLUMN_COUNT * sizeof(u64))
#define CONTEXT_PC (CONTEXT_SP + 0x8)
#define CONTEXT_ARGUMENTS_SIZE (CONTEXT_SP + 0x40)

STEP int code_lacks_call_before(struct walk *w, u64 pc, u64 only_after_return)
{
	u64 code;

	/* The compiler leaves rubbish in an argument that is unused, which the verifier refuses. */
	OPAQUE(only_after_return);
	if (!w || !env_read(w, pc - sizeof(code), &code, sizeof(code)))
		return false;
	return arch_ends_without_call(code, pc, only_after_return);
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
	arch_jump_to_context(w, rule, context, pc, sp);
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
