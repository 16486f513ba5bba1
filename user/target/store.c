#include "target/store.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/log.h"
#include "base/threads.h"
#include "base/vec.h"

#define ALIGNMENT 32
/* A walk takes microseconds, but one in a uprobe can be preempted. */
#define REUSE_DELAY (500 * MILLISECOND)

struct extent {
	u64 start, end;
};

struct freed_block {
	struct extent extent;
	u64 time;
};

struct store {
	pthread_mutex_t lock;
	u8 *base;
	size_t slab_limit;
	_Atomic size_t slab_count, used;
	store_backing backing;
	void *arg;
	VEC(struct extent) vacant;
	VEC(struct freed_block) freed;
	struct hashmap sizes; /* by reference */
};

struct store *store_create(store_backing backing, void *arg, size_t limit)
{
	struct store *store = xcalloc(1, sizeof(*store));

	pthread_mutex_init(&store->lock, NULL);
	store->backing = backing;
	store->arg = arg;
	store->slab_limit = MIN(howmany(limit, SLAB_SIZE), SLAB_LIMIT);
	/* Slabs lie side by side here, so the host reads a long block as one. */
	store->base = mmap(NULL, store->slab_limit * SLAB_SIZE,
			   backing ? PROT_NONE : PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (store->base == MAP_FAILED) {
		log_warning(
			"cannot reserve address space for unwind tables: %m; raise `ulimit -v`");
		store->slab_limit = 0;
	}
	return store;
}

void store_destroy(struct store *store)
{
	if (store->slab_limit)
		munmap(store->base, store->slab_limit * SLAB_SIZE);
	vec_free(&store->vacant);
	vec_free(&store->freed);
	hashmap_deinit(&store->sizes);
	free(store);
}

/* Sorts the vacant extents, joins neighbours and drops empty ones. */
static void tidy(struct store *store)
{
	size_t kept = 0;

	vec_sort(&store->vacant, compare_leading_u64);
	vec_for_each(extent, &store->vacant) {
		if (extent->start == extent->end)
			continue;
		if (kept && store->vacant.items[kept - 1].end == extent->start)
			store->vacant.items[kept - 1].end = extent->end;
		else
			store->vacant.items[kept++] = *extent;
	}
	store->vacant.count = kept;
}

static bool add_slab(struct store *store)
{
	u64 start = store->slab_count * SLAB_SIZE;

	if (store->slab_count == store->slab_limit ||
	    (store->backing && store->backing(store->arg, store->slab_count, store->base + start)))
		return false;
	store->slab_count++;
	vec_push(&store->vacant, { start ?: ALIGNMENT, start + SLAB_SIZE });
	tidy(store);
	return true;
}

static table_ref take_vacant(struct store *store, size_t size)
{
	vec_for_each(extent, &store->vacant) {
		struct extent skipped = { extent->start, extent->start };

		if (size <= TABLE_SPAN && skipped.end % SLAB_SIZE + size > SLAB_SIZE)
			skipped.end = roundup(skipped.end, SLAB_SIZE);
		if (skipped.end + size > extent->end)
			continue;
		extent->start = skipped.end + size;
		if (skipped.end > skipped.start)
			vec_push(&store->vacant, skipped);
		return skipped.end;
	}
	return 0;
}

table_ref store_alloc(struct store *store, size_t size)
{
	LOCKED(&store->lock);
	table_ref ref;

	if (size > store->slab_limit * SLAB_SIZE - store->used)
		return 0;
	size = roundup(MAX(size, 1), ALIGNMENT);
	while (!(ref = take_vacant(store, size))) {
		if (!add_slab(store))
			return 0;
	}
	hashmap_put(&store->sizes, ref)->value = size;
	store->used += size;
	memset(store->base + ref, 0, size);
	return ref;
}

table_ref store_put(struct store *store, const void *data, size_t size)
{
	table_ref ref = store_alloc(store, size);

	if (ref && size)
		memcpy(store->base + ref, data, size);
	return ref;
}

void store_free(struct store *store, table_ref ref)
{
	if (!ref)
		return;

	LOCKED(&store->lock);
	const struct hashmap_entry *size = hashmap_find(&store->sizes, ref);

	if (!size)
		return;
	vec_push(&store->freed, { { ref, ref + size->value }, clock_now() });
	store->used -= size->value;
	hashmap_remove(&store->sizes, ref);
}

void store_collect(struct store *store, u64 now)
{
	LOCKED(&store->lock);
	size_t kept = 0;

	vec_for_each(block, &store->freed) {
		if (block->time + REUSE_DELAY <= now)
			vec_push(&store->vacant, block->extent);
		else
			store->freed.items[kept++] = *block;
	}
	if (kept != store->freed.count)
		tidy(store);
	store->freed.count = kept;
}

void *store_at(const struct store *store, table_ref ref)
{
	return store->base + ref;
}

bool store_holds(const struct store *store, table_ref ref, size_t size)
{
	return ref + size <= store->slab_count * SLAB_SIZE;
}

size_t store_used(const struct store *store)
{
	return store->used;
}
