/* Publishes a file's table and runtime for the processes that the loader has not met yet. */
#include "target/file_cache_internal.h"

#include <unistd.h>

void file_cache_set_sink(struct file_cache *cache, struct known_code_sink sink)
{
	cache->sink = sink;
}

void file_cache_withdraw(struct file_cache *cache, struct shared_file *file)
{
	for (size_t i = 0; i < KNOWN_SEGMENT_LIMIT; i++) {
		if (file->known_keys[i])
			cache->sink.remove(cache->sink.arg, file->known_keys[i]);
		file->known_keys[i] = 0;
	}
	store_free(cache->store, file->known_runtime);
	store_free(cache->store, file->known_data);
	file->known_runtime = file->known_data = 0;
	file->announced = false;
}

static bool store_runtime(struct file_cache *cache, struct shared_file *file,
			  const struct file_runtime *runtime)
{
	struct known_runtime known = { .owner = runtime->owner };

	memcpy(known.claims, runtime->claims, sizeof(known.claims));
	known.data = file->known_data = store_put(cache->store, runtime->data, runtime->data_size);
	file->known_runtime = store_put(cache->store, &known, sizeof(known));
	return file->known_data && file->known_runtime;
}

static void add_segments(struct file_cache *cache, struct shared_file *file)
{
	struct known_code code = { .table = file->table, .runtime = file->known_runtime };
	u64 page_mask = ~(getpagesize() - 1ULL);
	size_t count = 0;
	struct object_segment segment;

	for (u32 i = 0; count < KNOWN_SEGMENT_LIMIT && object_segment(file->object, i, &segment);
	     i++) {
		if (!segment.executable)
			continue;
		code.address = segment.address & page_mask;
		file->known_keys[count++] =
			cache->sink.add(cache->sink.arg, object_fd(file->object),
					segment.offset & page_mask, &code);
	}
}

void file_cache_announce(struct file_cache *cache, struct shared_file *file,
			 const struct file_runtime *runtime)
{
	LOCKED(&cache->tables_lock);

	if (!cache->sink.add || file->announced || !file->table)
		return;
	if (!runtime || store_runtime(cache, file, runtime))
		add_segments(cache, file);
	/* The keys hold the file's age as it is now. */
	if (!shared_file_is_unchanged(file))
		file_cache_withdraw(cache, file);
	file->announced = true;
}
