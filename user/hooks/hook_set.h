/*
 * The files that a run has searched for hooks, and their probes. One thread at a time may use it,
 * but any may call hook_set_stop().
 */
#pragma once

#include <pthread.h>

#include "hooks/hooked_file.h"
#include "hooks/probe_reach.h"
#include "os/write_guard.h"

struct searched_file {
	struct hooked_file hooked;
	struct write_guard guard; /* only if it has hooks */
	struct probe_reach reach; /* only while it has confined probes */
	bool is_mapped;		  /* by the target, since the last hook_set_forget_unmapped() */
	bool was_told;		  /* the user has had its `why` */
	bool has_failed;	  /* to attach */
};

struct hook_set {
	struct kernel *kernel;
	u32 events;	       /* a bit for each enum hooked_event */
	u32 served, explained; /* those for which a mapped file had hooks, or a `why` */
	int tracefs;

	pthread_mutex_t lock; /* guards the next two, and the files' probes */
	struct hashmap files; /* struct searched_file, by the kernel's identity of the file */
	bool is_stopped;
};

/* Logs why it fails. It needs hook_set_deinit() either way. */
int hook_set_init(struct hook_set *set, struct kernel *kernel, u32 events);
void hook_set_deinit(struct hook_set *set);

/*
 * Searches a file unless that has been done, and takes over `fd`, which may be a negative errno.
 * `root` is as for object_open(). NULL if it is no ELF file.
 */
struct searched_file *hook_set_add(struct hook_set *set, int fd, const char *path, int root);
/* Notes that the target runs the file, and says once which of its hooks are missing. */
void hook_set_note_mapped(struct hook_set *set, struct searched_file *file);
/* Removes the files that were not noted since the last call, with their probes. */
void hook_set_forget_unmapped(struct hook_set *set);
/*
 * Removes the files with hooks that are being written in place. The kernel would put their
 * breakpoints at the same offsets in the new code, and so crash whatever runs it. The writer waits
 * for this call, so make it often. False if there were none.
 */
bool hook_set_forget_written(struct hook_set *set);

/*
 * Sets the probes that are not set yet, with `pids` as for hooked_file_attach(). `on_attached` may
 * be NULL. It logs each failure, and gives the last one.
 */
int hook_set_attach(struct hook_set *set, const pid_list *pids,
		    void (*on_attached)(const struct searched_file *file));
/*
 * Keeps confined probes in the target's processes; the lists are those of probe_reach_update().
 * With `anchors_all`, each process gets an anchor even if the kernel does not need that.
 */
void hook_set_follow(struct hook_set *set, const pid_list *pids, const fork_list *forks,
		     bool anchors_all);
/* Removes all probes, for good. */
void hook_set_stop(struct hook_set *set);
