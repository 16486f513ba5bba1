/*
 * Hands out the table space of tables.h, to any thread. A block is written first and published
 * afterwards.
 */
#pragma once

#include "base/cleanup.h"
#include "tables.h"

struct store;

/* Maps slab number `index`, SLAB_SIZE zeroed bytes, at `address`. */
typedef int (*store_backing)(void *arg, u32 index, void *address);

/* With no `backing`, slabs are plain memory for the host's walks alone. `limit` is in bytes. */
struct store *store_create(store_backing backing, void *arg, size_t limit);
void store_destroy(struct store *store);
DEFINE_AUTO(store)

/* A zeroed block, aligned to 32 bytes, or 0 when the space is full. */
table_ref store_alloc(struct store *store, size_t size);
/* A block with a copy of `data`, or 0. */
table_ref store_put(struct store *store, const void *data, size_t size);
/* Walks may still be reading the block, so store_collect() reuses it only later. 0 is ignored. */
void store_free(struct store *store, table_ref ref);
void store_collect(struct store *store, u64 now);

/* The block's bytes, which never move. Running walks see a write at once. */
void *store_at(const struct store *store, table_ref ref);
/* Whether `size` bytes at `ref` lie in the space. */
bool store_holds(const struct store *store, table_ref ref, size_t size);
/* The bytes in blocks that are not freed. */
size_t store_used(const struct store *store);
