/* A folder that one agent has locked. Others may remove it, rename it or mount over it. */
#pragma once

#include <time.h>

#include "types.h"

struct folder {
	const char *path;
	int fd, lock_fd; /* -1 while it is closed */
	struct timespec seen_change;
};

/* Makes the folder at `path` if it is missing, and locks it. -EBUSY if another agent has. */
int folder_open(struct folder *folder);
void folder_close(struct folder *folder);
/* Why folder_open() failed, in words. */
const char *folder_problem(int err);

/* Whether it is open, and its path still leads to it. */
bool folder_is_at_path(const struct folder *folder);
/* Whether it is open, and has been removed. */
bool folder_is_removed(const struct folder *folder);
/* Takes the lock again if its file was removed. -EBUSY if another agent was faster. */
int folder_keep_lock(struct folder *folder);
/* Whether a file has come or gone since the last call. */
bool folder_has_changed(struct folder *folder);
