/* A map's entries, ready to print: named, merged where their keys read the same, and sorted. */
#pragma once

#include "profile/pool.h"
#include "script/render.h"

#define KEY_INDENT 4
#define VALUE_INDENT 8

struct bucket {
	u64 index, count;
};

struct row {
	const struct table *table;
	const u8 *key; /* as the kernel had it, in one of the merged entries */
	const char *key_texts[SCRIPT_MAX_KEYS];
	const char *text;	    /* the value, if it is not an integer */
	const u8 *value;	    /* from which that text was made */
	struct cell cell;	    /* of a histogram, the value is its number of events */
	VEC(struct bucket) buckets; /* in order, without the empty ones at either end */
};

struct table {
	const struct map *map;
	struct renderer *renderer;
	struct entries entries;
	struct pool texts;
	VEC(struct row) rows; /* smallest first */
};

/* Takes over `entries`. With `by_process`, stacks of differently named processes stay apart. */
void table_init(struct table *table, const struct map *map, struct entries entries,
		struct renderer *renderer, bool by_process);
void table_deinit(struct table *table);

/* Keeps the `top` largest rows and divides their values. 0 means neither. */
void table_reduce(struct table *table, u64 top, u64 divisor);

/* The number that a row stands for: its count, sum, mean, extreme or value. */
u64 row_number(const struct row *row);

/* The values that fall into a bucket. Either end can be open. */
struct bucket_bounds {
	bool has_min, has_max;
	s64 min, max;
};

struct bucket_bounds bucket_bounds(const struct map *map, u64 index);
