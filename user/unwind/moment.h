/*
 * A process's memory at one moment of one thread, for a walk that comes later.
 *
 * Which blocks a walk needs is known only after the walk. So a read that the copy cannot serve goes
 * to the process, spoils this moment, and has its block included in the next copy. A thread's
 * stacks have much in common, so after a few moments a walk reads nothing but the copy.
 */
#pragma once

#include "base/hashmap.h"
#include "target/process.h"
#include "thread_copy.h"
#include "unwind/pieces.h"

struct moment {
	struct memory memory; /* what a walk reads */
	bool read_later;      /* it has read something that may have changed since the copy */

	const struct process *process;
	struct hashmap blocks;
	u64 stack_start;
	u32 number;
};

/* The moment must not move afterwards. */
void moment_init(struct moment *moment, const struct process *process);
void moment_deinit(struct moment *moment);

/* Lists in `copy` the blocks that the latest walks have read. */
void moment_choose_blocks(const struct moment *moment, struct thread_copy *copy);
/* Forgets the last moment's bytes, and takes those of `copy`, unless that is NULL. */
void moment_begin(struct moment *moment, const struct thread_copy *copy);
/* Adds the bytes that come from the copy. */
void moment_get_copied(const struct moment *moment, struct pieces *out);
