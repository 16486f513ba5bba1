#include "engine/thread_walk.h"

#include "base/clock.h"
#include "os/thread_sample.h"

static void keep_walk(struct snapshot *snapshot, const struct host_walk *host)
{
	const struct walk *w = &host->walk;

	snapshot->frames.count = snapshot->slots.count = 0;
	memcpy(vec_extend(&snapshot->frames, w->at.depth), w->frames,
	       w->at.depth * sizeof(struct frame));
	snapshot->outcome = walk_outcome(&w->at);
	snapshot->label = w->at.label;
	vec_for_each(note, &host->notes)
		vec_push(&snapshot->slots, { *note, memory_u64(host->memory, note->address) });
}

/* With a `stack`, the walk is a late one. */
static void walk_moment(struct thread_walk *walk, const struct pieces *stack)
{
	struct snapshot_reader *reader = walk->reader;
	struct snapshot *snapshot = walk->snapshot;
	struct host_walk *host = reader->host;

	host->stack = stack;
	host_walk_start(host, &walk->registers, walk->inner_tid);
	subject_walk_over(reader->subject, host, &walk->moment.memory);
	keep_walk(snapshot, host);
	if (reader->extras & SNAPSHOT_CAPTURE) {
		capture_deinit(&snapshot->capture);
		capture_init(&snapshot->capture, host);
	}
	host->stack = NULL;
}

static void begin_and_walk(struct thread_walk *walk, const struct thread_copy *copy)
{
	walk->snapshot->time = clock_now();
	moment_begin(&walk->moment, copy);
	walk_moment(walk, NULL);
}

void thread_walk_prepare(struct thread_walk *walk)
{
	/* The last walk may have cached what it read from memory that was changing. */
	host_walk_forget(walk->reader->host);
	moment_choose_blocks(&walk->moment, walk->reader->copy);
}

enum walk_verdict thread_walk_copy(struct thread_walk *walk)
{
	begin_and_walk(walk, walk->reader->copy);
	return walk->moment.read_later ? WALK_COPIED : WALK_TRUE;
}

void thread_walk_held(struct thread_walk *walk)
{
	begin_and_walk(walk, NULL);
}

/* A short sleep has no room for a walk, but may have for a copy of what the last one read. */
enum walk_verdict thread_walk_asleep(struct thread_walk *walk, bool (*is_unmoved)(void *arg),
				     void *arg)
{
	thread_copy_from_outside(walk->reader->copy, walk->snapshot->tid,
				 walk->registers.r[REG_SP]);
	if (!is_unmoved(arg))
		return WALK_MISSED;
	return thread_walk_copy(walk) == WALK_TRUE || is_unmoved(arg) ? WALK_TRUE : WALK_COPIED;
}

void thread_walk_late(struct thread_walk *walk)
{
	CLEANUP(pieces_deinit) struct pieces copied = { 0 };

	moment_get_copied(&walk->moment, &copied);
	host_walk_forget(walk->reader->host);
	walk_moment(walk, &copied);
}
