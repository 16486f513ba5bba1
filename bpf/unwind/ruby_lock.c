// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Whether the sampled thread holds the lock of its ractor, waits for it, or has released it. */
#include "unwind/ruby_step.h"

/*
 * A node that is in no list is 0, or points to itself. Before 3.3 the same node also lists a thread
 * whose blocking call is being interrupted, and only such a call has a function to unblock it.
 */
INLINE bool is_queued(struct walk *w, const struct ruby_release *at, u64 thread)
{
	u64 next = walk_read_word(w, thread + at->thread_queued);

	return next && next != thread + at->thread_queued &&
	       !(at->thread_unblock && walk_read_word(w, thread + at->thread_unblock));
}

STEP int ruby_read_lock(struct walk *w)
{
	const struct ruby_data *data = w ? ruby_data_of(w) : NULL;
	u64 thread, ractor;

	if (!data || data->layout.refuted || w->at.late)
		return 0;
	thread = walk_read_word(w, side_of(w)->context + RUBY_CONTEXT_THREAD);
	ractor = walk_read_word(w, thread + offsetof(struct ruby_thread, ractor));
	if (!env_read(w, ractor + data->release.ractor_holder, &w->value, sizeof(w->value)))
		return 0;
	if (w->value == thread)
		w->at.gil = GIL_HELD;
	else
		w->at.gil = is_queued(w, &data->release, thread) ? GIL_WAITING : GIL_RELEASED;
	return 0;
}
