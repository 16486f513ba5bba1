/*
 * Adds up the blocks that `-e leak` holds, so that an interval gets a bounded number of samples
 * however many there are. The blocks of one stack and thread are merged, first those that were
 * allocated close in time, and only as far as is needed. Of a block's labels, only its size is
 * kept.
 */
#pragma once

#include "profile/bounded.h"

struct held_total {
	u32 stack, context;
	u64 time; /* of the earliest block */
	u64 weight;
	double objects;
};

/* `struct held_totals held = { 0 };` is empty. */
struct held_totals {
	VEC(struct held_total) totals;
	u32 time_shift; /* blocks are merged if their times are equal but for this many bits */
	u64 dropped;	/* the lightest totals, if there were too many stacks */
	u64 bytes;	/* of all blocks, with those */
};

/* Leaves it empty. */
void held_totals_deinit(struct held_totals *held);
void held_totals_add(struct held_totals *held, const struct profile_sample *block);
/*
 * Adds the totals to `to` as samples of `event`, the heaviest first, and counts the dropped ones
 * there. The last two arguments are those of bounded_profile_add(). Returns how many there were.
 */
u64 held_totals_copy(struct held_totals *held, struct bounded_profile *to, u32 event,
		     size_t held_elsewhere, size_t limit);
