#include "hostwalk/queue.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/threads.h"

int sample_queue_init(struct sample_queue *queue, struct control *control)
{
	*queue = (struct sample_queue){ .control = control,
					.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
					.lock = PTHREAD_MUTEX_INITIALIZER };
	return queue->wake_fd < 0 ? -errno : 0;
}

static void take_added(struct sample_queue *queue)
{
	LOCKED(&queue->lock);

	vec_for_each(sample, &queue->added)
		vec_push(&queue->taken, *sample);
	queue->added.count = 0;
}

void sample_queue_deinit(struct sample_queue *queue)
{
	take_added(queue);
	vec_for_each(sample, &queue->taken)
		free(sample->records);
	vec_free(&queue->added);
	vec_free(&queue->taken);
	cleanup_close(&queue->wake_fd);
}

bool sample_queue_has_room_for_copy(const struct sample_queue *queue)
{
	return queue->bytes < queue->control->ring_size / 2;
}

static void push(struct sample_queue *queue, const struct queued_sample *sample)
{
	LOCKED(&queue->lock);

	vec_push(&queue->added, *sample);
	queue->bytes += sample->size;
}

/* A new stack or an unfinished walk may need something that will soon be gone. */
static bool is_urgent(const struct sample_queue *queue, const struct sample_event *sample)
{
	return queue->bytes > queue->control->ring_size / 8 || sample->flags & SAMPLE_DEFERRED ||
	       (queue->control->wake_for_stacks && sample->depth > 1 &&
		!batch_stack_is_known(queue->control, sample->hash));
}

void sample_queue_add(struct sample_queue *queue, const struct batch *batch)
{
	struct control *control = queue->control;
	size_t size = batch->records.count;

	__atomic_fetch_add(&control->taken, 1, __ATOMIC_RELAXED);
	if (queue->bytes + size > control->ring_size) {
		__atomic_fetch_add(&control->lost_ring, 1, __ATOMIC_RELAXED);
		return;
	}
	push(queue,
	     &(struct queued_sample){ batch->sample.time, xdup(batch->records.items, size), size });
	if (is_urgent(queue, &batch->sample))
		eventfd_write(queue->wake_fd, 1);
}

u64 sample_queue_take(struct sample_queue *queue, u64 until, u64 deadline,
		      void (*visit)(void *arg, const void *record, size_t size), void *arg)
{
	size_t kept = 0;

	eventfd_read(queue->wake_fd, &(eventfd_t){ 0 });
	take_added(queue);
	vec_sort(&queue->taken, compare_leading_u64);
	vec_for_each(sample, &queue->taken) {
		if (sample->time > until) {
			queue->taken.items[kept++] = *sample;
			continue;
		}
		batch_deliver(sample->records, sample->size, queue->control, visit, arg);
		queue->bytes -= sample->size;
		free(sample->records);
		if (clock_now() > deadline)
			until = sample->time;
	}
	queue->taken.count = kept;
	return until;
}
