/*
 * A future knows who waits for it only by its callbacks. That of an awaiting task wakes it. Those
 * of gather and its like complete another future, which has callbacks in turn:
 *
 *   task -> gather's callback -> the gathering future -> task_wakeup -> the awaiting task
 *
 * 3.14 also lists the tasks that await a future. But there the parent of a TaskGroup awaits its
 * tasks even while it does something else, whose time would then include theirs.
 */
#include "runtime/cpython/awaiters.h"

#define CALLBACK_LIMIT 16
#define CELL_LIMIT 16
#define CHILD_LIMIT 256 /* of one gather, wait or group, that are looked at */
#define NESTING_LIMIT 16

/* Indices for cpython_member(). */
#define FUTURE_FIRST_CALLBACK 1
#define FUTURE_MORE_CALLBACKS 3 /* a list of tuples, each of a callback and its context */
#define CALLABLE_FUNCTION 0	/* of a method or a partial */
#define CALLABLE_BOUND 1	/* its `self`, also in a builtin one; or the partial's arguments */
#define CELL_CONTENT 0

static bool take_step(struct asyncio *asyncio, u32 nesting)
{
	if (!asyncio->steps_left || nesting >= NESTING_LIMIT)
		return false;
	asyncio->steps_left--;
	return true;
}

static u64 first_of_tuple(struct cpython_objects *objects, u64 tuple)
{
	return cpython_peek(objects, tuple + objects->release->heap.tuple_items);
}

static void read_callbacks(struct asyncio *asyncio, u64 future, cpython_list *out)
{
	struct cpython_objects *objects = asyncio->objects;
	u64 first = asyncio_watch(asyncio, cpython_body(objects, future) +
						   FUTURE_FIRST_CALLBACK * sizeof(u64));
	AUTO_VEC cpython_list more = { 0 };

	if (first)
		vec_push(out, first);
	cpython_read_items(objects, cpython_member(objects, future, FUTURE_MORE_CALLBACKS),
			   CALLBACK_LIMIT, &more);
	vec_for_each(pair, &more)
		vec_push(out, first_of_tuple(objects, *pair));
}

static enum code_role role_of(struct asyncio *asyncio, u64 function)
{
	struct cpython_objects *objects = asyncio->objects;

	if (cpython_class_of(objects, function) != CLASS_FUNCTION)
		return ROLE_NONE;
	return asyncio_code_facts(
		       asyncio,
		       cpython_peek(objects, function + objects->release->heap.function_code))
		.role;
}

static void read_closure(struct cpython_objects *objects, u64 function, cpython_list *out)
{
	AUTO_VEC cpython_list cells = { 0 };

	cpython_read_items(
		objects, cpython_peek(objects, function + objects->release->heap.function_closure),
		CELL_LIMIT, &cells);
	vec_for_each(cell, &cells)
		vec_push(out, cpython_member(objects, *cell, CELL_CONTENT));
}

/* The future that a callback will complete, or 0. */
static u64 completed_by(struct asyncio *asyncio, u64 callback)
{
	struct cpython_objects *objects = asyncio->objects;
	enum cpython_class class = cpython_class_of(objects, callback);
	AUTO_VEC cpython_list variables = { 0 };

	if (class == CLASS_METHOD || class == CLASS_PARTIAL) {
		enum code_role role =
			role_of(asyncio, cpython_member(objects, callback, CALLABLE_FUNCTION));
		u64 bound = cpython_member(objects, callback, CALLABLE_BOUND);

		if (class == CLASS_METHOD && role == ROLE_ENDS_GROUP)
			return cpython_attribute(objects, bound, &asyncio->group_future);
		if (class == CLASS_PARTIAL && role == ROLE_ENDS_ARGUMENT)
			return first_of_tuple(objects, bound);
	} else if (role_of(asyncio, callback) == ROLE_ENDS_CLOSURE) {
		read_closure(objects, callback, &variables);
	}
	/* A closure's variables are in the order of their names, and the future's is a late one. */
	for (size_t i = variables.count; i--;) {
		class = cpython_class_of(objects, variables.items[i]);
		if (class == CLASS_FUTURE || class == CLASS_GATHERING_FUTURE)
			return variables.items[i];
	}
	return 0;
}

/* The task that a callback of this future wakes, or 0. */
static u64 woken_by(struct asyncio *asyncio, u64 future, u64 callback)
{
	u64 task;

	if (cpython_class_of(asyncio->objects, callback) != CLASS_BUILTIN_FUNCTION)
		return 0;
	task = cpython_member(asyncio->objects, callback, CALLABLE_BOUND);
	if (cpython_class_of(asyncio->objects, task) != CLASS_TASK)
		return 0;
	return asyncio_waiter_of(asyncio, task) == future ? task : 0;
}

static u64 find_awaiter(struct asyncio *asyncio, u64 future, u32 nesting)
{
	AUTO_VEC cpython_list callbacks = { 0 };

	if (!take_step(asyncio, nesting) || !asyncio_is_pending(asyncio, future))
		return 0;
	read_callbacks(asyncio, future, &callbacks);
	vec_for_each(callback, &callbacks) {
		u64 task = woken_by(asyncio, future, *callback)
				   ?: find_awaiter(asyncio, completed_by(asyncio, *callback),
						   nesting + 1);

		if (task)
			return task;
	}
	return 0;
}

u64 awaiter_of(struct asyncio *asyncio, u64 task)
{
	return find_awaiter(asyncio, task, 0);
}

/* Appends the futures that a future stands for, or those in a set. */
static void read_parts(struct asyncio *asyncio, u64 object, cpython_list *out)
{
	struct cpython_objects *objects = asyncio->objects;
	enum cpython_class class = cpython_class_of(objects, object);
	AUTO_VEC cpython_list callbacks = { 0 };

	if (class == CLASS_SET)
		cpython_read_items(objects, object, CHILD_LIMIT, out);
	else if (class == CLASS_GATHERING_FUTURE)
		cpython_read_items(objects, cpython_attribute(objects, object, &asyncio->children),
				   CHILD_LIMIT, out);
	else if (class == CLASS_FUTURE)
		read_callbacks(asyncio, object, &callbacks);
	vec_for_each(callback, &callbacks) {
		if (role_of(asyncio, *callback) == ROLE_SHIELDS)
			read_closure(objects, *callback, out);
	}
}

static bool has_child_in(struct asyncio *asyncio, u64 task, u64 object, u32 nesting)
{
	AUTO_VEC cpython_list parts = { 0 };

	if (!take_step(asyncio, nesting))
		return false;
	if (cpython_class_of(asyncio->objects, object) == CLASS_TASK)
		return awaiter_of(asyncio, object) == task;
	read_parts(asyncio, object, &parts);
	/* Those that began last are the least likely to be done. */
	for (size_t i = parts.count; i--;) {
		if (has_child_in(asyncio, task, parts.items[i], nesting + 1))
			return true;
	}
	return false;
}

bool is_awaiter(struct asyncio *asyncio, u64 task, const struct await_chain *chain)
{
	u64 awaited = asyncio_waiter_of(asyncio, task);

	if (has_child_in(asyncio, task, awaited, 0))
		return true;
	if (chain->role != ROLE_AWAITS_ARGUMENT && chain->role != ROLE_AWAITS_GROUP)
		return false;
	awaited = CPYTHON_UNTAG(cpython_peek(asyncio->objects, chain->locals));
	if (chain->role == ROLE_AWAITS_GROUP)
		awaited = cpython_attribute(asyncio->objects, awaited, &asyncio->group_tasks);
	return has_child_in(asyncio, task, awaited, 0);
}
