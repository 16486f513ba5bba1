/*
 * Chooses how long samples may lie in the ring. A wake-up costs more than a sample, and the drain
 * and the loader work several times faster on a batch than with cold caches. But code that is gone
 * before it is read gets no name. So the drain is prompt after any sign of short-lived code, and
 * grows more patient for as long as there is none.
 */
#pragma once

#include "types.h"

struct pace {
	u64 urged_at;
	u64 polled_at, stacks; /* the time and the count of new stacks at the last poll */
	bool wakes_for_stacks;
	int wait_ms; /* the longest that the next poll may wait */
};

/* Something that was sampled at `time` may be gone soon, or was gone too soon. */
void pace_urge(struct pace *pace, u64 time);
/* After each poll: `stacks` is the count of new stacks so far. */
void pace_update(struct pace *pace, u64 now, u64 stacks);
