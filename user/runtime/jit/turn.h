/* A share of CPU time, after which long work stops so that other processes get theirs. */
#pragma once

#include "base/clock.h"

#define TURN_LENGTH (4 * MILLISECOND)

/* `struct turn turn = { 0 };` is never over. */
struct turn {
	u64 cpu_end;	/* on the thread's CPU clock */
	u64 next_check; /* on CLOCK_MONOTONIC, which is far cheaper to read */
};

static inline struct turn turn_begin(u64 length)
{
	return (struct turn){ clock_read(CLOCK_THREAD_CPUTIME_ID) + length, clock_now() + length };
}

/* Work that asks this does one small step first, so that every turn makes progress. */
static inline bool turn_is_over(struct turn *turn)
{
	u64 used;

	if (!turn->cpu_end || clock_now() < turn->next_check)
		return false;
	used = clock_read(CLOCK_THREAD_CPUTIME_ID);
	if (used >= turn->cpu_end)
		return true;
	turn->next_check = clock_now() + (turn->cpu_end - used);
	return false;
}
