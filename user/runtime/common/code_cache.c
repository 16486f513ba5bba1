#include "runtime/common/code_cache.h"

#include <xxhash.h>

/* What malloc adds to the few blocks of one copy. */
#define ALLOCATION_OVERHEAD 64

static u64 key_of(u64 address, u64 identity)
{
	const u64 parts[] = { address, identity };

	return XXH3_64bits(parts, sizeof(parts));
}

void *code_cache_find(const struct code_cache *cache, u64 address, u64 identity)
{
	return hashmap_get(&cache->codes, key_of(address, identity));
}

void *code_cache_add(struct code_cache *cache, u64 address, u64 identity, void *code, size_t bytes)
{
	struct hashmap_entry *entry;

	if (code_cache_memory(cache) > cache->limit)
		code_cache_clear(cache);
	entry = hashmap_put(&cache->codes, key_of(address, identity));
	if (entry->pointer)
		cache->destroy(entry->pointer);
	cache->bytes += bytes + ALLOCATION_OVERHEAD;
	return entry->pointer = code;
}

void code_cache_clear(struct code_cache *cache)
{
	hashmap_for_each(entry, &cache->codes)
		cache->destroy(entry->pointer);
	hashmap_deinit(&cache->codes);
	cache->bytes = 0;
}
