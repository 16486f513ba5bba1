/* The names that the module `threading` has for a process's threads. */
#pragma once

#include <sys/types.h>

#include "runtime/cpython/objects.h"

struct cpython_threads {
	struct cpython_objects *objects;
	struct cpython_import module;
	struct cpython_name active, starting, native_id, name;
	struct hashmap by_id; /* each Thread that the last search found */
	u64 searched;	      /* a hash of their addresses */
	u64 search_at; /* from then on, a search is worth repeating even if that is the same */
};

void cpython_threads_init(struct cpython_threads *threads, struct cpython_objects *objects);
/* Frees what it has remembered. It stays usable. */
void cpython_threads_deinit(struct cpython_threads *threads);

/* The caller frees it. NULL for a thread that `threading` has not started. */
char *cpython_thread_name(struct cpython_threads *threads, pid_t inner_tid);
