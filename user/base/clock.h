/* Time in nanoseconds. Samples, mappings and JIT records are all on CLOCK_MONOTONIC. */
#pragma once

#include <time.h>

#include "types.h"

#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

static inline u64 clock_nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline u64 clock_read(clockid_t id)
{
	struct timespec now;

	clock_gettime(id, &now);
	return clock_nanoseconds(now);
}

static inline u64 clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}
