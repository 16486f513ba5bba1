#include "runtime/cpython/thread_names.h"

#include "base/clock.h"

#define THREAD_LIMIT 16384
/* While the same addresses are listed, searches take one part in this many of the time. */
#define SEARCH_PARTS 20

void cpython_threads_init(struct cpython_threads *threads, struct cpython_objects *objects)
{
	*threads = (struct cpython_threads){ .objects = objects,
					     .module.name.text = "threading",
					     .active.text = "_active",
					     .starting.text = "_limbo",
					     .native_id.text = "_native_id",
					     .name.text = "_name" };
}

void cpython_threads_deinit(struct cpython_threads *threads)
{
	hashmap_deinit(&threads->by_id);
	threads->searched = 0;
}

static u64 id_of(struct cpython_threads *threads, u64 thread)
{
	u64 number = cpython_attribute(threads->objects, thread, &threads->native_id), id;

	return cpython_read_int(threads->objects, number, &id) ? id : 0;
}

/* The Thread that was found for an id, if it still has that id; or 0. */
static u64 recall(struct cpython_threads *threads, pid_t inner_tid)
{
	const struct hashmap_entry *known = hashmap_find(&threads->by_id, inner_tid);

	return known && id_of(threads, known->value) == (u64)inner_tid ? known->value : 0;
}

/* A thread that C has started is never found, and must not cost a search each time. */
static void search(struct cpython_threads *threads)
{
	struct cpython_objects *objects = threads->objects;
	u64 now = clock_now(), hash = 1, module;
	AUTO_VEC cpython_list listed = { 0 };

	/* A thread is asked for only once a second, so its answer cannot be put off. */
	threads->module.search_at = 0;
	module = cpython_find_module(objects, &threads->module);
	if (!module)
		return;
	cpython_read_values(objects, cpython_attribute(objects, module, &threads->starting),
			    THREAD_LIMIT, &listed);
	cpython_read_values(objects, cpython_attribute(objects, module, &threads->active),
			    THREAD_LIMIT, &listed);
	vec_for_each(thread, &listed)
		hash = cpython_mix(hash, *thread);
	if (hash == threads->searched && now < threads->search_at)
		return;
	hashmap_deinit(&threads->by_id);
	vec_for_each(thread, &listed) {
		if (cpython_class_of(objects, *thread) != CLASS_DUMMY_THREAD)
			hashmap_put(&threads->by_id, id_of(threads, *thread))->value = *thread;
	}
	threads->searched = hash;
	threads->search_at = now + (clock_now() - now) * SEARCH_PARTS;
}

char *cpython_thread_name(struct cpython_threads *threads, pid_t inner_tid)
{
	READER_CACHE_PAGES(threads->objects->heap->reader);
	u64 thread = recall(threads, inner_tid);

	if (!thread) {
		search(threads);
		thread = recall(threads, inner_tid);
	}
	if (!thread)
		return NULL;
	return cpython_read_string(threads->objects->heap,
				   cpython_attribute(threads->objects, thread, &threads->name));
}
