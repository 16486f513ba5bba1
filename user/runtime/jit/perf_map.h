/* Reads a perf map: a line `START SIZE NAME` for each piece of code, in hexadecimal. */
#pragma once

#include "runtime/jit/code_map.h"
#include "runtime/jit/skipped.h"
#include "runtime/jit/tail.h"

#define PERF_MAP_LINE_LIMIT (64U << 10)

struct perf_map {
	struct code_map *codes;
	struct tail tail;
	struct skipped skipped;
	u64 accepted;	/* lines */
	u64 line;	/* the number of those that have ended */
	bool after_cr;	/* the last one ended in CR, so an LF belongs to it */
	bool overflown; /* the current one is past the limit, and its start is dropped */
};

/* Takes over `fd`, which was written after `since`. */
void perf_map_init(struct perf_map *map, struct code_map *codes, int fd, u64 since);
void perf_map_deinit(struct perf_map *map);

/* Adds the lines that have ended since the last call. Pauses and fails as tail_poll() does. */
int perf_map_poll(struct perf_map *map);
/* For a file that nobody writes any more: adds a last line that has no end. */
void perf_map_finish(struct perf_map *map);
/* Goes on with a file that has taken the place of this one. */
void perf_map_replace(struct perf_map *map, int fd);
void perf_map_warn(struct perf_map *map, const char *path);
