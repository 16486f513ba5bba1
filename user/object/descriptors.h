/*
 * Lets an object go of its files while it keeps what it has read from them. An open file keeps its
 * volume from being unmounted, and a deleted one's space from being freed.
 */
#pragma once

#include "object/object.h"

/* Nothing may be asked of the object until it is reopened. The caller has locked it, for both. */
void object_close_files(struct object *object);
/* `fd` is the same file, unchanged, and stays the caller's. `root_fd` is as for object_open(). */
void object_reopen_files(struct object *object, int fd, int root_fd);
