/*
 * A task's stack is its own chain of awaits, under that of the task that awaits it. So the time of
 * a task that awaits others is already in their stacks, and only a list of all tasks includes it.
 */
#include "runtime/cpython/tasks.h"

#include "base/clock.h"
#include "runtime/common/code_cache.h"
#include "runtime/cpython/awaiters.h"

#define TRIES 4
#define SLOTS_PER_PLACE 4
#define SLOT_LIMIT (1 << 26)
#define ANCESTOR_LIMIT 256
#define OVERFULL_PAUSE (10 * SECOND)
/* Rounds to wait for the offsets, since a module that is new may not be known as mapped yet. */
#define OFFSETS_PATIENCE 100
#define WEAKREF_TARGET 0 /* for cpython_member() */

#define UNKNOWN_LAYOUT "this CPython's tasks have an unknown layout"

/* The section .AsyncioDebug of _asyncio (Modules/_asynciomodule.c, since 3.14). */
struct debug_offsets {
	u64 task_size, task_name, task_awaited_by[3], task_coroutine, task_node;
	u64 interpreter_size, interpreter_head;
	u64 thread_size, thread_running[2], thread_head;
};

void cpython_tasks_init(struct cpython_tasks *tasks, const struct process *process,
			struct cpython_objects *objects)
{
	*tasks = (struct cpython_tasks){
		.process = process,
		.module.name.text = "_asyncio",
		.weak_set_name.text =
			objects->release->minor < 12 ? "_all_tasks" : "_scheduled_tasks",
		.set_name.text = "data",
		.loops = { .objects = objects, .process = process },
		.roster.asyncio = &tasks->asyncio,
	};
	asyncio_init(&tasks->asyncio, objects);
	if (objects->release->minor < 11)
		tasks->problem = "they can be read in CPython 3.11 and later";
}

void cpython_tasks_deinit(struct cpython_tasks *tasks)
{
	asyncio_deinit(&tasks->asyncio);
	task_roster_deinit(&tasks->roster);
	own_loops_deinit(&tasks->loops);
	vec_free(&tasks->frames);
}

size_t cpython_tasks_memory(const struct cpython_tasks *tasks)
{
	return table_memory(&tasks->asyncio.codes) + task_roster_memory(&tasks->roster);
}

static size_t count_in_set(struct cpython_tasks *tasks)
{
	struct cpython_objects *objects = tasks->asyncio.objects;

	if (!tasks->set) {
		u64 weak_set =
			cpython_attribute(objects, tasks->module.module, &tasks->weak_set_name);

		tasks->set = cpython_attribute(objects, weak_set, &tasks->set_name);
	}
	tasks->loops.has_searched = false;
	tasks->table = cpython_read_set(objects, tasks->set);
	if (!tasks->table.slot_count)
		tasks->set = 0;
	return MIN(tasks->table.slot_count, SLOT_LIMIT) / SLOTS_PER_PLACE;
}

/* The module is a file of its own, or a part of the interpreter's. */
static bool read_debug_offsets(const struct cpython_tasks *tasks, struct debug_offsets *out)
{
	u64 loop = tasks->asyncio.objects->heap->layout->loop;

	vec_for_each(mapping, &tasks->process->mappings) {
		bool is_interpreter = loop >= mapping->start && loop < mapping->end, found;
		u64 address;

		if (!mapping->object || !(is_interpreter || strstr(mapping->path, "_asyncio")))
			continue;
		object_lock(mapping->object);
		found = cpython_find_section(mapping->object, ".AsyncioDebug", &address);
		object_unlock(mapping->object);
		if (found)
			return !object_read(mapping->object, address, out, sizeof(*out));
	}
	return false;
}

static size_t count_in_lists(struct cpython_tasks *tasks, bool wants_all)
{
	struct task_roster *roster = &tasks->roster;
	struct debug_offsets offsets;

	if (!roster->thread_head) {
		if (!read_debug_offsets(tasks, &offsets)) {
			if (wants_all || ++tasks->rounds_without_offsets == OFFSETS_PATIENCE)
				tasks->problem = "the module _asyncio has no table of offsets";
			return 0;
		}
		if (offsets.task_node !=
		    cpython_body(tasks->asyncio.objects, 0) + tasks->asyncio.layout->node) {
			tasks->problem = UNKNOWN_LAYOUT;
			return 0;
		}
		roster->interpreter_head = offsets.interpreter_head;
		roster->thread_head = offsets.thread_head;
	}
	if (clock_now() < tasks->overfull_until)
		return 0;
	if (wants_all)
		task_roster_deinit(roster);
	if (!task_roster_update(roster, tasks->process->allowance)) {
		task_roster_deinit(roster);
		tasks->overfull_until = clock_now() + OVERFULL_PAUSE;
	}
	return roster->tasks.count;
}

size_t cpython_tasks_count_places(struct cpython_tasks *tasks, bool wants_all, const char **why)
{
	READER_CACHE_PAGES(tasks->asyncio.objects->heap->reader);
	size_t count = 0;

	if (!cpython_find_module(tasks->asyncio.objects, &tasks->module))
		return 0;
	tasks->asyncio.round++;
	tasks->lists_awaiters = wants_all;
	if (!tasks->problem)
		count = tasks->asyncio.layout->node ? count_in_lists(tasks, wants_all)
						    : count_in_set(tasks);
	if (clock_now() < tasks->overfull_until)
		*why = "there are too many to keep track of within the memory limit";
	if (tasks->problem)
		*why = tasks->problem;
	return count;
}

/* Appends the frames of the tasks above one. True if they lead back to it, as in a deadlock. */
static bool add_ancestors(struct cpython_tasks *tasks, u64 task, enum stop_reason *outcome)
{
	u64 line[ANCESTOR_LIMIT] = { task };

	for (size_t count = 1; count < ANCESTOR_LIMIT && tasks->frames.count <= WALK_MAX_FRAMES;
	     count++) {
		struct await_chain chain;

		line[count] = awaiter_of(&tasks->asyncio, line[count - 1]);
		if (!line[count])
			return false;
		for (size_t i = 0; i < count; i++) {
			if (line[i] == line[count])
				return i == 0;
		}
		chain = await_chain_read(&tasks->asyncio, line[count], &tasks->frames);
		if (chain.outcome != STOP_ROOT && *outcome != STOP_TASK_CHANGED)
			*outcome = chain.outcome;
	}
	*outcome = STOP_DEPTH;
	return false;
}

/* One try. False if the task is to be left out. */
static bool read_stack(struct cpython_tasks *tasks, u64 task, bool only_locks,
		       struct parked_task *out)
{
	struct asyncio *asyncio = &tasks->asyncio;
	struct await_chain chain;
	bool has_children;
	u64 waiter;

	asyncio_begin_reading(asyncio);
	tasks->frames.count = 0;
	if (!asyncio_is_pending(asyncio, task))
		return false;
	waiter = asyncio_waiter_of(asyncio, task);
	chain = await_chain_read(asyncio, task, &tasks->frames);
	if (chain.is_running || (only_locks && chain.role != ROLE_ACQUIRES_LOCK))
		return false;
	/* A future of another class than asyncio's own cannot be asked. */
	out->is_ready = !waiter || (cpython_class_of(asyncio->objects, waiter) != CLASS_OTHER &&
				    !asyncio_is_pending(asyncio, waiter));
	out->waits_for_lock = !out->is_ready && chain.role == ROLE_ACQUIRES_LOCK;
	out->state = out->is_ready ? "ready" : "suspended";
	out->outcome = chain.outcome;
	has_children = !tasks->lists_awaiters && is_awaiter(asyncio, task, &chain);
	return add_ancestors(tasks, task, &out->outcome) || !has_children;
}

static void read_task(struct cpython_tasks *tasks, u64 task, struct task_reader *reader)
{
	struct cpython_type type = cpython_type_of(tasks->asyncio.objects, task);
	struct parked_task parked = { .outcome = STOP_TASK_CHANGED };
	AUTO_FREE char *name = NULL;

	if (type.class != CLASS_TASK)
		return;
	if (!asyncio_layout_fits(&tasks->asyncio, type)) {
		tasks->problem = UNKNOWN_LAYOUT;
		return;
	}
	if (own_loops_inherited(&tasks->loops, task))
		return;
	for (int i = 0; i < TRIES && parked.outcome == STOP_TASK_CHANGED; i++) {
		if (!read_stack(tasks, task, reader->wants_only_locks, &parked))
			return;
		free(name);
		name = asyncio_task_name(&tasks->asyncio, task);
		if (!asyncio_reading_holds(&tasks->asyncio))
			parked.outcome = STOP_TASK_CHANGED;
	}
	if (tasks->frames.count > WALK_MAX_FRAMES)
		parked.outcome = STOP_DEPTH;
	parked.name = name;
	parked.frames = tasks->frames.items;
	parked.depth = MIN(tasks->frames.count, WALK_MAX_FRAMES);
	reader->add(reader, &parked);
}

void cpython_tasks_read_place(struct cpython_tasks *tasks, size_t place, struct task_reader *reader)
{
	struct cpython_objects *objects = tasks->asyncio.objects;
	AUTO_VEC cpython_list references = { 0 };
	READER_CACHE_PAGES(objects->heap->reader);

	if (tasks->asyncio.layout->node) {
		read_task(tasks, task_roster_get(&tasks->roster, place), reader);
		return;
	}
	cpython_read_slots(objects, tasks->table, place * SLOTS_PER_PLACE, SLOTS_PER_PLACE,
			   &references);
	vec_for_each(reference, &references)
		read_task(tasks, cpython_member(objects, *reference, WEAKREF_TARGET), reader);
}
