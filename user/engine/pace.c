#include "engine/pace.h"

#include "base/clock.h"
#include "base/util.h"

/*
 * A new stack waits for at most one part in this many of the time since the last urge. So a process
 * that is killed without warning has had all but that part of its samples named.
 */
#define PATIENCE_PARTS 200
#define LONGEST_WAIT_MS 100
/* With more new stacks than this in each wait, a timer costs less than a wake-up for each. */
#define STACKS_PER_WAIT 2

void pace_urge(struct pace *pace, u64 time)
{
	pace->urged_at = MAX(pace->urged_at, time);
}

void pace_update(struct pace *pace, u64 now, u64 stacks)
{
	u64 patience = MAX((now - MIN(now, pace->urged_at)) / PATIENCE_PARTS, MILLISECOND);
	u64 fresh = stacks - pace->stacks;

	pace->wakes_for_stacks = patience < LONGEST_WAIT_MS * MILLISECOND / 4 &&
				 fresh * patience <= STACKS_PER_WAIT * (now - pace->polled_at);
	pace->wait_ms = (int)MIN(patience / MILLISECOND, LONGEST_WAIT_MS);
	if (pace->wakes_for_stacks)
		pace->wait_ms = LONGEST_WAIT_MS / 2;
	pace->polled_at = now;
	pace->stacks = stacks;
}
