// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * From Go code on a thread's own stack back to the goroutine that it runs for. On x86-64, Go keeps
 * the current goroutine in r14, and a saved sp with an addend points at a return address.
 */
#include "unwind/goroutine.h"

STEP int native_resume_goroutine(struct walk *w, u64 offset, u64 addend)
{
	u64 g, sp, pc;

	if (!w || !find_current_goroutine(w, offset, &g))
		return 0;
	/* morestack has given the thread to the scheduler. */
	if (!g)
		return walk_stop(w, addend ? STOP_NO_PROGRESS : STOP_ROOT);
	if (!walk_stack(w, g + GO_SAVED_SP, &sp) ||
	    !walk_stack(w, addend ? sp : g + GO_SAVED_PC, &pc))
		return walk_stack_failed(w);
	return walk_jump(w, pc, sp + addend);
}

/* A callback from C may have moved the goroutine's stack, so no saved address of it holds. */
STEP int native_leave_cgo_call(struct walk *w, u64 offset, u64 addend)
{
	u64 g, used, high, cfa, pc;

	if (!w)
		return 0;
	if (!walk_stack(w, walk_sp(w) + offset, &g) ||
	    !walk_stack(w, walk_sp(w) + offset - 8, &used) ||
	    !walk_stack(w, g + GO_STACK_HIGH, &high))
		return walk_stack_failed(w);
	cfa = high - used + addend;
	if (!walk_stack(w, cfa - 8, &pc))
		return walk_stack_failed(w);
	env_note(w, cfa - 8, "return address");
	walk_forget_registers(w, SAVED_MASK);
	walk_set_register(w, REG_14, g);
	return walk_jump(w, pc, cfa);
}
