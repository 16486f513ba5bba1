/* The JIT code of one process, from all sources, and when each piece of it was there. */
#pragma once

#include "base/hashmap.h"
#include "object/object.h"
#include "tables.h"

#define CODE_SIZE_LIMIT (1U << 30)	/* of one piece of code */
#define CODE_MEMORY_LIMIT (512UL << 20) /* for all that is kept of one process's code */

/* Where two describe one address, the later one in this list wins: it knows more. */
enum code_source {
	SOURCE_PERF_MAP,
	SOURCE_GDB,
	SOURCE_ART,
	SOURCE_JITDUMP,
	SOURCE_COUNT,
};

struct code_line {
	u64 offset; /* from the start of the code; it holds until the next line's */
	u32 line;
	u32 file; /* an offset in `code_unit.files` */
};

/* Code that comes and goes as one: a jitdump record or a symbol file. A perf map has none. */
struct code_unit {
	enum code_source source;
	u32 references;
	u64 died;      /* 0 while it is there */
	size_t memory; /* what it counts towards the limit */

	struct cfi_table *layout; /* or NULL */
	u64 bias;		  /* an address less the same one in `layout` */
	table_ref published;	  /* the kernel's copy of it, which belongs to the claims */
	bool derived;		  /* the unit is no source's, and holds only this layout */
	bool needed;		  /* by a walk, so it has an extent */

	struct object *object; /* a symbol file */

	VEC(struct code_line) lines; /* these are a jitdump's */
	VEC(char) files;
	const struct tail *dump;
	u32 dump_epoch;
	u64 bytes_at; /* in the dump */
	void *bytes;  /* once they were asked for */
};

struct code {
	struct code *next;
	struct code_unit *unit;
	struct code_unit *derived; /* NULL until its instructions were read */
	u64 start;
	u64 born; /* CLOCK_MONOTONIC; 0 if it was there before we came */
	u32 size;
	u32 serial; /* the order of arrival */
	char name[];
};

/* Memory that holds a unit's code, named or not. */
struct code_extent {
	u64 start, end;
	u64 born;
	struct code_unit *unit; /* NULL for code from a perf map */
	u32 serial;
};

/* `struct code_map map = { 0 };` is empty. */
struct code_map {
	struct hashmap chains; /* by size class and start, the newest code first */
	u32 classes;	       /* a bit for each size class that is in use */
	u32 serial;
	size_t count, count_after_expiry;
	size_t memory;

	VEC(struct code_extent) extents;
	bool extents_changed;
};

void code_map_deinit(struct code_map *map);

/* Whether code can have these bounds. */
bool code_bounds_valid(u64 start, u64 size);
/* Readers ask this before they add anything. */
bool code_map_full(const struct code_map *map);

/* `unit` may be NULL. The bounds must be valid; a long name is cut. */
void code_map_add(struct code_map *map, struct code_unit *unit, u64 start, u64 size, u64 born,
		  const char *name, size_t name_size);
void code_map_add_extent(struct code_map *map, struct code_unit *unit, u64 start, u64 size,
			 u64 born);

/*
 * The code that was at `address` at `time`. Failing that it is the first to be described there
 * later, as a JIT may run code before it tells of it. NULL if there is neither.
 */
struct code *code_map_find(const struct code_map *map, u64 address, u64 time);

/* Forgets code that was gone before `time`, once the map has grown enough to be worth it. */
void code_map_expire(struct code_map *map, u64 time);

/* All code in the order of arrival, also what was replaced. The caller frees the array. */
const struct code **code_map_list(const struct code_map *map);

/* The instructions, where the source has a copy of them; else NULL. */
const void *code_bytes(const struct code *code);
/* Adds the names and lines at an address in `code`. */
void code_symbolize(const struct code *code, u64 address, struct symbol_list *out);

enum code_source code_source_of(const struct code *code);
const char *code_source_name(enum code_source source);

/* A unit with one reference, the caller's. */
struct code_unit *code_unit_create(enum code_source source);
/* Counts the finished unit towards the map's limit, with `extra` bytes that it cannot see. */
void code_unit_charge(struct code_map *map, struct code_unit *unit, size_t extra);
void code_unit_retire(struct code_map *map, struct code_unit *unit, u64 time);
/* Drops a reference. NULL is ignored. */
void code_unit_release(struct code_map *map, struct code_unit *unit);
