/* Finds the program or library that a uprobe or USDT probe names. */
#pragma once

#include <sys/stat.h>

#include "object/object.h"
#include "script/probe.h"

struct binary {
	struct object *object;
	const char *name; /* for the names of probes */
	const char *path; /* of our descriptor */
	dev_t device;
	ino_t inode;
};

typedef VEC(struct binary *) binary_list;

/*
 * The files that the probe's first part names, which the script owns: what the target has mapped
 * under that name, else the file at that path, else a program or library in the usual folders.
 */
void binary_find(struct site_search *search, binary_list *out);
