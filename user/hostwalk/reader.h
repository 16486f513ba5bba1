/* A thread that stays on one CPU, wakes for each sample there, walks it and queues it. */
#pragma once

#include "hostwalk/published.h"
#include "hostwalk/queue.h"
#include "hostwalk/stack_events.h"

struct reader;

/* What all readers share. */
struct reader_commons {
	struct sample_queue queue;
	struct published published;
	const struct store *store;
	int stop_fd;	       /* once it is readable, they empty their rings and end */
	bool may_sample_twice; /* threads have events of their own, and may have inherited others */

	_Atomic u64 late_samples, cpu_time;
};

/* Logs why it fails. */
int reader_start(const struct stack_ring *ring, struct reader_commons *commons,
		 struct reader **out);
/* Waits until it has ended, and frees it. False if a read of the target still holds it up then. */
bool reader_finish(struct reader *reader, u64 deadline);

/* The time up to which it has queued all samples of its CPU. Only the drain may ask. */
u64 reader_done_until(struct reader *reader, u64 now);
