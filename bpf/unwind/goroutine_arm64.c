// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * From Go code on a thread's own stack back to the goroutine that it runs for. On arm64, a frame
 * has its return address at its sp, and `addend` is its size.
 */
#include "unwind/goroutine.h"

INLINE int leave_frame(struct walk *w, u64 g, u64 sp, u64 size)
{
	u64 pc;

	if (!walk_stack(w, sp, &pc))
		return walk_stack_failed(w);
	env_note(w, sp, "return address");
	walk_forget_registers(w, SAVED_MASK);
	walk_set_register(w, GO_GOROUTINE_REGISTER, g);
	return walk_jump(w, pc, sp + size);
}

/* morestack's caller has no frame yet. The goroutine has its return address at `link_offset`. */
INLINE int resume_prologue(struct walk *w, u64 g, u64 sp, u64 link_offset)
{
	u64 pc, link;

	if (!walk_stack(w, g + GO_SAVED_PC, &pc) || !walk_stack(w, g + link_offset, &link))
		return walk_stack_failed(w);
	/* This is another goroutine, which the scheduler is about to run. */
	if (!link)
		return walk_stop(w, STOP_ROOT);
	walk_forget_registers(w, SAVED_MASK);
	walk_set_register(w, GO_GOROUTINE_REGISTER, g);
	walk_jump(w, pc, sp);
	walk_set_register(w, REG_LR, link);
	w->at.exact = true;
	return 0;
}

/* morestack's rule has a negative `addend`, which is minus the offset of the saved link register.
 */
STEP int native_resume_goroutine(struct walk *w, u64 offset, u64 addend)
{
	bool is_morestack = (s64)addend < 0;
	u64 g, sp;

	if (!w || !find_current_goroutine(w, offset, &g))
		return 0;
	/* morestack has given the thread to the scheduler. */
	if (!g)
		return walk_stop(w, is_morestack ? STOP_ROOT : STOP_NO_PROGRESS);
	if (!walk_stack(w, g + GO_SAVED_SP, &sp))
		return walk_stack_failed(w);
	return is_morestack ? resume_prologue(w, g, sp, -addend) : leave_frame(w, g, sp, addend);
}

/*
 * A callback from C may have moved the goroutine's stack, so no saved address of it holds. How much
 * of it is used lies in the word above the goroutine.
 */
STEP int native_leave_cgo_call(struct walk *w, u64 offset, u64 addend)
{
	u64 g, used, high;

	if (!w)
		return 0;
	if (!walk_stack(w, walk_sp(w) + offset, &g) ||
	    !walk_stack(w, walk_sp(w) + offset + 8, &used) ||
	    !walk_stack(w, g + GO_STACK_HIGH, &high))
		return walk_stack_failed(w);
	return leave_frame(w, g, high - used, addend);
}
