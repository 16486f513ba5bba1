/* A file's hooks, from their search until their probes are removed. */
#pragma once

#include "hooks/search.h"
#include "kernel/kernel.h"
#include "kernel/uprobes.h"

struct hooked_file {
	struct hook_search search; /* its file is closed, and NULL, unless that has hooks */
	char *name;
	struct uprobes uprobes;
	VEC(u64) keys; /* of its hooks in the kernel's map */
	bool is_attached;
};

/* Takes over `file`, and searches it for the hooks of these events. */
void hooked_file_init(struct hooked_file *hooked, struct probe_file *file, u32 events);
void hooked_file_deinit(struct hooked_file *hooked);

/*
 * Sets the probes: in these processes and their children, or with NULL in all. `tracefs` must stay
 * open until they are removed.
 */
int hooked_file_attach(struct hooked_file *hooked, struct kernel *kernel, const pid_list *pids,
		       int tracefs);
void hooked_file_detach(struct hooked_file *hooked, struct kernel *kernel);
