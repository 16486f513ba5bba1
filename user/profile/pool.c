#include "profile/pool.h"

#include <xxhash.h>

#define MALLOC_OVERHEAD 16

void pool_deinit(struct pool *pool)
{
	vec_for_each(item, &pool->items)
		free((void *)item->data);
	vec_free(&pool->items);
	hashmap_deinit(&pool->ids);
	pool->bytes = 0;
}

u32 pool_add(struct pool *pool, const void *data, size_t size)
{
	/* A target chooses its names, so two that share a hash must not become one. */
	for (u64 key = XXH3_64bits(data, size);; key++) {
		struct hashmap_entry *entry = hashmap_put(&pool->ids, key);

		if (!entry->value) {
			vec_push(&pool->items, { xdup(data, size), size });
			pool->bytes += size + MALLOC_OVERHEAD;
			entry->value = pool->items.count;
			return entry->value;
		}
		if (pool_size(pool, entry->value) == size &&
		    memcmp(pool_get(pool, entry->value), data, size) == 0)
			return entry->value;
	}
}

size_t pool_memory(const struct pool *pool)
{
	return pool->bytes + pool->items.count * sizeof(struct pool_item) +
	       pool->ids.capacity * sizeof(struct hashmap_entry);
}
