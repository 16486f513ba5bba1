/* Finds and follows the files in which a process describes its code: a perf map, and jitdumps. */
#pragma once

#include "runtime/jit/jitdump.h"
#include "runtime/jit/perf_map.h"
#include "target/process.h"

#define JITDUMP_COUNT_LIMIT 8

struct dump_file {
	char *path; /* in the target */
	u64 device, inode;
	bool open;
	const char *problem; /* why it is not read, or NULL */
};

struct dumps {
	struct process *process;
	struct code_map *codes;
	u64 started_at; /* of the process's image */

	struct dump_file map_file;
	struct perf_map map;
	u64 map_sought_at;

	struct mapped_dump *mapped[JITDUMP_COUNT_LIMIT];
	size_t mapped_count;
	struct hashmap examined; /* mapped files, by device and inode */
};

void dumps_init(struct dumps *dumps, struct process *process, struct code_map *codes);
void dumps_deinit(struct dumps *dumps);

/* Takes up a mapping that holds no ELF object, if it is of a jitdump. */
void dumps_examine(struct dumps *dumps, const struct mapping *mapping);
/* Looks for the perf map, and reads what is new in all files, as far as the turn allows. */
void dumps_poll(struct dumps *dumps);
/* Whether a file has more to read than the last poll could take. */
bool dumps_are_behind(const struct dumps *dumps);
/* The time up to which all that was written to the files of one source has been read. */
u64 dumps_read_until(const struct dumps *dumps, enum code_source source);
/* The heap that the readers hold, apart from the code map. */
size_t dumps_memory(const struct dumps *dumps);
/* Whether a file is being read, which may yet name more code. */
bool dumps_active(const struct dumps *dumps);
void dumps_describe(const struct dumps *dumps, FILE *out);
