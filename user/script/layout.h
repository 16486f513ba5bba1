/* What generated code and user space share: map entries, site rows, the control block. */
#pragma once

#include "call_guard.h"
#include "script/ast.h"

/* The maps that generated code refers to. A script's own maps follow, in order. */
enum map_slot {
	SLOT_CONTROL,
	SLOT_FRAMES,
	SLOT_SITES,
	SLOT_EVENTS,
	SLOT_KSTACKS,
	SLOT_FIRST_MAP,
	SLOT_COUNT = SLOT_FIRST_MAP + SCRIPT_MAX_MAPS,
};

/* The functions of the prebuilt unwinder that generated code calls. */
enum external {
	EXTERNAL_IN_TARGET,
	EXTERNAL_PID_TID,
	EXTERNAL_COOKIE,
	EXTERNAL_USTACK,
	EXTERNAL_GUARD_CALL,
	EXTERNAL_CALL_ID,
	EXTERNAL_USYM,
	EXTERNAL_PARENT_PID,
	EXTERNAL_COUNT,
};

/*
 * A run of a block keeps its variables and temporaries in a frame, since the unwinder needs
 * nearly all of the BPF stack. A uprobe can be preempted or interrupted by other runs on its CPU.
 */
#define FRAMES_PER_CPU 16

/* The start of every frame. Variables and temporaries follow. */
enum {
	FRAME_CLAIMED = 0,
	FRAME_USTACK = 8,   /* the key from this run's walk, so that it walks once */
	FRAME_WORD = 16,    /* a word on its way in or out of a helper */
	FRAME_TURNS = 24,   /* that this run's loops have taken */
	FRAME_LEAVING = 32, /* a loop's body has ended the run */
	FRAME_HEADER_SIZE = 40,
};

/* What `ustack` gives in a task whose stack is not walked, since it is outside the target. */
#define USTACK_OUTSIDE 1

/* The places in a script that have a counter of failed reads. The last stands for all further ones.
 */
#define READ_PLACES 256

/* The value of a map entry that holds a number. */
struct cell {
	u64 value;
	u64 count; /* min, max, avg and stats */
};

struct script_control {
	u64 active; /* probes other than BEGIN and END do nothing without it */
	u64 exited;
	u64 exit_status;
	u64 start_ns;
	u64 child_pid;
	struct cell zero; /* the value of a new entry */
	u64 lost_events;
	u64 lost_runs; /* no frame was free */
	u64 cut_runs;  /* their loops reached the limit on turns */
	u64 failed_signals;
	u64 failed_reads[READ_PLACES];
	struct call_counts calls;
	u64 lost_updates[SCRIPT_MAX_MAPS];
	u64 locks[SCRIPT_MAX_MAPS];  /* used only where the kernel lacks atomic instructions */
	u64 epochs[SCRIPT_MAX_MAPS]; /* see map_has_epochs() */
};

/* A site's row: its variants, then its name, then its function's name. */
#define SITE_ROW_NAME (SCRIPT_MAX_ARGUMENTS * sizeof(u16))

static inline u32 site_row_function(const struct script *script)
{
	struct type name = type_string(script->probe_name_length);

	return SITE_ROW_NAME + type_slot_size(&name);
}

static inline u32 site_row_size(const struct script *script)
{
	struct type function = type_string(script->function_name_length);

	return site_row_function(script) + type_slot_size(&function);
}

static inline bool map_is_histogram(const struct map *map)
{
	return map->kind == MAP_HIST || map->kind == MAP_LHIST;
}

/* @map[(a, b)] and @map[$pair] mean @map[a, b]. */
static inline bool element_has_tuple_key(const struct node *element)
{
	const struct node *key = element->args;

	return element->arg_count == 1 && key->type.kind == TYPE_TUPLE && !key->type.names &&
	       key->type.count > 1;
}

/* Where key number `index` starts. A histogram's bucket comes after the last key. */
static inline u32 map_key_offset(const struct map *map, u32 index)
{
	u32 offset = 0;

	for (u32 i = 0; i < index; i++)
		offset += type_slot_size(&map->keys[i]);
	return offset;
}

/* A map without keys has one entry, under a word of zeros. */
static inline u32 map_keys_end(const struct map *map)
{
	return map_key_offset(map, map->key_count) +
	       (map_is_histogram(map) || !map->key_count ? 8 : 0);
}

/*
 * A probe finds an entry and then adds to it, so an entry that is removed in between loses the
 * update. Where that would show, keys end in the number of clear()s so far: user space raises it,
 * waits for the runs under way, and then takes entries that no probe can reach any more.
 */
static inline bool map_has_epochs(const struct map *map)
{
	return map->printed && map->cleared;
}

static inline u32 map_key_size(const struct map *map)
{
	return map_keys_end(map) + (map_has_epochs(map) ? sizeof(u64) : 0);
}

static inline bool map_counts_updates(const struct map *map)
{
	return map->kind >= MAP_MIN && map->kind <= MAP_STATS;
}

static inline u32 map_value_size(const struct map *map)
{
	return map_counts_updates(map) ? sizeof(struct cell) : type_slot_size(&map->value);
}

/*
 * min() and max() store their value XORed with this mask. That turns both into an unsigned
 * maximum, for which the zero of a new entry is the right start.
 */
static inline u64 map_extreme_mask(const struct map *map)
{
	return map->kind == MAP_MAX ? (u64)INT64_MIN : (u64)INT64_MAX;
}

/*
 * Bucket 0 of either histogram holds what lies below its range. hist() then has one bucket for 0
 * and 2^bits for each power of two; lhist() has these, then one for what lies above.
 */
static inline s64 range_buckets(const struct linear_range *range)
{
	return (range->max - range->min + range->step - 1) / range->step;
}
