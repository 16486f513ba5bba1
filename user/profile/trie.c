#include "profile/trie.h"

#include "base/cleanup.h"

#define FIRST_SLOTS 64

void trie_init(struct trie *trie)
{
	*trie = (struct trie){ .slots = xcalloc(FIRST_SLOTS, sizeof(u32)),
			       .slot_count = FIRST_SLOTS };
	vec_extend(&trie->nodes, 1);
}

void trie_deinit(struct trie *trie)
{
	vec_free(&trie->nodes);
	free(TAKE(trie->slots));
}

/* The slot that holds the node, or the free one where it belongs. */
static u32 *probe(const struct trie *trie, u32 parent, u32 item)
{
	u64 hash = parent * 0x9e3779b97f4a7c15ULL + item * 0xc2b2ae3d27d4eb4fULL;

	for (size_t at = hash >> 32;; at++) {
		u32 *slot = &trie->slots[at & (trie->slot_count - 1)];

		if (!*slot ||
		    (trie_parent(trie, *slot) == parent && trie_item(trie, *slot) == item))
			return slot;
	}
}

static void grow(struct trie *trie)
{
	AUTO_FREE u32 *old = trie->slots;
	size_t old_count = trie->slot_count;

	trie->slot_count *= 2;
	trie->slots = xcalloc(trie->slot_count, sizeof(u32));
	for (size_t i = 0; i < old_count; i++) {
		if (old[i])
			*probe(trie, trie_parent(trie, old[i]), trie_item(trie, old[i])) = old[i];
	}
}

static u32 append(struct trie *trie, u32 parent, u32 item)
{
	vec_push(&trie->nodes, { .parent = parent, .item = item });
	return trie->nodes.count - 1;
}

/* Most frames have one callee. Finding it from its parent saves a cache miss in the table. */
u32 trie_add(struct trie *trie, u32 parent, u32 item)
{
	u32 first = trie->nodes.items[parent].first_child, *slot;

	if (!first) {
		first = append(trie, parent, item);
		trie->nodes.items[parent].first_child = first;
	}
	if (trie_item(trie, first) == item)
		return first;
	if (trie->slots_used * 2 >= trie->slot_count)
		grow(trie);
	slot = probe(trie, parent, item);
	if (!*slot) {
		*slot = append(trie, parent, item);
		trie->slots_used++;
	}
	return *slot;
}

size_t trie_memory(const struct trie *trie)
{
	return trie->nodes.count * sizeof(struct trie_node) + trie->slot_count * sizeof(u32);
}
