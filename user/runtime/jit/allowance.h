/* A runtime's part of its process's allowance, and the count of names that did not fit in it. */
#pragma once

#include "target/process.h"

/* Set `process`, and leave the rest zero. */
struct allowance {
	struct process *process;
	size_t lowered; /* what is left beside the process's other runtimes */
	u64 lowered_until;
	u64 dropped;
};

/* The bytes that the runtime may hold now. */
size_t allowance_bytes(const struct allowance *allowance);
/*
 * For a runtime that is asked to shrink. If the bytes that it holds are within its allowance, the
 * others in the process need the room, and for a while it makes do with less.
 */
void allowance_give_way(struct allowance *allowance, size_t held);
/* Notes that the runtime has dropped `total` names so far. The process's first gives a warning. */
void allowance_count_dropped(struct allowance *allowance, enum owner owner, u64 total);
