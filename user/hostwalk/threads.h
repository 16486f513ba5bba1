/* What a reader remembers of the threads that it has sampled, and no perf record tells. */
#pragma once

#include "base/hashmap.h"
#include "hostwalk/published.h"
#include "hostwalk/stack_events.h"
#include "os/proc_stat.h"

struct sampled_thread {
	u64 event_id;	 /* of the first event that sampled it */
	u64 start_ticks; /* tells it from a later thread with its id */
	pid_t inner_tid;
	char name[COMM_SIZE]; /* empty if it ended before it could be asked */

	/* These are of one published image. */
	u32 image;
	u64 main_stack_top;
	u64 tls;
	u64 tls_searches; /* samples that wanted it; ever fewer of them look for it */
};

/* `struct sampled_threads threads = { 0 };` is empty. */
struct sampled_threads {
	struct hashmap by_tid;
};

void sampled_threads_deinit(struct sampled_threads *threads);
/* It lasts until the next call. */
struct sampled_thread *sampled_threads_find(struct sampled_threads *threads,
					    const struct stack_sample *sample);

/* Whether another event samples this thread too, as happens to one that starts as we attach. */
bool sampled_thread_has_other_event(struct sampled_thread *thread,
				    const struct stack_sample *sample);
/* Finds what a walk needs beside the registers. The thread pointer is only for runtimes. */
void sampled_thread_prepare(struct sampled_thread *thread, const struct stack_sample *sample,
			    const struct published_image *image, bool wants_tls);
/* Reads its line in /proc, and keeps its name. False if it is gone, or is not the one we knew. */
bool sampled_thread_update(struct sampled_thread *thread, const struct stack_sample *sample,
			   struct proc_stat *out);
