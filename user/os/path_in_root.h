/* Finds a path as a process with another root would, so that no link or ".." leads out of it. */
#pragma once

/* An O_PATH descriptor, or a negative errno. */
int path_open_in_root(int root_fd, const char *path);
/* The same without openat2(), which came with Linux 5.6. The other calls it where it must. */
int path_open_in_root_by_steps(int root_fd, const char *path);
