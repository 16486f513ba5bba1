#include "tui/waiters.h"

#include "export/origin.h"

struct nearest {
	u32 name; /* of the innermost frame of the highest origin */
	enum origin origin;
};

/* Offers a waiter whose weight has grown. */
static void rank(struct waiters *waiters, u32 name, u64 weight)
{
	size_t at = 0;

	while (at < NAMED_WAITERS - 1 && waiters->longest[at].name != name)
		at++;
	if (weight <= waiters->longest[at].weight)
		return;
	for (; at && weight > waiters->longest[at - 1].weight; at--)
		waiters->longest[at] = waiters->longest[at - 1];
	waiters->longest[at].name = name;
	waiters->longest[at].weight = weight;
}

struct waiters *waiters_of(const struct calltree *tree)
{
	struct waiters *waiters = xcalloc(pool_count(&tree->names) + 1, sizeof(*waiters));
	AUTO_FREE struct nearest *nearest = xcalloc(calltree_size(tree), sizeof(*nearest));
	CLEANUP(hashmap_deinit) struct hashmap weights = { 0 }; /* by call and waiter */

	for (u32 node = 1; node < calltree_size(tree); node++) {
		const struct call_node *call = calltree_node(tree, node);
		u32 name = calltree_name_id(tree, node), waiter;
		enum origin origin =
			call->frame ? frame_origin_in(tree->profile, call->frame) : ORIGIN_NONE;

		nearest[node] = nearest[calltree_parent(tree, node)];
		if (origin && origin >= nearest[node].origin)
			nearest[node] = (struct nearest){ name, origin };
		waiter = nearest[node].name;
		if (call->self && waiter && waiter != name && !waiters[name].are_classes)
			rank(&waiters[name], waiter,
			     hashmap_put(&weights, (u64)name << 32 | waiter)->value += call->self);
		if (call->kind == KIND_CLASS) {
			u32 maker = calltree_name_id(tree, calltree_parent(tree, node));

			if (!waiters[maker].are_classes)
				waiters[maker] = (struct waiters){ .are_classes = true };
			rank(&waiters[maker], name,
			     hashmap_put(&weights, (u64)maker << 32 | name)->value += call->self);
		}
	}
	return waiters;
}

char *waiters_note(const struct waiters *waiters, const struct calltree *tree, u64 whole)
{
	const char *opening = waiters->are_classes ? "" : "under ";
	char *note = NULL;

	for (size_t i = 0; i < NAMED_WAITERS && waiters->longest[i].name; i++) {
		const char *name = pool_get(&tree->names, waiters->longest[i].name);
		double share = percent(waiters->longest[i].weight, whole);
		AUTO_FREE char *before = NULL;

		if (share >= 99.5)
			return xformat("%s%s", opening, name);
		if (share <= 0.5)
			break;
		before = note;
		note = xformat("%s%s%s %.0f%%", before ?: opening, before ? ", " : "", name, share);
	}
	return note;
}
