/* Reads one value from a bbolt database, such as containerd's, while its owner goes on writing. */
#pragma once

#include "types.h"

/*
 * `path` has the names of the nested buckets, the key and then NULL. The caller frees `value`.
 * Gives -ENOENT if there is none, -EINVAL for a damaged file, and -EAGAIN if writes never paused.
 */
int bolt_read(int fd, const char *const *path, u8 **value, size_t *size);
