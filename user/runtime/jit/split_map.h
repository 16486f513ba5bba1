/*
 * A hash table from a u64 to a pointer, in parts that grow and are visited one at a time. To grow
 * one table of a million keys would take several turns.
 */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"

#define SPLIT_MAP_BITS 6
#define SPLIT_MAP_PARTS (1U << SPLIT_MAP_BITS)

/* `struct split_map map = { 0 };` is empty. */
struct split_map {
	struct hashmap parts[SPLIT_MAP_PARTS];
	size_t count;
	size_t memory; /* of the parts' arrays */
};

typedef VEC(u64) key_list;

void split_map_deinit(struct split_map *map);

/* The pointer for `key`, or NULL. */
void *split_map_get(const struct split_map *map, u64 key);
/* Stores `pointer` for `key`, or with NULL removes the key. Returns what was stored before. */
void *split_map_set(struct split_map *map, u64 key, void *pointer);
/* Appends the keys of one part. */
void split_map_keys(const struct split_map *map, u32 part, key_list *out);

/* The heap that a block of `size` bytes takes, with malloc's header and rounding. */
static inline size_t heap_size(size_t size)
{
	return size ? MAX(roundup(size + 8, 16), 32) : 0;
}
