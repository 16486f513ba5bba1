/* Builds the files' tables of frame layouts, shares equal ones, and evicts those unused longest. */
#include "target/file_cache_internal.h"

#include <errno.h>
#include <xxhash.h>

/* Freed table space is reused late, so a table that found no room is tried again after this. */
#define RETRY_PAUSE (500 * MILLISECOND)

/* Equal tables are stored once. They are compared by content, since a build id can be forged. */
struct shared_table {
	table_ref ref;
	u32 size, users;
};

static void drop_table(struct file_cache *cache, struct shared_file *file)
{
	struct shared_table *table = hashmap_get(&cache->tables, file->table_key);

	file_cache_withdraw(cache, file);
	if (file->table && table && --table->users == 0) {
		store_free(cache->store, table->ref);
		cache->table_bytes -= table->size;
		hashmap_remove(&cache->tables, file->table_key);
		free(table);
	}
	file->table = 0;
}

void file_cache_drop_table(struct file_cache *cache, struct shared_file *file)
{
	LOCKED(&cache->tables_lock);

	drop_table(cache, file);
}

static void make_room(struct file_cache *cache, size_t size)
{
	AUTO_VEC aged_files files = { 0 };

	if (cache->table_bytes + size <= cache->table_limit)
		return;

	LOCKED(&cache->lock);

	file_cache_list(cache, &files);
	vec_for_each(aged, &files) {
		if (cache->table_bytes + size <= cache->table_limit / 4 * 3)
			break;
		cache->budget.losses[LOSS_TABLES] += aged->file->table != 0;
		drop_table(cache, aged->file);
	}
	cache->evictions++;
}

static bool share_table(struct file_cache *cache, struct shared_file *file,
			const struct cfi_table *built)
{
	u64 key = XXH3_64bits(built, built->size);
	struct shared_table *table;
	LOCKED(&cache->tables_lock);

	while ((table = hashmap_get(&cache->tables, key)) &&
	       (table->size != built->size ||
		memcmp(store_at(cache->store, table->ref), built, built->size) != 0))
		key++;
	if (!table) {
		table_ref ref;

		make_room(cache, built->size);
		ref = store_put(cache->store, built, built->size);
		if (!ref)
			return false;
		table = xdup(&(struct shared_table){ ref, built->size, 0 }, sizeof(*table));
		hashmap_put(&cache->tables, key)->pointer = table;
		cache->table_bytes += table->size;
	}
	table->users++;
	file->table_key = key;
	file->table = table->ref;
	return true;
}

/* False if the table space has no room for it just now. */
static bool build_table(struct file_cache *cache, struct shared_file *file)
{
	const char *path = object_path(file->object);
	AUTO_FREE struct cfi_table *built = NULL;
	u64 start = clock_now();
	int err;

	log_progress("reading the frame layouts of %s", basename(path));
	if (cache->warnings >= WARNING_LIMIT)
		object_silence(file->object);
	err = object_build_cfi(file->object, &built);
	cache->warnings += object_has_warned(file->object);
	log_progress_end();
	log_debug("table of %s: %u bytes in %llu ms", path, built ? built->size : 0,
		  (clock_now() - start) / MILLISECOND);
	if (!err && built->size <= cache->table_limit)
		return share_table(cache, file, built);

	file->no_table = true;
	cache->budget.losses[LOSS_TABLES] += !err;
	if (!err && file_cache_may_warn(cache))
		log_warning(
			"the unwind table of %s takes %u MiB, so stacks through it are marked; raise --table-memory or --memory",
			path, howmany(built->size, 1U << 20));
	else if (err && file_cache_may_warn(cache))
		log_warning(
			"cannot use the unwind information of %s (%s): stacks through it are marked; reinstall or rebuild it",
			path, strerror(-err));
	return true;
}

bool shared_file_needs_table(const struct shared_file *file)
{
	u64 refused_at = file->refused_at[OBJECT_LAYOUTS];

	return file->object && !file->table && !file->no_table &&
	       (!refused_at || clock_now() > refused_at + RETRY_PAUSE);
}

void file_cache_load_table(struct file_cache *cache, struct shared_file *file)
{
	size_t reserved = 0;

	file->used_at = clock_now();
	if (!shared_file_needs_table(file))
		return;
	object_lock(file->object);
	/* Another thread may have built it while this one waited for the lock. */
	if (shared_file_needs_table(file) &&
	    !(file_cache_reserve(cache, file, OBJECT_LAYOUTS, USE_TABLES, &reserved) &&
	      build_table(cache, file))) {
		file->refused_at[OBJECT_LAYOUTS] = clock_now();
		cache->budget.losses[LOSS_TABLES]++;
	}
	file_cache_settle(cache, file, &reserved);
	object_unlock(file->object);
}
