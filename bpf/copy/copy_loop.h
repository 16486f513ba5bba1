/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Decides what of the runtimes' heaps goes with a sample, and has the runtimes send it. */
#pragma once

#include "copy/copy.h"

INLINE int no_copy(struct walk *w UNUSED)
{
	return 0;
}

#define X(number, owner, name, step, rescue, copy_frames, copy_names)                              \
	int copy_frames(struct walk *w), copy_names(struct walk *w);
RUNTIMES(X)
#undef X

/* The runtimes that have anything to copy. The compiler works this out. */
#define X(number, owner, name, step, rescue, copy_frames, copy_names)                              \
	| (owner_set)(__builtin_strcmp(#copy_names, "no_copy") != 0) << (number)
INLINE owner_set owners_that_copy_names(void)
{
	return 0 RUNTIMES(X);
}
#undef X

/* user/kernel/image.c finds these two by their names, and cuts their calls of unused runtimes. */
ENV_LOOP_BODY(copy_for_walk, w, index)
{
#define X(number, owner, name, step, rescue, copy_frames, copy_names)                              \
	if (w->tables.runtime[OWNER_##owner])                                                      \
		copy_frames(w);
	RUNTIMES(X)
#undef X
	return 1;
}

ENV_LONG_LOOP_BODY(copy_for_frame, w, index)
{
	if (!copy_find_new_frame(w, owners_that_copy_names() & ~w->at.lasting))
		return w->scanned >= w->to_scan;
	copy_is_first(w, w->to_name.address, copy_identity_of(&w->to_name));
	switch (w->to_name.owner) {
#define X(number, owner, name, step, rescue, copy_frames, copy_names)                              \
	case OWNER_##owner:                                                                        \
		copy_names(w);                                                                     \
		break;
		RUNTIMES(X)
#undef X
	}
	return 0;
}

/* For the sample taken at `time`. It is inlined, since BPF has no call frame to spare for it. */
INLINE void copy_heaps(struct walk *w, u64 time)
{
	u64 count = w->at.depth;

	if (!w->tables.owners || !env_has_steps(w->tables.owners))
		return;
	/* A stack that has been sent lacks no name, but for its leaf, which its hash leaves out. */
	if (count && !w->at.deferred && copy_stack_was_sent(w))
		count = w->frames[0].owner != OWNER_NATIVE;
	if ((!count && !w->at.deferred) || !copy_has_room(w))
		return;
	/* A deferred sample may wait for long, so no other sample can count on its copies. */
	w->copy_scope = walk_mix(0, w->at.deferred ? time : w->image);
	w->scanned = 0;
	w->to_scan = count;
	if (w->tables.owners & owners_that_copy_names() & ~w->at.lasting)
		env_loop(w, count, copy_for_frame);
	if (w->at.deferred)
		env_loop(w, 1, copy_for_walk);
}
