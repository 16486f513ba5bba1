/*
 * One program image that the engine follows. It has two halves. The drain, which is the thread that
 * calls the engine, keeps the names that it has learned. The subject belongs to the loader, and the
 * drain reaches it only by posting a job, so it never waits for that process or its files.
 */
#pragma once

#include "base/hashmap.h"
#include "engine/services.h"
#include "engine/subject.h"

/* Records of the sideband that change one image. They own their paths. */
typedef VEC(struct sideband_record) record_list;

struct new_mapping {
	u64 start, end;
};

/* How one image's parked tasks have been looked at; see tasks.h. */
struct task_looks {
	u64 counted_until; /* the time before this has its samples */
	u64 due_at;
	u64 empty_since;    /* the last look that found places for tasks, or the first of all */
	u64 cost;	    /* the CPU time of a look, smoothed */
	size_t place_limit; /* how many places a look can afford, or 0 if that is unknown */
	bool is_posted, has_places, was_partial, has_warned;
};

struct tracked {
	struct services *services;
	pid_t pid;
	struct loader_client client;
	_Atomic u32 jobs;	   /* that are not finished; it is not freed before they are */
	_Atomic u64 ended_at;	   /* by exit or exec; 0 while it runs */
	_Atomic u64 working_since; /* when the job that has its subject began, or 0 */

	/* The loader's half. */
	struct subject subject;
	bool scanned;	      /* all its mappings are known */
	u64 recovered_until;  /* older records were overtaken by a look at /proc after a loss */
	u64 checked_code_kib; /* these two as of the last look for unloaded libraries */
	u32 checked_changes;
	u32 mappings_weighed; /* `mapping_changes` when eagerness was last decided */
	size_t charged;
	u64 names_dropped;
	u64 *answered; /* the keys of recent lasting answers; see lookup.c */

	/* Under `services->publishing`. */
	u32 published;	  /* the generation in the kernel, or 0 */
	bool inheritable; /* the kernel gives those tables to a child too */
	bool inherited;	  /* the kernel may have given it its parent's tables */
	bool superseded;  /* a fork or exec that is still in the queue ends it */
	u64 published_at;

	/* The drain's half, from here on. The entries of `frames` are blocks to free(). */
	struct hashmap frames, contexts;
	size_t names_bytes;
	u32 naming_era, context_era; /* each changes when what was cached may no longer hold */
	u64 contexts_at;

	u64 began_at, first_sampled_at;
	bool began_by_exec;
	u64 cgroup; /* of its last sample */
	struct task_looks tasks;
	u32 image;	/* as its samples give it; 0 before the first */
	pid_t relative; /* a forebear that is likely to outlive it, and to have the same root */

	u64 lost_since, lost_until; /* of the records that may be missing; the first is 0 if none */
	u64 unload_checked_at;
	bool may_unload;     /* it may hold the file of a library that can be unloaded */
	record_list records; /* that have not been posted yet */
	VEC(struct new_mapping) unconfirmed; /* new mappings, which may have replaced older ones */
	u64 remapped_at;		     /* when the last one did */
	u32 first_generation;		     /* older tables are another image's */
	u32 remapped_generation;	     /* tables up to this one had code that is gone */

	/* For late_labels.c. */
	struct labels_job *labels_job; /* the one that is under way, or NULL */
	u64 labels_since;    /* the kernel can read its threads' labels; 0 if it has none */
	bool labels_checked; /* it has mapped no file since that was asked */

	TAILQ_HEAD(, pending_sample) waiting;
	size_t waiting_bytes;
	u64 oldest_waiting; /* the time of the first of those */

	/* Since when its tables in the kernel may refer to freed table space, or 0. */
	u64 unsettled_since;
	u64 caught_up_at;
	u64 thread_exited_at, check_liveness_at;
	u32 catch_ups; /* that are posted */
	bool needs_catch_up, has_replaced;
	bool sampled, listed, told_32_bit;
};

typedef VEC(struct tracked *) tracked_list;

/* A job for one image. It is the first member of a block that is freed when it has finished. */
struct process_job {
	struct job job;
	struct tracked *tracked;
	/* False if it has passed the job on, with tracked_pass_on(). */
	bool (*run)(struct process_job *job);
	void (*finish)(struct process_job *job); /* optional */
	bool has_subject;
};

struct tracked *tracked_create(struct services *services, pid_t pid, u64 time);
/* Frees the loader's half. That may wait for files, so the drain has a job do it. */
void tracked_close(struct tracked *tracked);
void tracked_destroy(struct tracked *tracked);

/* Posts a new job. With a `file`, it runs in `lane` and must not touch the subject. */
void tracked_post(struct tracked *tracked, struct process_job *job, enum lane lane,
		  const struct shared_file *file);
/* The same from within the job's own `run`, which must not touch the job afterwards. */
void tracked_pass_on(struct process_job *job, enum lane lane, const struct shared_file *file);

/* For a job that has the subject: reads its mappings from /proc, unless records told them all. */
void tracked_scan(struct tracked *tracked);
/* For a job that has the subject: makes it ready for a sample to be walked or named. */
void tracked_open(struct tracked *tracked);
/* For a job that has the subject: gives the kernel its tables and its files as they are now. */
void tracked_publish(struct tracked *tracked);
/* Takes its tables out of the kernel. Any thread may call it. */
void tracked_withdraw(struct tracked *tracked);

void tracked_forget_names(struct tracked *tracked);
void tracked_forget_contexts(struct tracked *tracked);
