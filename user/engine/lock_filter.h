/* Tells the waits for a lock from the other futex waits, for `-e lock`. See docs/locks.md. */
#pragma once

#include "base/vec.h"
#include "events.h"
#include "profile/profile.h"

/* All zeros is a valid one. It holds ids of one profile, and may be used again after its deinit. */
struct lock_filter {
	VEC(u8) roles; /* what each frame's name says, by its id */
};

void lock_filter_deinit(struct lock_filter *filter);
/*
 * Whether the wait that this sample begins is for a lock. `stack` is its named stack, and becomes
 * the one to report.
 */
bool lock_filter_keeps(struct lock_filter *filter, struct profile *profile,
		       const struct sample_event *event, u32 *stack);
