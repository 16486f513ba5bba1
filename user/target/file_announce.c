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

struct segments {
	u64 keys[KNOWN_SEGMENT_LIMIT], addresses[KNOWN_SEGMENT_LIMIT];
	size_t count;
};

/* This may wait for the file's file system, so no lock is held. */
static struct segments find_segments(const struct file_cache *cache, const struct shared_file *file)
{
	u64 page_mask = ~(getpagesize() - 1ULL);
	struct segments found = { 0 };
	struct object_segment segment;

	for (u32 i = 0;
	     found.count < KNOWN_SEGMENT_LIMIT && object_segment(file->object, i, &segment); i++) {
		if (!segment.executable)
			continue;
		found.addresses[found.count] = segment.address & page_mask;
		found.keys[found.count++] = cache->sink.key_of(
			cache->sink.arg, object_fd(file->object), segment.offset & page_mask);
	}
	/* The keys hold the file's age as it is now. */
	return shared_file_is_unchanged(file) ? found : (struct segments){ 0 };
}

static void add_segments(struct file_cache *cache, struct shared_file *file,
			 const struct file_runtime *runtime, const struct segments *segments)
{
	LOCKED(&cache->tables_lock);

	if (file->announced || !file->table)
		return;
	file->announced = true;
	if (runtime && !store_runtime(cache, file, runtime))
		return;
	for (size_t i = 0; i < segments->count; i++) {
		struct known_code code = { segments->addresses[i], file->table,
					   file->known_runtime };

		if (segments->keys[i] &&
		    !cache->sink.add(cache->sink.arg, segments->keys[i], &code))
			file->known_keys[i] = segments->keys[i];
	}
}

void file_cache_announce(struct file_cache *cache, struct shared_file *file,
			 const struct file_runtime *runtime)
{
	struct segments segments;

	if (!cache->sink.add)
		return;
	segments = find_segments(cache, file);
	add_segments(cache, file, runtime, &segments);
}
