#include "runtime/jit/split_map.h"

/* The multiplier differs from the hash table's own, or a part would fill only some of its slots. */
static u32 part_of(u64 key)
{
	return key * 0xd6e8feb86659fd93ULL >> (64 - SPLIT_MAP_BITS);
}

void split_map_deinit(struct split_map *map)
{
	for (u32 i = 0; i < SPLIT_MAP_PARTS; i++)
		hashmap_deinit(&map->parts[i]);
	map->count = map->memory = 0;
}

void *split_map_get(const struct split_map *map, u64 key)
{
	return hashmap_get(&map->parts[part_of(key)], key);
}

static void shrink_if_sparse(struct hashmap *part)
{
	struct hashmap smaller = { 0 };

	if (part->count * 8 >= part->capacity)
		return;
	hashmap_for_each(entry, part)
		hashmap_put(&smaller, entry->key)->pointer = entry->pointer;
	hashmap_deinit(part);
	*part = smaller;
}

void *split_map_set(struct split_map *map, u64 key, void *pointer)
{
	struct hashmap *part = &map->parts[part_of(key)];
	void *old = hashmap_get(part, key);

	map->count -= part->count;
	map->memory -= part->capacity * sizeof(*part->entries);
	if (pointer) {
		hashmap_put(part, key)->pointer = pointer;
	} else {
		hashmap_remove(part, key);
		shrink_if_sparse(part);
	}
	map->count += part->count;
	map->memory += part->capacity * sizeof(*part->entries);
	return old;
}

void split_map_keys(const struct split_map *map, u32 part, key_list *out)
{
	hashmap_for_each(entry, &map->parts[part])
		vec_push(out, entry->key);
}
