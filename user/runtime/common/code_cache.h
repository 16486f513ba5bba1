/*
 * A runtime's copies of what names its frames, such as methods and scripts. A copy saves reading
 * the target again, and still names a frame after the target has freed the original.
 */
#pragma once

#include "base/hashmap.h"

/* The usual `limit`. */
#define CODE_CACHE_LIMIT (32 << 20)

/* Set the first two members, and leave the others zero. */
struct code_cache {
	void (*destroy)(void *code);
	size_t limit; /* when the copies pass this size, all are dropped, to be read again */
	struct hashmap codes;
	size_t bytes;
};

/*
 * An address alone is no key, since a runtime gives a dead method's memory to the next one. So
 * `identity` is whatever tells the two apart. The result is NULL if there is no such copy.
 */
void *code_cache_find(const struct code_cache *cache, u64 address, u64 identity);
/* Takes over `code`, which holds about `bytes`, and returns it. It may destroy all other copies. */
void *code_cache_add(struct code_cache *cache, u64 address, u64 identity, void *code, size_t bytes);
/* Destroys all copies. The cache stays usable, and holds no memory. */
void code_cache_clear(struct code_cache *cache);

/* Roughly the heap that a hash table holds, without what its entries point to. */
static inline size_t table_memory(const struct hashmap *table)
{
	return table->capacity * sizeof(*table->entries);
}

static inline size_t code_cache_memory(const struct code_cache *cache)
{
	return cache->bytes + table_memory(&cache->codes);
}
