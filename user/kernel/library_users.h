/* Finds the programs and libraries on this machine that are linked with a library. */
#pragma once

#include "kernel/probe_files.h"

typedef VEC(char *) path_vec;

/*
 * Appends their paths, which the caller frees. It looks at what the running processes have mapped,
 * and into the system's folders. Returns false, early, if there are more than `limit`.
 */
bool library_find_users(struct object *library, size_t limit, path_vec *out);
