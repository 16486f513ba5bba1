/* The VM's list of Java threads: their names, and the way from a thread to its JavaThread. */
#pragma once

#include "runtime/hotspot/collector.h"
#include "runtime/hotspot/heap.h"

struct threads {
	const struct vm *vm;
	struct hashmap by_tid; /* to a JavaThread, as of the last reading */
	struct hashmap names;  /* by tid: the last one that was read */
	u64 read_at, list_fingerprint;
	u32 name_at;
	struct hashmap last_owners; /* by monitor: a tid */
	struct string_fields string;
	struct collector collector;
};

void threads_deinit(struct threads *threads);

/* Fills `by_tid` anew if the list may have changed, and says whether it did. */
bool threads_refresh_list(struct threads *threads);
/* The JavaThread with this id in the process's own namespace, or 0. */
u64 threads_find(struct threads *threads, pid_t tid);
/* The reverse. */
pid_t threads_tid(const struct vm *vm, u64 thread);
/* The java.lang.Thread of a JavaThread. For a carrier, that is its own. */
u64 threads_object(const struct vm *vm, u64 thread);

/*
 * The Java name of a thread, which the caller frees, or NULL. While the collector moves the name,
 * the one that was read before stands.
 */
char *threads_name(struct threads *threads, pid_t inner_tid, const char *kernel_name);
/* The offset from the thread pointer at which libc keeps the JavaThread's address, or 0. */
s16 threads_find_slot(struct threads *threads);
