#include "engine/snapshot.h"

#include <errno.h>

#include "base/log.h"
#include "engine/thread_walk.h"

/* A thread that is caught in a transition has most often left it a moment later. */
#define TRIES 5
/* Each walk may show one more JIT function to have no frame pointer. */
#define REFUTATIONS 16

struct snapshot_reader *snapshot_reader_create(struct subject *subject, int extras)
{
	struct snapshot_reader *reader = xcalloc(1, sizeof(*reader));

	reader->subject = subject;
	reader->extras = extras;
	reader->frame_sizes.process = reader->leaf_callers.process = subject->process;
	reader->host = host_walk_create();
	reader->host->describe = extras & SNAPSHOT_SLOTS;
	reader->host->frame_sizes = &reader->frame_sizes;
	reader->host->leaf_callers = &reader->leaf_callers;
	reader->copy = peek_create(&reader->peek) ? xcalloc(1, sizeof(*reader->copy))
						  : peek_copy(reader->peek);
	return reader;
}

void snapshot_reader_destroy(struct snapshot_reader *reader)
{
	if (reader->peek)
		peek_destroy(reader->peek);
	else
		free(reader->copy);
	host_walk_destroy(reader->host);
	frame_sizes_deinit(&reader->frame_sizes);
	leaf_callers_deinit(&reader->leaf_callers);
	free(reader);
}

/* Cuts the stack after a frame that the walk left wrongly. The next walk will know better. */
static bool refute(struct snapshot *snapshot, struct subject *subject)
{
	CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };

	vec_for_each(frame, &snapshot->frames) {
		if (frame->owner != OWNER_NATIVE || frame->kind == NATIVE_DESCRIBED)
			continue;
		symbol_list_clear(&list);
		subject_symbolize(subject, &(struct frame_query){ *frame, snapshot->time, true },
				  &list);
		if (list.left_wrongly) {
			snapshot->frames.count = frame - snapshot->frames.items + 1;
			snapshot->outcome = STOP_NO_RULE;
			subject_refresh(subject, 0);
			return true;
		}
	}
	return false;
}

/* After an exec, the registers belong to another program than the one whose tables we have. */
static bool has_ended(const struct process *process)
{
	u8 byte;

	return memory_read(&process->memory, 0, &byte, sizeof(byte)) == -ESRCH;
}

static int catch_thread(struct thread_walk *walk)
{
	struct snapshot *snapshot = walk->snapshot;
	struct snapshot_reader *reader = walk->reader;

	for (int tries = 0, refutations = 0;;) {
		int err =
			reader->peek ? thread_catch_with_bpf(walk) : thread_catch_without_bpf(walk);

		if (err)
			return err;
		if (has_ended(reader->subject->process))
			return -EBUSY;
		if (refute(snapshot, reader->subject) && ++refutations < REFUTATIONS)
			continue;
		if (snapshot_is_whole(snapshot) || snapshot->state != 'R' || ++tries == TRIES)
			return 0;
		/* A walk over changing memory may have used up the last look for new code. */
		reader->subject->scanned_at = 0;
		usleep(500 << tries);
	}
}

int snapshot_init(struct snapshot *snapshot, struct snapshot_reader *reader, pid_t tid)
{
	struct thread_walk walk = { .reader = reader, .snapshot = snapshot };
	struct proc_status status;
	int err;

	*snapshot = (struct snapshot){ .tid = tid };
	if (proc_read_status(tid, &status) || status.state == 'Z' || status.state == 'X')
		return -ESRCH;
	snapshot->name = subject_thread_name(reader->subject, status.inner_pid, status.name)
				 ?: xdup_string(status.name);
	snapshot->state = status.state;
	walk.inner_tid = status.inner_pid;
	moment_init(&walk.moment, reader->subject->process);
	err = catch_thread(&walk);
	log_debug("thread %d took %u walks", tid, walk.moment.number);
	moment_deinit(&walk.moment);
	return err;
}

void snapshot_deinit(struct snapshot *snapshot)
{
	free(snapshot->name);
	vec_free(&snapshot->frames);
	vec_free(&snapshot->slots);
	capture_deinit(&snapshot->capture);
}
