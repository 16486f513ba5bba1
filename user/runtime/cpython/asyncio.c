#include "runtime/cpython/asyncio.h"

#define CODE_LIMIT 65536 /* that are remembered */
#define STEP_LIMIT 1024
#define STATE_PENDING 0

/* Modules/_asynciomodule.c has no header, so a task's size has to vouch for these. */
static const struct task_layout layout_3_11 = { 160, 72, 112, 120, 128, 0 };
static const struct task_layout layout_3_13 = { 128, 80, 96, 104, 112, 0 };
static const struct task_layout layout_3_14 = { 152, 88, 104, 112, 120, 136 };

static const struct {
	const char *file, *name;
	enum code_role role;
} roles[] = {
	{ "asyncio/locks.py", "Lock.acquire", ROLE_ACQUIRES_LOCK },
	{ "asyncio/tasks.py", "_wait", ROLE_AWAITS_ARGUMENT },
	{ "asyncio/tasks.py", "wait_for", ROLE_AWAITS_ARGUMENT },
	{ "asyncio/tasks.py", "_cancel_and_wait", ROLE_AWAITS_ARGUMENT },
	{ "asyncio/tasks.py", "gather.<locals>._done_callback", ROLE_ENDS_CLOSURE },
	{ "asyncio/tasks.py", "_wait.<locals>._on_completion", ROLE_ENDS_CLOSURE },
	{ "asyncio/tasks.py", "shield.<locals>._inner_done_callback", ROLE_ENDS_CLOSURE },
	{ "asyncio/tasks.py", "shield.<locals>._outer_done_callback", ROLE_SHIELDS },
	{ "asyncio/tasks.py", "_release_waiter", ROLE_ENDS_ARGUMENT },
	{ "asyncio/taskgroups.py", "TaskGroup.__aexit__", ROLE_AWAITS_GROUP },
	{ "asyncio/taskgroups.py", "TaskGroup._aexit", ROLE_AWAITS_GROUP },
	{ "asyncio/taskgroups.py", "TaskGroup._on_task_done", ROLE_ENDS_GROUP },
};

_Static_assert(sizeof(struct code_facts) == sizeof(u64), "it is the value of a hash table");

void asyncio_init(struct asyncio *asyncio, struct cpython_objects *objects)
{
	u8 minor = objects->release->minor;

	*asyncio = (struct asyncio){
		.objects = objects,
		.layout = minor >= 14	? &layout_3_14
			  : minor == 13 ? &layout_3_13
					: &layout_3_11,
		.group_future.text = "_on_completed_fut",
		.group_tasks.text = "_tasks",
		.children.text = "_children",
	};
}

void asyncio_deinit(struct asyncio *asyncio)
{
	hashmap_deinit(&asyncio->codes);
	vec_free(&asyncio->witnesses);
}

bool asyncio_layout_fits(const struct asyncio *asyncio, struct cpython_type task_type)
{
	/* Without the GIL, the id of the task's thread follows its node. */
	bool has_thread = asyncio->layout->node && asyncio->objects->release->free_threaded;

	return task_type.base_size ==
	       cpython_body(asyncio->objects, 0) + asyncio->layout->size + has_thread * sizeof(u64);
}

void asyncio_begin_reading(struct asyncio *asyncio)
{
	asyncio->witnesses.count = 0;
	asyncio->steps_left = STEP_LIMIT;
}

u64 asyncio_watch(struct asyncio *asyncio, u64 address)
{
	u64 value = cpython_peek(asyncio->objects, address);

	vec_push(&asyncio->witnesses, { address, value });
	return value;
}

bool asyncio_reading_holds(struct asyncio *asyncio)
{
	reader_forget_pages(asyncio->objects->heap->reader);
	vec_for_each(witness, &asyncio->witnesses) {
		if (cpython_peek(asyncio->objects, witness->address) != witness->value)
			return false;
	}
	return true;
}

bool asyncio_is_pending(struct asyncio *asyncio, u64 object)
{
	enum cpython_class class = cpython_class_of(asyncio->objects, object);
	u64 state = cpython_body(asyncio->objects, object) + asyncio->layout->state;

	return (class == CLASS_FUTURE || class == CLASS_GATHERING_FUTURE || class == CLASS_TASK) &&
	       (u32)cpython_peek(asyncio->objects, state) == STATE_PENDING;
}

u64 asyncio_waiter_of(struct asyncio *asyncio, u64 task)
{
	return asyncio_watch(asyncio,
			     cpython_body(asyncio->objects, task) + asyncio->layout->waiter);
}

char *asyncio_task_name(struct asyncio *asyncio, u64 task)
{
	struct cpython_objects *objects = asyncio->objects;
	u64 name = cpython_peek(objects, cpython_body(objects, task) + asyncio->layout->name);
	u64 number;

	/* Since 3.12 a default name is only its number, until it is asked for. */
	if (cpython_read_int(objects, name, &number))
		return xformat("Task-%llu", number);
	return cpython_read_string(objects->heap, name);
}

static enum code_role role_of(const struct cpython_heap *heap, u64 address)
{
	AUTO(cpython_code) struct cpython_code *code = cpython_code_create(heap, address);

	for (size_t i = 0; code && code->file && i < ARRAY_SIZE(roles); i++) {
		if (strcmp(code->name, roles[i].name) == 0 && ends_with(code->file, roles[i].file))
			return roles[i].role;
	}
	return ROLE_NONE;
}

struct code_facts asyncio_code_facts(struct asyncio *asyncio, u64 code)
{
	const struct hashmap_entry *known = hashmap_find(&asyncio->codes, code);
	struct code_facts facts = { 0 };
	u32 identity;

	if (known)
		memcpy(&facts, &known->value, sizeof(facts));
	if (known && facts.round == asyncio->round)
		return facts;
	identity = cpython_code_identity(asyncio->objects->heap, code, true);
	if (!identity)
		return (struct code_facts){ 0 };
	if (identity != facts.identity)
		facts.role = role_of(asyncio->objects->heap, code);
	facts.identity = identity;
	facts.round = asyncio->round;
	if (asyncio->codes.count >= CODE_LIMIT)
		hashmap_deinit(&asyncio->codes);
	memcpy(&hashmap_put(&asyncio->codes, code)->value, &facts, sizeof(facts));
	return facts;
}
