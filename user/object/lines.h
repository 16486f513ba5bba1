/* Source lines and inlined calls from DWARF, through libdw. */
#pragma once

#include "object/dwarf_entry.h"
#include "object/elf_file.h"

#define INLINE_DEPTH_LIMIT 64

/* A function at an address, and the line that it has reached. The strings may be NULL. */
struct source_frame {
	const char *name; /* as stored */
	const char *file;
	u32 line;
	u32 first_line;		/* of the function; 0 if unknown */
	const char *first_file; /* in which the function begins, if that is not `file` */
};

struct lines;

/* Where an object's DWARF is. All of it is borrowed for as long as the lines last. */
struct dwarf_sources {
	const struct elf_file *file;
	const struct elf_file *shared; /* what dwz took out of it, or NULL */
	/* Split units are sought beside `path`, under `root_fd` (unless negative) and then ours. */
	const char *path; /* NULL to seek none */
	int root_fd;
	bool with_locations; /* of variables */
};

/* Whether some of its DWARF may be in .dwo files or in a .dwp package. */
bool lines_may_be_split(const struct elf_file *file);
/* The heap that lines_create() would take, beyond a little. */
size_t lines_cost(const struct dwarf_sources *sources);
/* NULL if the file has no DWARF. */
struct lines *lines_create(const struct dwarf_sources *sources);
void lines_destroy(struct lines *lines);
size_t lines_memory(const struct lines *lines);

/* Fills `frames`, innermost first, and returns their number. The strings belong to `lines`. */
size_t lines_find(struct lines *lines, u64 address, struct source_frame frames[INLINE_DEPTH_LIMIT]);
/* The entry of the function at an address. False also if it is in a split unit. */
bool lines_find_function(struct lines *lines, u64 address, Dwarf_Die *out);
/* Appends the top entry of each unit, also of those that dwz took out. */
void lines_list_units(const struct lines *lines, dwarf_entry_list *out);
/* The first thing that was found to be missing or unreadable, with its remedy; or NULL. */
const char *lines_problem(const struct lines *lines);
