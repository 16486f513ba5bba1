/* The suspended tasks of asyncio, as `struct task_ops` wants them. */
#pragma once

#include "runtime/cpython/await_chain.h"
#include "runtime/cpython/own_loops.h"
#include "runtime/cpython/task_roster.h"
#include "runtime/waits.h"

struct cpython_tasks {
	const struct process *process;
	struct asyncio asyncio;
	struct cpython_import module;
	const char *problem; /* why they cannot be read, or NULL */
	bool lists_awaiters; /* in this round */
	frame_list frames;

	/* Before 3.14 a WeakSet has them all. */
	struct cpython_name weak_set_name, set_name;
	u64 set;
	struct cpython_set table;
	struct own_loops loops;

	struct task_roster roster;
	u32 rounds_without_offsets;
	u64 overfull_until; /* the roster had no room, and is not tried before this time */
};

/* It must not move afterwards. */
void cpython_tasks_init(struct cpython_tasks *tasks, const struct process *process,
			struct cpython_objects *objects);
/* Frees what it has remembered. It stays usable. */
void cpython_tasks_deinit(struct cpython_tasks *tasks);
size_t cpython_tasks_memory(const struct cpython_tasks *tasks);

size_t cpython_tasks_count_places(struct cpython_tasks *tasks, bool wants_all, const char **why);
void cpython_tasks_read_place(struct cpython_tasks *tasks, size_t place,
			      struct task_reader *reader);
