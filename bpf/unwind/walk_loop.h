/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The loop of a walk: find who owns the pc, and run that owner's step. */
#pragma once

#include "runtimes.h"
#include "unwind/step.h"

/* Some steps push no frame, so a walk may take more of them than it may have frames. */
#define WALK_MAX_STEPS (4 * WALK_MAX_FRAMES)

INLINE int no_rescue(struct walk *w UNUSED)
{
	return 0;
}

#define X(number, owner, name, step, rescue, ...) int step(struct walk *w), rescue(struct walk *w);
RUNTIMES(X)
#undef X

/* Sets `w->here`. A return address is looked up one byte early: a call can end its function. */
INLINE bool locate(struct walk *w)
{
	u64 key = w->at.pc - 1 + w->at.exact;
	int index = (int)walk_cache_find(w, key);

	if (index < 0)
		index = walk_find_code(w, key);
	if (index < 0)
		index = env_find_code(w, key);
	w->here = index;
	return index >= 0;
}

/* A pc outside all code may be a uprobe's stand-in for the real one. */
INLINE void meet_unknown_code(struct walk *w)
{
	u64 real = env_real_pc(w);

	if (real != w->at.pc && !real)
		walk_stop(w, STOP_URETPROBE);
	else if (real != w->at.pc)
		w->at.pc = real;
	else if (fiber_ends_outside_code(w))
		walk_stop(w, STOP_ROOT);
	else
		walk_defer(w, w->tables.generation & GENERATION_NO_TABLES ? STOP_UNKNOWN_PROCESS
									  : STOP_UNKNOWN_CODE);
}

/* After a step in native code. The runtime also sees a walk that is being deferred. */
INLINE long offer_rescue(struct walk *w)
{
	if (w->at.stop == STOP_NONE || w->at.stop == STOP_ROOT || w->at.stop == STOP_DEPTH)
		return w->at.stop;
#define X(number, owner, name, step, rescue, ...)                                                  \
	if (w->at.stop && w->tables.runtime[OWNER_##owner])                                        \
		rescue(w);
	RUNTIMES(X)
#undef X
	return w->at.stop;
}

/* user/kernel/image.c finds this function by its name, and cuts its calls of unused runtimes. */
ENV_LONG_LOOP_BODY(take_step, w, index)
{
	u32 owner = w->at.resume;

	env_begin_step(w);
	if (!locate(w) && !owner) {
		meet_unknown_code(w);
		return offer_rescue(w);
	}
	if (!owner) {
		if (walk_here(w)->flags & RANGE_PENDING && w->at.pc != w->at.retried_pc) {
			walk_defer(w, STOP_NO_TABLE);
			return offer_rescue(w);
		}
		if (walk_here(w)->flags == RANGE_PLAIN && env_may_hurry(w) && native_run(w))
			return w->at.stop;
		owner = walk_here(w)->owner;
	}

	switch (owner) {
#define X(number, owner, name, step, rescue, ...)                                                  \
	case OWNER_##owner:                                                                        \
		step(w);                                                                           \
		break;
		RUNTIMES(X)
#undef X
	default:
		native_step(w);
		return offer_rescue(w);
	}
	return w->at.stop;
}

/* Walks from `w->at` until it stops. It is inlined, since BPF has no call frame to spare for it. */
INLINE void walk_run(struct walk *w)
{
	if (!env_has_steps(w->tables.owners)) {
		walk_defer(w, STOP_VM_NOT_READY);
		return;
	}
	if (w->tables.owners & UNPORTED_OWNERS)
		walk_mark_incomplete(w, STOP_NOT_PORTED);
	w->window_size = w->spans[0].reach = w->spans[1].reach = 0;
	w->heap_round++;
	w->heap_used = 0;
	env_loop(w, WALK_MAX_STEPS, take_step);
	walk_stop(w, STOP_DEPTH);
	w->last_root = w->image ? walk_sp(w) & ~7ULL : 0;
}
