/* Follows the target's processes through fork, exec, mmap and exit, and publishes their tables. */
#pragma once

#include "base/hashmap.h"
#include "engine/subject.h"
#include "kernel/kernel.h"

struct tracker;

struct tracked {
	struct subject subject;

	/* The namer's caches, which hold profile ids. Their entries are blocks to free(). */
	struct hashmap frames;
	struct hashmap contexts;
	u64 contexts_at, remapped_at;
	u32 naming_era; /* changes when names that were cached may no longer hold */
	u32 holds;	/* samples that wait for a name keep it alive */

	u32 published;	 /* the generation in the kernel, or 0 */
	bool inherited;	 /* the kernel may have given it its parent's tables */
	bool superseded; /* a fork or exec that is still in the queue ends it */
	u64 published_at, checked_at;
	bool scanned, listed, thread_exited, told_32_bit;
};

enum eagerness {
	EAGER_NEVER, /* nothing is read from a process before it is sampled */
	EAGER_VMS, /* files are held at once; a process that was named or has a VM is made ready */
	EAGER_ALL, /* every process is */
};

/* Logs why it fails. */
int tracker_create(struct kernel *kernel, struct file_cache *files, int epoll_fd,
		   enum eagerness eagerness, struct tracker **out);
void tracker_destroy(struct tracker *tracker);

/* Follows a process and its new children, or with pid 0 the machine. Logs why it fails. */
int tracker_follow(struct tracker *tracker, pid_t pid);
/* Makes a running process ready, and loads its tables until `deadline`. */
void tracker_prepare(struct tracker *tracker, pid_t pid, u64 deadline);
/* Gives the kernel the tables that were built since the last time. */
void tracker_publish(struct tracker *tracker, struct tracked *tracked);

/* The image that the process had at `time`. Times must rise, give or take a little. */
struct tracked *tracker_find(struct tracker *tracker, pid_t pid, u64 time);
/* The same for a sample that the kernel walked with no tables, and so may know better than we. */
struct tracked *tracker_find_unknown(struct tracker *tracker, pid_t pid, u64 time);

/* All samples up to `time` are handled: catches up with the processes, and publishes. */
void tracker_advance(struct tracker *tracker, u64 time);

void tracker_forget_names(struct tracker *tracker);
/* Appends the processes that run. */
void tracker_pids(const struct tracker *tracker, pid_list *out);
size_t tracker_count(const struct tracker *tracker);
