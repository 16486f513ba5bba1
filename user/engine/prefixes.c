#include "engine/prefixes.h"

#include <xxhash.h>

static struct prefix *place_of(struct prefixes *prefixes, size_t caller)
{
	return &prefixes->by_hash[prefixes->hashes[caller] % PREFIX_COUNT];
}

/* No hash depends on a lookup, so the places of all are fetched into the CPU's caches at once. */
static void hash_callers(struct prefixes *prefixes, u64 hash, const struct frame *callers,
			 size_t count)
{
	for (size_t i = count; i--;) {
		hash = XXH3_64bits_withSeed(&callers[i], sizeof(*callers), hash);
		prefixes->hashes[i] = hash;
		__builtin_prefetch(place_of(prefixes, i));
	}
}

size_t prefixes_push(struct prefixes *prefixes, struct namer *namer,
		     const struct name_source *source, const struct frame *callers, size_t count,
		     bool may_recall, struct named_stack *stack)
{
	size_t left = may_recall ? 0 : count;

	hash_callers(prefixes, (u64)source->tracked->naming_era << 32 | stack->id, callers, count);
	while (left < count && place_of(prefixes, left)->hash != prefixes->hashes[left])
		left++;
	if (left < count)
		*stack = place_of(prefixes, left)->named;
	namer_prefetch(source, callers, left);
	for (; left; left--) {
		if (!namer_push(namer, source, &callers[left - 1], stack))
			return left;
		if (stack->lasting)
			*place_of(prefixes, left - 1) =
				(struct prefix){ prefixes->hashes[left - 1], *stack };
	}
	return 0;
}
