/* A file that is opened early, to fail early, but keeps its old content until there is new. */
#pragma once

#include "base/cleanup.h"

struct destination;

/* "-" is stdout. Logs failures. */
int destination_open(const char *path, struct destination **out);
/* Without destination_begin(), the path is left as it was found. */
void destination_destroy(struct destination *destination);
DEFINE_AUTO(destination)

/* The stream to write to. The first call empties the file. */
FILE *destination_begin(struct destination *destination);
/* Flushes. Logs `error`, if it is not 0, or the stream's own, and returns it. */
int destination_finish(struct destination *destination, int error);
/* The path, or "stdout". */
const char *destination_name(const struct destination *destination);
