/* Before 3.14 a forked child keeps its parent's asyncio tasks, although it never runs their loop.
 */
#pragma once

#include "runtime/cpython/objects.h"

/* Set the first two members, and leave the others zero. */
struct own_loops {
	struct cpython_objects *objects;
	const struct process *process;
	bool has_searched; /* the user clears this for each round */
	enum {
		ORIGIN_UNKNOWN,
		ORIGIN_EXEC,
		ORIGIN_FORK
	} origin;
	cpython_list running; /* at the last search */
};

void own_loops_deinit(struct own_loops *loops);

/* Whether the process is a forked child in which the task's loop does not run. */
bool own_loops_inherited(struct own_loops *loops, u64 task);
