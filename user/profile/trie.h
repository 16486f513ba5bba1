/*
 * Interns paths: a node is its parent with one more item. Node 0 is the empty path, and a parent's
 * id is always less than its child's, so one pass over the ids visits a whole tree in order.
 */
#pragma once

#include "base/vec.h"

struct trie_node {
	u32 parent, item;
	u32 first_child; /* the oldest; it has no slot */
};

struct trie {
	VEC(struct trie_node) nodes;
	u32 *slots; /* ids of later children, by a hash of parent and item */
	size_t slot_count, slots_used;
};

void trie_init(struct trie *trie);
void trie_deinit(struct trie *trie);
u32 trie_add(struct trie *trie, u32 parent, u32 item);
size_t trie_memory(const struct trie *trie);

/* The number of nodes, with node 0. */
static inline u32 trie_size(const struct trie *trie)
{
	return trie->nodes.count;
}

static inline u32 trie_parent(const struct trie *trie, u32 node)
{
	return trie->nodes.items[node].parent;
}

static inline u32 trie_item(const struct trie *trie, u32 node)
{
	return trie->nodes.items[node].item;
}
