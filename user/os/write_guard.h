/*
 * Tells that a file is written in place, if possible before that happens. The guard is a read
 * lease: whoever opens the file for writing waits until the guard has been removed.
 */
#pragma once

#include <sys/stat.h>

#include "types.h"

struct write_guard {
	int fd; /* borrowed; it is open only for reading */
	_Atomic bool
		has_lease;  /* not if the file has a writer already, or leases are not allowed */
	struct stat status; /* at the start */
};

void write_guard_init(struct write_guard *guard, int fd);
/* Lets a waiting writer go on. Closing the file does so too. Any thread may call it. */
void write_guard_deinit(struct write_guard *guard);
/* Whether a writer waits or, without a lease, has changed the file. Call it often. */
bool write_guard_has_writer(const struct write_guard *guard);
