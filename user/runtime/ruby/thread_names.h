/* Ruby gives the kernel its threads' names. This finds the whole of one that the kernel has cut. */
#pragma once

#include "base/hashmap.h"
#include "runtime/ruby/heap.h"

/* `struct ruby_threads threads = { 0 };` knows none. */
struct ruby_threads {
	struct hashmap by_id; /* each rb_thread_t of the main ractor, at the last search */
	u64 search_at;	      /* the earliest time of the next one */
};

/* The caller frees it. NULL if the kernel's name is all that there is. */
char *ruby_thread_name(struct ruby_threads *threads, const struct ruby_heap *heap, pid_t inner_tid,
		       const char *kernel_name);
