/* Opens and reads files that a target controls. */
#pragma once

#include "types.h"

/*
 * Opens a regular file for reading as a process whose root is `root_fd` (-1 for ours) sees it: no
 * symbolic link leads out of that root, and no FIFO or device is ever opened. Returns the
 * descriptor, or a negative errno: -EINVAL for a file that is not regular.
 */
int file_open_in_root(int root_fd, const char *path);
/* The same checks for a path of ours, such as a link in /proc. */
int file_open_regular(const char *path);

/*
 * Reads from the current position to the end into a NUL-terminated block that the caller frees.
 * Fails with -EFBIG past `limit` bytes. `size` may be NULL.
 */
int file_read_all(int fd, size_t limit, char **data, size_t *size);
/* The same for a path of ours. */
int file_read_path(const char *path, size_t limit, char **data, size_t *size);
/* The same for what file_open_in_root() opens. */
int file_read_in_root(int root_fd, const char *path, size_t limit, char **data, size_t *size);

int file_write_all(int fd, const void *data, size_t size);

/* Like `mkdir -p`. Only its owner may enter the last folder. A failure shows when it is used. */
void file_make_folders(const char *folder);
