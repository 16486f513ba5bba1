/* The agent's counters, which any thread may change, and their text for Prometheus. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "agent/window.h"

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

struct sampling_metrics {
	struct engine_stats engine;
	struct window_counts intervals;
};

struct metrics {
	/* They are set before any thread reads them. */
	struct profile_event events[PROFILE_EVENT_LIMIT];
	u32 event_count;

	_Atomic u64 pushed_samples, dropped_samples[DROP_REASON_COUNT];
	_Atomic u64 dropped_stacks, buffered_bytes;
	_Atomic u64 pushes, failed_pushes, rejected_profiles;
	_Atomic u64 folder_bytes, folder_samples;
	_Atomic u64 heartbeat; /* when the sampling loop last came round */

	pthread_mutex_t lock;
	struct sampling_metrics sampling;
};

void metrics_set_events(struct metrics *metrics, const struct profile *profile);
/* The index of the run's event with this name, or -ENOENT. */
int metrics_find_event(const struct metrics *metrics, const char *name);
void metrics_set_sampling(struct metrics *metrics, struct sampling_metrics sampling);
u64 metrics_dropped(const struct metrics *metrics);
void metrics_write(FILE *file, struct metrics *metrics);
