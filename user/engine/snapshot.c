#include "engine/snapshot.h"

#include <errno.h>

#include "base/clock.h"
#include "os/thread_hold.h"

/* A thread that is caught in a transition has most often left it a moment later. */
#define TRIES 3
/* Each walk may show one more JIT function to have no frame pointer. */
#define REFUTATIONS 16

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

static int walk_held(struct snapshot *snapshot, struct subject *subject, struct host_walk *host,
		     pid_t inner_tid, bool capture)
{
	struct process *process = subject->process;
	struct thread_hold hold;
	int err = thread_hold(&hold, snapshot->tid);

	if (err)
		return err;
	snapshot->time = clock_now();
	host_walk_start(host, &hold.registers, inner_tid);
	subject_walk(subject, host);
	keep_walk(snapshot, host);
	if (capture) {
		capture_deinit(&snapshot->capture);
		capture_init(&snapshot->capture, &hold.registers, inner_tid, &process->memory,
			     process->store, &process->tables);
	}
	thread_release(&hold);
	snapshot->paused += clock_now() - snapshot->time;
	return 0;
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

int snapshot_init(struct snapshot *snapshot, struct subject *subject, pid_t tid, int extras)
{
	AUTO(host_walk) struct host_walk *host = host_walk_create();
	struct proc_status status;

	*snapshot = (struct snapshot){ .tid = tid };
	if (proc_read_status(tid, &status) || status.state == 'Z' || status.state == 'X')
		return -ESRCH;
	snapshot->state = status.state;
	snapshot->name = subject_thread_name(subject, status.inner_pid) ?: xdup_string(status.name);
	host->describe = extras & SNAPSHOT_SLOTS;
	for (int tries = 0, refutations = 0;;) {
		int err = walk_held(snapshot, subject, host, status.inner_pid,
				    extras & SNAPSHOT_CAPTURE);

		if (err)
			return err;
		if (refute(snapshot, subject) && ++refutations < REFUTATIONS)
			continue;
		if (snapshot->outcome == STOP_ROOT || snapshot->outcome == STOP_DEPTH ||
		    status.state != 'R' || ++tries == TRIES)
			return 0;
		usleep(1000);
	}
}

void snapshot_deinit(struct snapshot *snapshot)
{
	free(snapshot->name);
	vec_free(&snapshot->frames);
	vec_free(&snapshot->slots);
	capture_deinit(&snapshot->capture);
}
