#include "engine/stack_cache.h"

static size_t size_for(u32 count)
{
	return sizeof(struct known_stack) + count * sizeof(struct frame);
}

static void drop(struct stack_cache *cache, struct known_stack **place)
{
	if (*place)
		cache->bytes -= size_for((*place)->count);
	free(TAKE(*place));
}

void stack_cache_drop_old(struct stack_cache *cache)
{
	for (size_t i = 0; i < SEEN_SIZE && cache->bytes; i++) {
		for (struct known_stack **place = cache->buckets[i]; place < cache->buckets[i] + 2;
		     place++) {
			if (*place && (*place)->round != cache->round)
				drop(cache, place);
		}
	}
}

void stack_cache_deinit(struct stack_cache *cache)
{
	cache->round++;
	stack_cache_drop_old(cache);
}

void stack_cache_add(struct stack_cache *cache, u64 hash, const struct frame *frames, u32 count)
{
	struct known_stack **bucket = cache->buckets[hash % SEEN_SIZE];

	if (bucket[0] && bucket[0]->hash == hash) {
		bucket[0]->round = cache->round;
		return;
	}
	drop(cache, &bucket[1]);
	bucket[1] = bucket[0];
	bucket[0] = xcalloc(1, size_for(count));
	bucket[0]->hash = hash;
	bucket[0]->round = cache->round;
	bucket[0]->count = count;
	memcpy(bucket[0]->frames, frames, count * sizeof(*frames));
	cache->bytes += size_for(count);
}

struct known_stack *stack_cache_find(struct stack_cache *cache, u64 hash)
{
	struct known_stack **bucket = cache->buckets[hash % SEEN_SIZE];

	if (bucket[0] && bucket[0]->hash == hash)
		return bucket[0];
	return bucket[1] && bucket[1]->hash == hash ? bucket[1] : NULL;
}
