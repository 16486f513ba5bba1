/*
 * For `-e leak`: keeps the named sample of each block until the kernel's table says that it was
 * freed.
 */
#pragma once

#include "engine/engine.h"
#include "engine/off_cpu.h"

struct held;

/* It decides which of the processes that have exited still count. */
enum run_end {
	RUN_ENDS_WITH_TARGET,
	RUN_ENDS_BY_SIGNAL,
	RUN_ENDS_IN_TIME,
};

/* How many blocks the kernel's table is to have room for. */
size_t held_places(size_t memory_limit, u64 sample_bytes);

/*
 * The control block must have the run's events. Logs failures. The processes in `named` keep their
 * blocks when they exit. That list must outlive the result.
 */
int held_create(struct kernel *kernel, size_t places, const pid_list *named, bool is_command,
		struct held **out);
/* Before the kernel object is destroyed. */
void held_destroy(struct held *held);

/* Takes a sample of an allocator. `block` may be 0. False unless it counts for `-e malloc` too. */
bool held_add(struct held *held, const struct profile *profile, const struct named_sample *named,
	      u64 block);
/* Call it often. */
void held_update(struct held *held);
/* Makes the samples refer to another profile. */
void held_move_ids(struct held *held, struct profile_copier *copier);
size_t held_memory(const struct held *held);

/* From now on, no process keeps its blocks when it exits. */
void held_show_present(struct held *held);

typedef void (*held_visitor)(void *arg, const struct named_sample *named);

void held_each(struct held *held, held_visitor visit, void *arg);
/* The same at the run's end, after which it tells of what is missing. */
void held_finish(struct held *held, enum run_end end, held_visitor visit, void *arg);
/* Adds the blocks that were dropped. After held_finish(), a freed block's sample is no loss. */
void held_count_losses(const struct held *held, struct engine_stats *stats);
