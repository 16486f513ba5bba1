// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * From Go code on a thread's own stack back to the goroutine that it runs for. On x86-64, Go keeps
 * the current goroutine in r14, and a saved sp with an addend points at a return address.
 */
#include "unwind/step.h"

/* Offsets in runtime.g (runtime2.go). GO_SAVED_FP holds up to Go 1.20, which alone needs it. */
#define GO_THREAD 48
#define GO_SAVED_SP 56
#define GO_SAVED_PC 64
#define GO_SAVED_FP 104

STEP int native_resume_goroutine(struct walk *w, u64 offset, u64 addend)
{
	u64 g, sp, pc, fp;

	if (!w)
		return 0;
	if (!walk_register(w, REG_14, &g))
		return walk_stop(w, STOP_LOST_REGISTER);
	if (!walk_stack(w, g + GO_THREAD, &g) || !walk_stack(w, g + offset, &g))
		return walk_stack_failed(w);
	/* morestack has given the thread to the scheduler. */
	if (!g)
		return walk_stop(w, addend ? STOP_NO_PROGRESS : STOP_ROOT);
	if (!walk_stack(w, g + GO_SAVED_SP, &sp) ||
	    !walk_stack(w, addend ? sp : g + GO_SAVED_PC, &pc))
		return walk_stack_failed(w);
	/* A callback from C may have used the goroutine since. */
	if (addend &&
	    (!walk_register(w, REG_FP, &fp) || !walk_stack(w, g + GO_SAVED_FP, &g) || g != fp))
		return walk_stop(w, STOP_NO_PROGRESS);
	return walk_jump(w, pc, sp + addend);
}
