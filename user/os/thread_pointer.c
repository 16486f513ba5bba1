#include "os/thread_pointer.h"

#include <sys/syscall.h>

#include "arch.h"
#include "base/cleanup.h"
#include "os/procfs.h"
#include "os/thread_record.h"

#define RECORD_SIZE_LIMIT 2048
#define STACK_SEARCH_LIMIT (16 << 20)
/* The main thread's record is in libc's data, or in a small mapping of its own. */
#define SMALL_MAPPING_SIZE (2 << 20)

struct search {
	const struct memory *memory;
	pid_t inner_tid;
	u64 found;
};

/* It ends at the first block that cannot be read, such as the guard of the next stack. */
static bool search_range(struct search *search, u64 start, u64 end)
{
	u64 words[READ_BLOCK_SIZE / sizeof(u64)];

	for (u64 at = start & ~7ULL, size; at < end; at += size) {
		size = READ_BLOCK_SIZE - at % READ_BLOCK_SIZE;
		if (memory_read(search->memory, at, words, size))
			return false;
		for (u64 i = 0; i < size / sizeof(u64); i++) {
			u64 address = at + i * sizeof(u64);

			/* A record points to itself, and few other words point so near. */
			if (address - words[i] < RECORD_SIZE_LIMIT)
				search->found = thread_record_pointer(search->memory, address,
								      words[i], search->inner_tid);
			if (search->found)
				return true;
		}
	}
	return false;
}

struct mapping_search {
	struct search *search;
	u64 sp;
	bool is_main;
};

static int search_mapping(void *arg, const struct proc_mapping *mapping)
{
	const struct mapping_search *in = arg;

	if (in->sp >= mapping->start && in->sp < mapping->end)
		return search_range(in->search, in->sp,
				    MIN(mapping->end, in->sp + STACK_SEARCH_LIMIT));
	return in->is_main && mapping->writable &&
	       mapping->end - mapping->start <= SMALL_MAPPING_SIZE &&
	       !starts_with(mapping->path, "/dev/") &&
	       search_range(in->search, mapping->start, mapping->end);
}

u64 thread_pointer_find(const struct memory *memory, pid_t tid, pid_t inner_tid, u64 sp)
{
	struct search search = { .memory = memory, .inner_tid = inner_tid };
	struct proc_status status;
	u64 list = 0, size;

	/* glibc tells the kernel of a list that lies within the record. musl seldom does. */
	if (!syscall(SYS_get_robust_list, tid, &list, &size) && list &&
	    (search_range(&search, list - RECORD_SIZE_LIMIT, list) ||
	     search_range(&search, list & ~(READ_BLOCK_SIZE - 1ULL), list + RECORD_SIZE_LIMIT)))
		return search.found;
	/* Both put the record of a new thread above its stack. */
	if (!proc_read_status(tid, &status))
		proc_each_mapping(tid, search_mapping,
				  &(struct mapping_search){ &search, sp, status.tgid == tid });
	return search.found;
}
