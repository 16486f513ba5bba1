/* The agent's counters, which any thread may change, and their text for Prometheus. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "engine/engine.h"

enum drop_reason {
	DROP_FULL,	  /* the oldest recording made room in the folder */
	DROP_DISK,	  /* it could not be written, or not in time */
	DROP_DAMAGED,	  /* it could not be read back */
	DROP_REJECTED,	  /* by the back end, for good */
	DROP_MEMORY,	  /* its interval had no room for it */
	DROP_REMOVED,	  /* its file left the folder, and not by the agent's doing */
	DROP_UNCONFIRMED, /* it was sent, and the back end never said whether it was stored */
	DROP_REASON_COUNT,
};

struct metrics {
	_Atomic u64 pushed_samples, dropped_samples[DROP_REASON_COUNT];
	_Atomic u64 dropped_stacks, buffered_bytes;
	_Atomic u64 pushes, failed_pushes, rejected_profiles;
	_Atomic u64 folder_bytes, folder_samples;
	_Atomic u64 heartbeat; /* when the sampling loop last came round */

	pthread_mutex_t lock;
	struct engine_stats engine;
};

void metrics_set_engine(struct metrics *metrics, struct engine_stats stats);
u64 metrics_dropped(const struct metrics *metrics);
void metrics_write(FILE *file, struct metrics *metrics);
