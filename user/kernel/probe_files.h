/* Finds the program or library that a uprobe or USDT probe names. */
#pragma once

#include <sys/stat.h>

#include "object/object.h"
#include "os/procfs.h"

/* Where probes are looked for. */
struct probe_scope {
	pid_list pids;	     /* running targets, whose mappings and roots come first */
	const char *command; /* the program that will be launched */
	int tracefs;	     /* its root folder, or a negative errno */
};

struct probe_file {
	struct object *object;
	char *name; /* for the names of probes */
	char *path; /* of our descriptor */
	dev_t device;
	ino_t inode;
};

typedef VEC(struct probe_file *) probe_file_list;

/*
 * Appends to `found` the files that `wanted` names: what the target has mapped under that name,
 * else the file at that path, else a program or library in the usual folders. They belong to
 * `opened`, which holds each file once. If there is none, it returns why, in a message that the
 * caller frees.
 */
char *probe_files_find(probe_file_list *opened, const struct probe_scope *scope, const char *wanted,
		       probe_file_list *found);
void probe_files_close(probe_file_list *opened);
