#include "runtime/ruby/thread_names.h"

#include "base/clock.h"
#include "os/procfs.h"

#define THREAD_LIMIT 16384
/* Searches take one part in this many of the time, once they take longer than a brief one. */
#define SEARCH_PARTS 20
#define BRIEF_SEARCH (MILLISECOND / 10)

/* Patch releases move a thread's member `name`, but it has always been within these offsets. */
#define NAME_FIRST 288
#define NAME_END 512

static u32 id_of(const struct ruby_heap *heap, u64 thread)
{
	u32 native = heap->at->thread_native;

	return reader_u32(heap->reader,
			  (native ? reader_u64(heap->reader, thread + native) : thread) +
				  heap->at->native_id);
}

static u64 recall(const struct ruby_threads *threads, const struct ruby_heap *heap, pid_t inner_tid)
{
	const struct hashmap_entry *known = hashmap_find(&threads->by_id, inner_tid);

	return known && id_of(heap, known->value) == (u32)inner_tid ? known->value : 0;
}

static void search(struct ruby_threads *threads, const struct ruby_heap *heap)
{
	u64 began = clock_now(), vm = reader_u64(heap->reader, heap->vm), head, thread, cost;

	if (began < threads->search_at)
		return;
	hashmap_deinit(&threads->by_id);
	head = reader_u64(heap->reader, vm + heap->at->vm_main_ractor) + heap->at->ractor_threads;
	thread = reader_u64(heap->reader, head);
	for (int i = 0; thread && thread != head && i < THREAD_LIMIT; i++) {
		hashmap_put(&threads->by_id, id_of(heap, thread))->value = thread;
		thread = reader_u64(heap->reader, thread + offsetof(struct ruby_thread, next));
	}
	cost = clock_now() - began;
	threads->search_at = cost > BRIEF_SEARCH ? began + MIN(cost * SEARCH_PARTS, SECOND) : 0;
}

char *ruby_thread_name(struct ruby_threads *threads, const struct ruby_heap *heap, pid_t inner_tid,
		       const char *kernel_name)
{
	READER_CACHE_PAGES(heap->reader);
	size_t size = strnlen(kernel_name, COMM_SIZE);
	u64 thread;

	/* A thread without a name is called after its place in the source, and a star ends that. */
	if (size != COMM_SIZE - 1 || kernel_name[size - 1] == '*')
		return NULL;
	if (!recall(threads, heap, inner_tid))
		search(threads, heap);
	thread = recall(threads, heap, inner_tid);
	for (u64 offset = NAME_FIRST; thread && offset < NAME_END; offset += sizeof(u64)) {
		u64 word = reader_u64(heap->reader, thread + offset);
		AUTO_FREE char *name = word ? ruby_read_string(heap, word) : NULL;

		if (name && strncmp(name, kernel_name, size) == 0)
			return TAKE(name);
	}
	return NULL;
}
