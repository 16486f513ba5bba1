/*
 * The threads that do whatever may be slow, so that the thread that drains the ring never has to.
 * Jobs with the same lane and key run in the order of their posting, one at a time. Among the keys,
 * the process that has waited longest for a turn goes first.
 */
#pragma once

#include <sys/queue.h>

#include "types.h"

struct loader;

/* The most urgent first. Slow jobs in one lane never hold up another. */
enum lane {
	/*
	 * The brief first look at a process, which may be gone before the next lane gets to it. It
	 * keeps its place among its key's jobs in that lane, and brings those before it along.
	 */
	LANE_ARRIVALS,
	LANE_PROCESSES, /* what must be read from a process while it is still true */
	LANE_TABLES,	/* frame layouts, without which the kernel copies stacks */
	LANE_NAMES,	/* symbols and DWARF */
	LANE_COUNT,
};

/* Somebody among whom the loader is fair. It starts zeroed. */
struct loader_client {
	u64 served_at[LANE_COUNT];
};

struct job {
	/* On a loader thread. False if it has posted the job again, which is then not finished. */
	bool (*run)(struct job *job);
	/* In loader_collect(), in the order in which the jobs ended. */
	void (*finish)(struct job *job);
	struct loader_client *client; /* NULL for a job of the engine's own */
	bool urgent;		      /* its end makes loader_fd() readable */
	enum lane lane;		      /* set by loader_post() */
	STAILQ_ENTRY(job) link;
};

/* Logs why it fails. */
int loader_create(struct loader **out);
/*
 * Ends the threads and frees the loader. It is false, and does neither, while a job is not
 * finished: what that job uses must then not be freed either.
 */
bool loader_destroy(struct loader *loader);

/* Any thread may post. No thread is woken for the job until loader_dispatch(). */
void loader_post(struct loader *loader, enum lane lane, const void *key, struct job *job);
/* Holds back a key's jobs in LANE_PROCESSES, from before its first one until it is resumed. */
void loader_pause(struct loader *loader, const void *key);
void loader_resume(struct loader *loader, const void *key);
/*
 * Wakes or starts a thread if jobs wait. Returns how soon it should be called again, in
 * milliseconds: a job that turns out to be slow gets other threads to work around it.
 */
int loader_dispatch(struct loader *loader);

/* Finishes the jobs that have run. Only the thread that made the loader calls these. */
void loader_collect(struct loader *loader);
bool loader_is_idle(const struct loader *loader);
int loader_fd(const struct loader *loader);
/* Treats every job as urgent, or stops doing so. Returns the former setting. */
bool loader_hurry(struct loader *loader, bool hurry);
/* Dispatches, waits at most this long for any job to end, and collects. */
void loader_wait(struct loader *loader, int timeout_ms);
