/* Source lines and inlined calls from DWARF, through libdw. */
#pragma once

#include "object/elf_file.h"

#define INLINE_DEPTH_LIMIT 64

/* A function at an address, and the line that it has reached. The strings may be NULL. */
struct source_frame {
	const char *name; /* as stored */
	const char *file;
	u32 line;
};

struct lines;

/*
 * The heap that lines_create() would take; 0 if `file` has no DWARF, too much, or lacks the
 * `shared` file that dwz made for it. Then lines_create() gives NULL.
 */
size_t lines_cost(const struct elf_file *file, const struct elf_file *shared);
struct lines *lines_create(const struct elf_file *file, const struct elf_file *shared);
void lines_destroy(struct lines *lines);
size_t lines_memory(const struct lines *lines);

/* Fills `frames`, innermost first, and returns their number. The strings belong to `lines`. */
size_t lines_find(struct lines *lines, u64 address, struct source_frame frames[INLINE_DEPTH_LIMIT]);
