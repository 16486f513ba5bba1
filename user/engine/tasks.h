/*
 * Samples of parked tasks. No event tells of them, so the loader looks at each process again and
 * again, and a task that it finds stands for the time since the look before.
 */
#pragma once

#include "engine/pending.h"

enum task_interest {
	TASKS_IGNORED,
	TASKS_NOTICED, /* only to say that they are left out */
	TASKS_AT_LOCKS,
	TASKS_BLOCKED, /* all but those that are ready to run */
	TASKS_ALL,
};

struct tasks {
	enum task_interest interest;
	u64 period; /* between two looks at a process, where they are cheap enough */
	struct services *services;
	struct tracker *tracker;
	struct pending *pending;

	u64 started_at;
	bool is_ending; /* each process is due for a last look, which counts up to the deadline */
	u64 due_at;	/* of the next look at any process */
	u32 looks;	/* that are under way */
	u32 processes;	/* that had tasks at their last look; they share the CPU time */

	const char *noted_kind; /* of tasks that were left out or sampled, or NULL */
	u64 all_looks, partial_looks;
	u64 partial_sum; /* of the numbers of tasks that those stood for */
};

/* Posts the looks that are due. */
void tasks_update(struct tasks *tasks);
struct task_note tasks_note(const struct tasks *tasks);
/* How soon tasks_update() has work to do, or INT_MAX. */
int tasks_wait_ms(const struct tasks *tasks);
