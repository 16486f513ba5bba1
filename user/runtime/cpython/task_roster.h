/*
 * Since 3.14 asyncio's tasks are in linked lists, one for each thread, of which no fair sample can
 * be taken. So their addresses are kept here in an array, which follows the lists as they change.
 */
#pragma once

#include "runtime/cpython/asyncio.h"

/* Set the first three members, and leave the others zero. */
struct task_roster {
	struct asyncio *asyncio;
	u32 interpreter_head, thread_head; /* where these two states have their list */

	size_t limit; /* of `tasks` */
	cpython_list heads;
	u32 rounds_to_search; /* until the heads are looked for again */
	cpython_list tasks;   /* an address may have lost its task, or have a new one */
	struct hashmap known; /* a fingerprint of the last task that was seen at each */
	cpython_list ended;   /* indices in `tasks` */
	cpython_list leads;   /* known tasks that have an unknown one before them */
};

/* Forgets all tasks. It stays usable. */
void task_roster_deinit(struct task_roster *roster);
size_t task_roster_memory(const struct task_roster *roster);

/*
 * Adds the tasks that are new. Only then do the indices of `tasks` change. False if they do not all
 * fit into about `allowance` bytes.
 */
bool task_roster_update(struct task_roster *roster, size_t allowance);
/* The task with this index, or 0 if it has ended. */
u64 task_roster_get(struct task_roster *roster, size_t index);
