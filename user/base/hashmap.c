#include "base/hashmap.h"

#include "base/util.h"

static size_t home(const struct hashmap *map, u64 key)
{
	key = (key ^ key >> 32) * 0x9e3779b97f4a7c15ULL;
	return (key ^ key >> 32) & (map->capacity - 1);
}

/* The entry that holds `key`, or the free one where it belongs. */
static struct hashmap_entry *probe(const struct hashmap *map, u64 key)
{
	size_t at = home(map, key);

	while (map->entries[at].used && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

static void grow(struct hashmap *map)
{
	struct hashmap old = *map;

	map->capacity = MAX(old.capacity * 2, 16);
	map->entries = xcalloc(map->capacity, sizeof(*map->entries));
	hashmap_for_each(entry, &old)
		*probe(map, entry->key) = *entry;
	free(old.entries);
}

void hashmap_deinit(struct hashmap *map)
{
	free(map->entries);
	*map = (struct hashmap){ 0 };
}

void hashmap_deinit_and_free(struct hashmap *map)
{
	hashmap_for_each(entry, map)
		free(entry->pointer);
	hashmap_deinit(map);
}

struct hashmap_entry *hashmap_find(const struct hashmap *map, u64 key)
{
	struct hashmap_entry *entry = map->count ? probe(map, key) : NULL;

	return entry && entry->used ? entry : NULL;
}

void hashmap_prefetch(const struct hashmap *map, u64 key)
{
	if (map->count)
		__builtin_prefetch(&map->entries[home(map, key)]);
}

struct hashmap_entry *hashmap_put(struct hashmap *map, u64 key)
{
	struct hashmap_entry *entry;

	if (map->count * 3 >= map->capacity * 2)
		grow(map);
	entry = probe(map, key);
	if (!entry->used) {
		*entry = (struct hashmap_entry){ .key = key, .used = true };
		map->count++;
	}
	return entry;
}

void hashmap_remove(struct hashmap *map, u64 key)
{
	struct hashmap_entry *entry = hashmap_find(map, key);
	size_t mask = map->capacity - 1, hole;

	if (!entry)
		return;
	/* Entries that probed past the hole move up, so that no tombstone is needed. */
	hole = entry - map->entries;
	for (size_t at = (hole + 1) & mask; map->entries[at].used; at = (at + 1) & mask) {
		if (((at - home(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].used = false;
	map->count--;
}

struct hashmap_entry *hashmap_next(const struct hashmap *map, struct hashmap_entry *entry)
{
	for (size_t at = entry ? entry - map->entries + 1 : 0; at < map->capacity; at++) {
		if (map->entries[at].used)
			return &map->entries[at];
	}
	return NULL;
}
