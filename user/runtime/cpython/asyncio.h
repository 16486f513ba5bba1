/* The objects of asyncio in a running process: what the readers of its tasks share. */
#pragma once

#include "runtime/cpython/objects.h"

/* The members of a TaskObj, from the end of its header. A future has those up to its state. */
struct task_layout {
	u32 size, state, waiter, coroutine, name;
	u32 node; /* in a list of tasks, since 3.14 */
};

/* What one of asyncio's own functions is known to do. */
enum code_role {
	ROLE_NONE,
	ROLE_ACQUIRES_LOCK,
	ROLE_AWAITS_ARGUMENT, /* its first one, which is a future or a set of them */
	ROLE_AWAITS_GROUP,    /* a method of TaskGroup that waits for the group's tasks */
	/* The others are callbacks of a future. */
	ROLE_ENDS_CLOSURE,  /* completes a future in its closure */
	ROLE_ENDS_ARGUMENT, /* completes its first argument */
	ROLE_ENDS_GROUP,    /* tells a TaskGroup that one of its tasks is done */
	ROLE_SHIELDS,	    /* its future stands for the one in its closure */
};

struct code_facts {
	u32 identity; /* 0 if it is no code object */
	u8 role;
	u16 round; /* in which the identity was read */
};

struct witness {
	u64 address, value;
};

struct asyncio {
	struct cpython_objects *objects;
	const struct task_layout *layout;
	u16 round;
	struct hashmap codes;
	VEC(struct witness) witnesses;
	u32 steps_left; /* of the searches among the futures around one task */
	struct cpython_name group_future, group_tasks, children;
};

void asyncio_init(struct asyncio *asyncio, struct cpython_objects *objects);
/* Frees what it has remembered. It stays usable. */
void asyncio_deinit(struct asyncio *asyncio);

/* Whether tasks of this type have the layout of their release. */
bool asyncio_layout_fits(const struct asyncio *asyncio, struct cpython_type task_type);

/*
 * A task runs on while it is read. So a reading notes the words on which its result rests, and in
 * the end sees whether they all still hold.
 */
void asyncio_begin_reading(struct asyncio *asyncio);
u64 asyncio_watch(struct asyncio *asyncio, u64 address);
bool asyncio_reading_holds(struct asyncio *asyncio);

/* Whether the object is a future or a task that is not done yet. */
bool asyncio_is_pending(struct asyncio *asyncio, u64 object);
/* The future at which a task is suspended, or 0. It is watched. */
u64 asyncio_waiter_of(struct asyncio *asyncio, u64 task);
/* The caller frees it. NULL if it cannot be read. */
char *asyncio_task_name(struct asyncio *asyncio, u64 task);

/* A code object is read once in each round. */
struct code_facts asyncio_code_facts(struct asyncio *asyncio, u64 code);
