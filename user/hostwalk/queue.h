/* The samples that the readers have walked, until the drain takes them in the order of time. */
#pragma once

#include <pthread.h>

#include "hostwalk/batch.h"

struct queued_sample {
	u64 time;
	u8 *records;
	size_t size;
};

struct sample_queue {
	struct control *control; /* its `ring_size` bounds the queue */
	int wake_fd;
	_Atomic size_t bytes;

	pthread_mutex_t lock;
	VEC(struct queued_sample) added;
	VEC(struct queued_sample) taken; /* the drain's */
};

int sample_queue_init(struct sample_queue *queue, struct control *control);
void sample_queue_deinit(struct sample_queue *queue);

/* Copies of stacks and heaps may fill half of it. */
bool sample_queue_has_room_for_copy(const struct sample_queue *queue);
/* Counts the sample as taken, and as lost if the queue is full. It may wake the drain. */
void sample_queue_add(struct sample_queue *queue, const struct batch *batch);
/*
 * Hands the records of the samples up to the time `until` to `visit`. Returns `until`, or if
 * `deadline` came first, the time of the last sample that it got to.
 */
u64 sample_queue_take(struct sample_queue *queue, u64 until, u64 deadline,
		      void (*visit)(void *arg, const void *record, size_t size), void *arg);
