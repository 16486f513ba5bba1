/* A hash table from any u64 to a number or a pointer. `struct hashmap map = { 0 };` is empty. */
#pragma once

#include "types.h"

struct hashmap_entry {
	u64 key;
	union {
		u64 value;
		void *pointer;
	};
	bool used;
};

struct hashmap {
	struct hashmap_entry *entries;
	size_t count, capacity;
};

void hashmap_deinit(struct hashmap *map);
/* The same, after free() of every entry's pointer. */
void hashmap_deinit_and_free(struct hashmap *map);

/* Entries move when one is added or removed. The symbol is renamed, since libbpf.a has it too. */
struct hashmap_entry *hashmap_find(const struct hashmap *map, u64 key) __asm__("hashmap_find_u64");
/* The entry for `key`; a new one has the value 0. */
struct hashmap_entry *hashmap_put(struct hashmap *map, u64 key);
/* Begins to fetch the place of `key` into the CPU's caches. */
void hashmap_prefetch(const struct hashmap *map, u64 key);
void hashmap_remove(struct hashmap *map, u64 key);

/* The pointer stored for `key`, or NULL. */
static inline void *hashmap_get(const struct hashmap *map, u64 key)
{
	const struct hashmap_entry *entry = hashmap_find(map, key);

	return entry ? entry->pointer : NULL;
}

/* The first entry after `entry`, or after NULL the first of all. */
struct hashmap_entry *hashmap_next(const struct hashmap *map, struct hashmap_entry *entry);

/* The map must not change in the loop. */
#define hashmap_for_each(entry, map)                                                               \
	for (struct hashmap_entry *entry = hashmap_next(map, NULL); entry;                         \
	     entry = hashmap_next(map, entry))
