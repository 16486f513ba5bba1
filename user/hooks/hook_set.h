/*
 * The files that a run has searched for hooks, and their probes. One thread at a time may use it,
 * but any may call hook_set_stop().
 */
#pragma once

#include <pthread.h>

#include "hooks/hooked_file.h"

struct searched_file {
	struct hooked_file hooked;
	bool is_mapped;	 /* by the target, since the last hook_set_forget_unmapped() */
	bool was_told;	 /* the user has had its `why` */
	bool has_failed; /* to attach */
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
 * Sets the probes that are not set yet, with `pids` as for hooked_file_attach(). `on_attached` may
 * be NULL. It logs each failure, and gives the last one.
 */
int hook_set_attach(struct hook_set *set, const pid_list *pids,
		    void (*on_attached)(const struct searched_file *file));
/*
 * Keeps the probes in these processes, where the kernel needs that or, with `always`, since they
 * may be no children of earlier ones. False if there was no need.
 */
bool hook_set_anchor(struct hook_set *set, const pid_list *pids, bool always);
/* Removes all probes, for good. */
void hook_set_stop(struct hook_set *set);
