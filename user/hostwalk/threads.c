#include "hostwalk/threads.h"

#include "base/util.h"
#include "os/thread_pointer.h"

/* Past this many, all are forgotten, and those that still run are met again. */
#define THREAD_LIMIT 8192

void sampled_threads_deinit(struct sampled_threads *threads)
{
	hashmap_deinit_and_free(&threads->by_tid);
}

static void meet(struct sampled_thread *thread, const struct stack_sample *sample)
{
	struct proc_status status = { .inner_pid = sample->tid };

	proc_read_status(sample->tid, &status);
	*thread = (struct sampled_thread){ .event_id = sample->event_id,
					   .inner_tid = status.inner_pid };
}

struct sampled_thread *sampled_threads_find(struct sampled_threads *threads,
					    const struct stack_sample *sample)
{
	struct sampled_thread *thread = hashmap_get(&threads->by_tid, sample->tid);

	if (thread)
		return thread;
	if (threads->by_tid.count == THREAD_LIMIT)
		sampled_threads_deinit(threads);
	thread = hashmap_put(&threads->by_tid, sample->tid)->pointer = xcalloc(1, sizeof(*thread));
	meet(thread, sample);
	return thread;
}

bool sampled_thread_update(struct sampled_thread *thread, const struct stack_sample *sample,
			   struct proc_stat *out)
{
	bool is_another;

	if (proc_read_thread_stat(sample->pid, sample->tid, out))
		return false;
	is_another = thread->start_ticks && thread->start_ticks != out->numbers[STAT_START_TIME];
	if (is_another)
		meet(thread, sample);
	thread->start_ticks = out->numbers[STAT_START_TIME];
	memcpy(thread->name, out->name, sizeof(thread->name));
	return !is_another;
}

bool sampled_thread_has_other_event(struct sampled_thread *thread,
				    const struct stack_sample *sample)
{
	struct proc_stat stat;

	if (thread->event_id != sample->event_id)
		sampled_thread_update(thread, sample, &stat);
	return thread->event_id != sample->event_id;
}

void sampled_thread_prepare(struct sampled_thread *thread, const struct stack_sample *sample,
			    const struct published_image *image, bool wants_tls)
{
	struct proc_stat stat = { 0 };

	if (thread->image != image->serial) {
		sampled_thread_update(thread, sample, &stat);
		thread->image = image->serial;
		thread->main_stack_top = stat.numbers[STAT_START_STACK];
		thread->tls = thread->tls_searches = 0;
	}
	if (!wants_tls || thread->tls)
		return;
	/* A program has none at its very start, and under some libcs none is ever found. */
	thread->tls_searches++;
	if (powerof2(thread->tls_searches))
		thread->tls = thread_pointer_find(&image->memory, sample->tid, thread->inner_tid,
						  sample->user.registers.r[REG_SP]);
}
