#include "object/code_graph.h"

#include "base/cleanup.h"
#include "base/hashmap.h"

#define PADDING_LIMIT 64

u32 node_find(const struct node *nodes, u32 count, u64 address)
{
	size_t n = count_up_to(nodes, count, sizeof(*nodes), address);

	return n && nodes[n - 1].instruction.address == address ? n - 1 : NO_PLACE;
}

u32 node_next(const struct node *nodes, u32 count, u32 index)
{
	return index + 1 < count && !(nodes[index + 1].flags & NODE_FIRST) ? index + 1 : NO_PLACE;
}

static u32 next_after_padding(const struct node *nodes, u32 count, u32 index)
{
	index = node_next(nodes, count, index);
	for (int i = 0; i < PADDING_LIMIT && index != NO_PLACE; i++) {
		if (nodes[index].instruction.operation != OP_PADDING)
			break;
		index = node_next(nodes, count, index);
	}
	return index;
}

static bool ends_function(const struct node *nodes, u32 count, u32 index)
{
	u32 next = next_after_padding(nodes, count, index);

	return next == NO_PLACE || nodes[next].flags & (NODE_ENTRY | NODE_LABEL);
}

void nodes_find_targets(struct node *nodes, u32 count)
{
	static const u16 marks[OP_INVALID + 1] = {
		[OP_OTHER] = NODE_POINTED_TO,	      [OP_STORE] = NODE_POINTED_TO,
		[OP_CALL] = NODE_ENTRY | NODE_CALLED, [OP_BRANCH] = NODE_JUMPED_TO,
		[OP_JUMP] = NODE_JUMPED_TO,
	};

	for (u32 i = 0; i < count; i++) {
		struct node *node = &nodes[i];
		enum operation operation = nodes[i].instruction.operation;

		node->target = NO_PLACE;
		if (marks[operation] && node->instruction.target)
			node->target = node_find(nodes, count, node->instruction.target);
		if (node->target != NO_PLACE)
			nodes[node->target].flags |= marks[operation];
	}
}

bool node_may_not_return(const struct node *call)
{
	const struct node *next = call + 1;
	const struct instruction *in = &next->instruction;

	return next->flags & NODE_JUMPED_TO || in->operation == OP_PADDING ||
	       in->operation == OP_PUSH || in->address % 16 == 0 ||
	       next->flags & NODE_BUILDS_FRAME ||
	       (in->operation == OP_STORE && in->to == REG_SP && in->advance < 0) ||
	       (in->operation == OP_SUM && in->to == REG_SP && in->offset < 0);
}

/* What the calls to one function show. */
#define CALLEE_RETURNS 1 /* plain code follows one */
#define CALLEE_ENDS 2	 /* one ends its function, so the compiler knew that it never returns */
#define CALLEE_SITE 4	 /* counts the calls */

static void classify_calls(struct node *nodes, u32 count)
{
	CLEANUP(hashmap_deinit) struct hashmap callees = { 0 };

	for (u32 i = 0; i < count; i++) {
		enum operation operation = nodes[i].instruction.operation;
		u64 *seen;

		if (operation != OP_CALL && operation != OP_SYSCALL)
			continue;
		seen = &hashmap_put(&callees, nodes[i].instruction.target)->value;
		*seen += CALLEE_SITE;
		if (ends_function(nodes, count, i)) {
			nodes[i].flags |= NODE_NO_RETURN;
			*seen |= CALLEE_ENDS;
		} else if (nodes[next_after_padding(nodes, count, i)].flags & NODE_POINTED_TO) {
			/* If that is a label and no function, it will get its rules as a case. */
			nodes[i].flags |= NODE_NO_RETURN;
		} else if (!node_may_not_return(&nodes[i])) {
			*seen |= CALLEE_RETURNS;
		}
	}
	for (u32 i = 0; i < count; i++) {
		struct node *node = &nodes[i];
		u64 seen;

		if (nodes[i].instruction.operation != OP_CALL || !node->instruction.target ||
		    node->flags & NODE_NO_RETURN)
			continue;
		seen = hashmap_put(&callees, node->instruction.target)->value;
		if (seen & CALLEE_ENDS)
			node->flags |= NODE_NO_RETURN;
		/* As in a cold section's run of "call abort", each from another function. */
		else if (!(seen & CALLEE_RETURNS) && seen / CALLEE_SITE > 2 &&
			 node[1].flags & NODE_JUMPED_TO)
			node->flags |= NODE_NEVER_SEEN_TO_RETURN;
	}
}

void nodes_link(struct node *nodes, u32 count)
{
	nodes_find_targets(nodes, count);
	classify_calls(nodes, count);
}
