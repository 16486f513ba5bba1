/* The JIT code of one process, from all sources, and when each piece of it was there. */
#pragma once

#include "object/object.h"
#include "runtime/jit/split_map.h"
#include "runtime/jit/turn.h"
#include "tables.h"

#define CODE_SIZE_LIMIT (1U << 30)	/* of one piece of code */
#define CODE_MEMORY_LIMIT (512UL << 20) /* the most that a map ever holds */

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
	u32 extent_count;
	bool derived;	     /* the unit is no source's, and holds only this layout */
	bool needed;	     /* by a walk, so it has an extent */
	bool listed;	     /* one reference is that of a descriptor's entry */
	bool was_symbolized; /* through `object` */

	struct object *object; /* a symbol file */

	VEC(struct code_line) lines; /* these are a jitdump's */
	VEC(char) files;
	const struct tail *dump;
	u32 dump_epoch;
	u32 bytes_size;
	u64 bytes_at; /* in the dump */
	void *bytes;  /* once they were asked for */
};

enum code_use {
	CODE_UNUSED,
	CODE_SAMPLED,
	/* Sampled, and no other code hides any part of it, so it may outlive newer code. */
	CODE_PROTECTED,
};

struct code {
	struct code *next;
	struct code_unit *unit;
	struct code_unit *derived; /* NULL until its instructions were read */
	u64 start;
	u64 born; /* CLOCK_MONOTONIC; 0 if it was there before we came */
	u32 size;
	u32 serial; /* the order of arrival */
	u8 use;	    /* an enum code_use */
	char name[];
};

/* Memory that holds a unit's code, named or not. */
struct code_extent {
	u64 start, end;
	u64 born;
	struct code_unit *unit; /* NULL for code from a perf map */
	u32 serial;
	u32 met; /* 0 unless a walk has asked for it, and higher if one did so later */
};

struct protected_code {
	u64 start;
	struct code *code;
};

/* What a sweep frees. Each depth includes those before it. */
enum sweep_depth {
	SWEEP_NONE,
	SWEEP_HISTORY, /* code that is gone */
	SWEEP_DETAIL,  /* the lines and symbol files of code that no sample has hit */
	SWEEP_NAMES,   /* those of all code, and the oldest code that is not protected */
};

/* A visit to all code, which takes many turns. See sweep.h. */
struct code_sweep {
	enum sweep_depth depth;
	bool makes_room;
	u64 time;   /* code that was gone by then is history */
	u32 cutoff; /* at SWEEP_NAMES, the serial of the newest code that goes */

	u32 next_part;
	key_list keys;		/* the chains that are left in this part, from the last */
	struct code *last_kept; /* in the current chain */
	struct hashmap newer;	/* the largest code so far at each start in it */
};

/* `struct code_map map = { 0 };` is empty, and is filled in one go. */
struct code_map {
	struct split_map chains; /* by size class and start, the newest code first */
	u32 classes;		 /* a bit for each size class that is in use */
	enum code_source best_source;
	u32 serial;
	size_t count, count_after_sweep;
	size_t memory;			      /* of its code and units */
	VEC(struct protected_code) protected; /* sorted; they never overlap */

	/*
	 * With a limit, readers pause at it until a sweep has made room, and at the end of the
	 * turn. Without one they never pause, and skip what does not fit in CODE_MEMORY_LIMIT.
	 */
	size_t limit;
	size_t reserved; /* what a paused reader needs below the limit */
	struct turn turn;

	struct code_sweep sweep;
	u64 history_from;     /* code that was there before this time may have been forgotten */
	u64 names_dropped_at; /* when the last sweep of names began, or 0 */
	u64 names_dropped;
	bool warned_of_damage; /* in a symbol file, of which there may be any number */

	VEC(struct code_extent) extents;
	size_t extent_layouts; /* the bytes in their units' layouts */
	size_t published;      /* and in the store's copies of those */
	u32 last_met;
	bool extents_changed;
	/*
	 * There were too many extents, and the readers have not caught up since. Most new ones will
	 * go in a moment, and to publish them would only fill the store with freed blocks.
	 */
	bool flooded;
};

void code_map_deinit(struct code_map *map);

/* Whether code can have these bounds. */
bool code_bounds_valid(u64 start, u64 size);

/* The heap that the map holds, and the most that it may. */
size_t code_map_memory(const struct code_map *map);
size_t code_map_limit(const struct code_map *map);
bool code_map_full(const struct code_map *map);
/* Whether readers must skip new code. */
bool code_map_refuses(const struct code_map *map);
/* Whether readers must wait for a sweep, or for the claims to be updated. */
bool code_map_needs_room(const struct code_map *map);

/* `unit` may be NULL. The bounds must be valid; a long name is cut. */
void code_map_add(struct code_map *map, struct code_unit *unit, u64 start, u64 size, u64 born,
		  const char *name, size_t name_size);
/* For the sweep: frees code that is in no chain any more. */
void code_map_free(struct code_map *map, struct code *code);

/* The unit's layout must not change afterwards. */
void code_map_add_extent(struct code_map *map, struct code_unit *unit, u64 start, u64 size,
			 u64 born);
/* Past this many, or this many bytes of layouts, the claims let most extents go. */
size_t code_map_extent_limit(const struct code_map *map);
size_t code_map_layout_limit(const struct code_map *map);
bool code_map_has_too_many_extents(const struct code_map *map);

/*
 * The code that was at `address` at `time`. Failing that it is the first to be described there
 * later, as a JIT may run code before it tells of it. NULL if there is neither, or if the right
 * answer may be code that a sweep has dropped.
 */
struct code *code_map_find(const struct code_map *map, u64 address, u64 time);
/* Notes that a sample was named by `code`, which makes it the last to be dropped. */
void code_map_note_sample(struct code_map *map, struct code *code);
/* Makes all code as likely to be dropped as that which no sample has hit. */
void code_map_unprotect_all(struct code_map *map);

/* Whether the code's unit had been retired by then. */
bool code_is_gone_by(const struct code *code, u64 time);
/* Whether the running sweep is going to drop the code, which is then not found any more. */
bool code_is_cut_off(const struct code_map *map, const struct code *code);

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
/* Counts what the unit holds now towards the map's limit, with `extra` bytes that it cannot see. */
void code_unit_charge(struct code_map *map, struct code_unit *unit, size_t extra);
void code_unit_retire(struct code_map *map, struct code_unit *unit, u64 time);
/* Frees its lines, its symbol file and its copy of the instructions. Names and layout stay. */
void code_unit_drop_detail(struct code_map *map, struct code_unit *unit);
/* Drops a reference. NULL is ignored. */
void code_unit_release(struct code_map *map, struct code_unit *unit);
