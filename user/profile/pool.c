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

/* The id of these bytes, or 0 and the key that they would get. */
static u32 look_up(const struct pool *pool, const void *data, size_t size, u64 *key)
{
	/* A target chooses its names, so two that share a hash must not become one. */
	for (*key = XXH3_64bits(data, size);; ++*key) {
		const struct hashmap_entry *entry = hashmap_find(&pool->ids, *key);

		if (!entry)
			return 0;
		if (pool_size(pool, entry->value) == size &&
		    memcmp(pool_get(pool, entry->value), data, size) == 0)
			return entry->value;
	}
}

u32 pool_find(const struct pool *pool, const void *data, size_t size)
{
	return look_up(pool, data, size, &(u64){ 0 });
}

u32 pool_add(struct pool *pool, const void *data, size_t size)
{
	u64 key;
	u32 id = look_up(pool, data, size, &key);

	if (id)
		return id;
	vec_push(&pool->items, { xdup(data, size), size });
	pool->bytes += size + MALLOC_OVERHEAD;
	return hashmap_put(&pool->ids, key)->value = pool->items.count;
}

size_t pool_memory(const struct pool *pool)
{
	return pool->bytes + pool->items.count * sizeof(struct pool_item) +
	       pool->ids.capacity * sizeof(struct hashmap_entry);
}
