/* Turns readings of the processor's cycle counter into CLOCK_MONOTONIC. */
#pragma once

#include "types.h"

struct cycle_reading {
	u64 cycles, time;
};

/* `struct cycle_clock clock = { 0 };` is ready for its first cycle_clock_sync(). */
struct cycle_clock {
	struct cycle_reading first, last;
};

/* Reads both clocks. The first call takes a millisecond, to learn the counter's rate. */
void cycle_clock_sync(struct cycle_clock *clock);
/* The nearer `cycles` is to the last sync, the more exact this is. UINT64_MAX for a later one. */
u64 cycle_clock_time(const struct cycle_clock *clock, u64 cycles);
