// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * From Go code on a thread's own stack back to the goroutine that it runs for. On x86-64, Go keeps
 * the current goroutine in r14, and a saved sp with an addend points at a return address.
 */
#include "go.h"
#include "unwind/step.h"

#ifdef __bpf__
#define find_own_goroutine(w, g) false
#else
#define SEARCH_BYTES 2048

/* A thread's record begins with the goroutine that stands for the thread's own stack. */
static bool is_own_thread(struct walk *w, u64 thread, u64 *g)
{
	*g = walk_read_word(w, thread);
	return *g && walk_read_word(w, *g + GO_THREAD) == thread &&
	       walk_read_word(w, *g + GO_STACK_LOW) <= walk_sp(w) &&
	       walk_read_word(w, *g + GO_STACK_HIGH) > walk_sp(w);
}

/*
 * /proc does not give r14. But the scheduler's frames hold the thread or one of its goroutines, and
 * only this thread's record has the bounds of this stack.
 */
static bool find_own_goroutine(struct walk *w, u64 *g)
{
	for (u64 below = 0, word; below < SEARCH_BYTES && !w->at.late; below += 8) {
		if (walk_stack(w, walk_sp(w) - below, &word) && word && !(word & 7) &&
		    (is_own_thread(w, word, g) ||
		     is_own_thread(w, walk_read_word(w, word + GO_THREAD), g)))
			return true;
	}
	return false;
}

u64 go_goroutine_in_register(struct walk *w)
{
	u64 g;

	return walk_register(w, REG_14, &g) && walk_read_word(w, g + GO_SAVED_SELF) == g ? g : 0;
}
#endif

STEP int native_resume_goroutine(struct walk *w, u64 offset, u64 addend)
{
	u64 g, sp, pc;

	if (!w)
		return 0;
	if (!walk_register(w, REG_14, &g) && !find_own_goroutine(w, &g))
		return walk_stop(w, STOP_LOST_REGISTER);
	if (!walk_stack(w, g + GO_THREAD, &g) || !walk_stack(w, g + offset, &g))
		return walk_stack_failed(w);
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
