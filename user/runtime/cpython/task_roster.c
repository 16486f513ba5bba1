/*
 * A new task is linked at its list's end. So each update goes back from there, until it meets only
 * tasks that it has seen before. An allocator soon gives an ended task's address to a new one,
 * which can hide an unknown address. Its neighbour gives that away when it is read.
 */
#include "runtime/cpython/task_roster.h"

#include "runtime/common/code_cache.h"

#define TASK_LIMIT (1 << 21)
#define BYTES_PER_TASK 80 /* in the array and the hash table, on average */
#define THREAD_LIMIT 16384
#define THREADS_PER_ROUND 16 /* that the search for heads may cost, on average */
#define UNCHANGED_TO_STOP 8  /* in a row */
#define REUSED_TO_STOP 512   /* new tasks at known addresses */
#define BREAK_LIMIT 256	     /* times that a list may change under one walk */

/* A struct llist_node. Both members are 0 once a task is done. */
#define NEXT 0
#define PREVIOUS sizeof(u64)

void task_roster_deinit(struct task_roster *roster)
{
	vec_free(&roster->heads);
	vec_free(&roster->tasks);
	vec_free(&roster->ended);
	vec_free(&roster->leads);
	hashmap_deinit(&roster->known);
	roster->rounds_to_search = 0;
}

size_t task_roster_memory(const struct task_roster *roster)
{
	return (roster->tasks.capacity + roster->ended.capacity) * sizeof(u64) +
	       table_memory(&roster->known);
}

static u64 node_offset(const struct task_roster *roster)
{
	return cpython_body(roster->asyncio->objects, 0) + roster->asyncio->layout->node;
}

static u64 peek(const struct task_roster *roster, u64 address)
{
	return cpython_peek(roster->asyncio->objects, address);
}

static bool is_listed(const struct task_roster *roster, u64 task)
{
	return cpython_class_of(roster->asyncio->objects, task) == CLASS_TASK &&
	       peek(roster, task + node_offset(roster) + NEXT);
}

/* Among many threads, only those that have tasks now are looked at until the next search. */
static void find_heads(struct task_roster *roster)
{
	const struct cpython_offsets *at = &roster->asyncio->objects->heap->layout->at;
	u64 interpreter = cpython_main_interpreter(roster->asyncio->objects);
	u64 thread = peek(roster, interpreter + at->interpreter_threads);
	u32 count = 0;

	roster->heads.count = 0;
	vec_push(&roster->heads, interpreter + roster->interpreter_head);
	for (; thread && count < THREAD_LIMIT; count++) {
		u64 head = thread + roster->thread_head;

		if (peek(roster, head + NEXT) != head)
			vec_push(&roster->heads, head);
		thread = peek(roster, thread + at->thread_next);
	}
	roster->rounds_to_search = count / THREADS_PER_ROUND;
}

enum news {
	TASK_UNCHANGED,
	ADDRESS_REUSED,
	ADDRESS_NEW
};

static enum news note_task(struct task_roster *roster, u64 task)
{
	const struct task_layout *layout = roster->asyncio->layout;
	u64 body = cpython_body(roster->asyncio->objects, task);
	u64 fingerprint = cpython_mix(cpython_mix(0, peek(roster, body + layout->coroutine)),
				      peek(roster, body + layout->name)) |
			  1;
	struct hashmap_entry *entry = hashmap_put(&roster->known, task);
	u64 before = entry->value;

	entry->value = fingerprint;
	if (before)
		return before == fingerprint ? TASK_UNCHANGED : ADDRESS_REUSED;
	vec_push(&roster->tasks, task);
	return ADDRESS_NEW;
}

/* Notes the tasks before a node, and appends their nodes to `path`. True if it came to a head. */
static bool walk_back(struct task_roster *roster, u64 start, cpython_list *path)
{
	u32 unchanged = 0, reused = 0, breaks = 0;
	size_t first = path->count;

	while (unchanged < UNCHANGED_TO_STOP && reused < REUSED_TO_STOP && breaks < BREAK_LIMIT &&
	       MAX(roster->tasks.count, path->count) < roster->limit) {
		u64 last = path->count > first ? path->items[path->count - 1] : start;
		u64 node = peek(roster, last + PREVIOUS);
		bool is_linked = node && peek(roster, node + NEXT) == last;
		enum news news;

		if (is_linked && cpython_list_has(&roster->heads, node))
			return true;
		if (!is_linked || !is_listed(roster, node - node_offset(roster))) {
			/* One of the two has ended meanwhile. */
			if (path->count == first && breaks)
				return false;
			path->count -= path->count > first;
			reader_forget_pages(roster->asyncio->objects->heap->reader);
			unchanged = 0;
			breaks++;
			continue;
		}
		news = note_task(roster, node - node_offset(roster));
		unchanged = news == TASK_UNCHANGED ? unchanged + 1 : 0;
		reused += news == ADDRESS_REUSED;
		vec_push(path, node);
	}
	return false;
}

static void drop_ended(struct task_roster *roster)
{
	vec_sort(&roster->ended, compare_leading_u64);
	while (roster->ended.count) {
		u64 index = roster->ended.items[--roster->ended.count];

		roster->tasks.items[index] = roster->tasks.items[--roster->tasks.count];
	}
}

bool task_roster_update(struct task_roster *roster, size_t allowance)
{
	AUTO_VEC cpython_list seen = { 0 };
	bool saw_all = true;

	roster->limit = MIN(allowance / BYTES_PER_TASK, TASK_LIMIT);
	drop_ended(roster);
	if (!roster->rounds_to_search--)
		find_heads(roster);
	vec_for_each(head, &roster->heads)
		saw_all &= walk_back(roster, *head, &seen);
	vec_for_each(lead, &roster->leads) {
		if (!saw_all)
			walk_back(roster, *lead + node_offset(roster), &seen);
	}
	roster->leads.count = 0;
	/* After a burst of tasks, the few that are left must not be lost among the ended ones. */
	if (saw_all && seen.count < roster->tasks.count / 2) {
		vec_free(&roster->tasks);
		hashmap_deinit(&roster->known);
		vec_for_each(node, &seen)
			note_task(roster, *node - node_offset(roster));
	}
	return roster->tasks.count < roster->limit;
}

u64 task_roster_get(struct task_roster *roster, size_t index)
{
	u64 task = roster->tasks.items[index], before;

	if (!task)
		return 0;
	if (!is_listed(roster, task)) {
		hashmap_remove(&roster->known, task);
		roster->tasks.items[index] = 0;
		vec_push(&roster->ended, index);
		return 0;
	}
	before = peek(roster, task + node_offset(roster) + PREVIOUS);
	if (!hashmap_find(&roster->known, before - node_offset(roster)) &&
	    !cpython_list_has(&roster->heads, before))
		vec_push(&roster->leads, task);
	return task;
}
