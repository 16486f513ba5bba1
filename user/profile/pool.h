/* Interns blocks of bytes under dense ids from 1. `struct pool pool = { 0 };` is empty. */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"

struct pool_item {
	const void *data;
	size_t size;
};

struct pool {
	VEC(struct pool_item) items; /* id 1 comes first */
	struct hashmap ids;	     /* by hash */
	size_t bytes;
};

void pool_deinit(struct pool *pool);
/* The pool's copy never moves, is aligned for any type and is followed by a NUL. */
u32 pool_add(struct pool *pool, const void *data, size_t size);
/* The id of these bytes, or 0 if they have not been added. */
u32 pool_find(const struct pool *pool, const void *data, size_t size);
size_t pool_memory(const struct pool *pool);

static inline u32 pool_add_string(struct pool *pool, const char *text)
{
	return pool_add(pool, text, strlen(text));
}

static inline u32 pool_count(const struct pool *pool)
{
	return pool->items.count;
}

static inline const void *pool_get(const struct pool *pool, u32 id)
{
	return pool->items.items[id - 1].data;
}

static inline size_t pool_size(const struct pool *pool, u32 id)
{
	return pool->items.items[id - 1].size;
}
