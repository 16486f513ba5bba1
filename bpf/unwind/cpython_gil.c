// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Whether the sampled thread holds CPython's GIL, waits for it, or has released it. */
#include <linux/futex.h>

#include "unwind/cpython_step.h"

/*
 * Nothing records who waits, and take_gil may be inlined or have no symbol. But a thread waits on
 * mutexes and condition variables that lie within the GIL, so its system call shows it. The steps
 * before this one have left the registers of the arguments as they were.
 */
INLINE bool is_calling_on(struct walk *w, u64 gil, u64 size)
{
	return w->at.regs[SYSCALL_ARGUMENT(0)] - gil < size &&
	       cpython_is_at_syscall(w, w->at.depth ? w->frames[0].address : w->at.pc);
}

/* A thread has a state in each interpreter that it has entered, and those may share one GIL. */
INLINE bool is_this_thread(struct walk *w, const struct cpython_layout *layout, u64 thread)
{
	return thread == side_of(w)->found ||
	       arch_is_pthread(walk_read_word(w, thread + layout->at.thread_id), w->at.tls);
}

STEP int cpython_read_gil(struct walk *w)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	bool is_held;
	u64 gil;

	if (!layout || w->at.late)
		return 0;
	if (layout->at.runtime_gil)
		gil = layout->runtime + bias_of(w) + layout->at.runtime_gil;
	else
		gil = walk_read_word(w, side_of(w)->interpreter + layout->at.interpreter_gil);
	if (!read_view(w, gil, layout->at.gil_locked + sizeof(u32)) ||
	    (layout->at.gil_is_optional && !cpython_part(w->scratch, 0)))
		return 0;
	is_held = cpython_part(w->scratch, layout->at.gil_locked) == 1 &&
		  is_this_thread(w, layout, cpython_word(w->scratch, layout->at.gil_holder));
	w->at.gil = is_held ? GIL_HELD : GIL_RELEASED;
	/* To wake the next holder counts as waiting too, since only contention makes it needed. */
	if (is_calling_on(w, gil, layout->at.gil_size) &&
	    !(is_held && (w->at.regs[SYSCALL_ARGUMENT(1)] & FUTEX_CMD_MASK) == FUTEX_WAKE))
		w->at.gil = GIL_WAITING;
	return 0;
}
