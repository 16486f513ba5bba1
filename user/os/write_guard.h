/*
 * Tells that a file is written in place, if possible before that happens. The guard is a read
 * lease: whoever opens the file for writing waits until the guard has been removed.
 */
#pragma once

#include <sys/stat.h>

#include "types.h"

struct write_guard {
	int fd; /* its own, or negative */
	_Atomic bool
		has_lease;  /* not if the file has a writer already, or leases are not allowed */
	struct stat status; /* at the start */
};

/* It opens the file again: on an overlay, Linux 5.10 fails every read where a lease is held. */
void write_guard_init(struct write_guard *guard, const char *path);
/* It may be called twice. */
void write_guard_deinit(struct write_guard *guard);
/* Lets writers go on from now. Any thread may call it. */
void write_guard_release(struct write_guard *guard);
/* Whether a writer waits or, without a lease, has changed the file. Call it often. */
bool write_guard_has_writer(const struct write_guard *guard);
