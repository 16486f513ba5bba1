#include "export/stack_table.h"

#define PREFETCH_DISTANCE 8

struct numbering numbering_for(u32 highest_id)
{
	return (struct numbering){ .numbers = xcalloc(highest_id + 1ULL, sizeof(u32)) };
}

void numbering_deinit(struct numbering *numbering)
{
	free(numbering->numbers);
	vec_free(&numbering->ids);
}

void numbering_clear(struct numbering *numbering)
{
	vec_for_each(id, &numbering->ids)
		numbering->numbers[*id] = 0;
	numbering->ids.count = 0;
}

u32 *stacks_merge(const struct profile *profile, const u32 *frame_ids, struct trie *paths)
{
	u32 count = profile_stack_count(profile), *nodes = xcalloc(count + 1ULL, sizeof(u32));

	for (u32 stack = 1; stack <= count; stack++) {
		u32 caller = nodes[profile_stack_caller(profile, stack)];
		u32 frame = frame_ids[profile_stack_frame(profile, stack)];

		nodes[stack] = frame ? trie_add(paths, caller, frame) : caller;
	}
	return nodes;
}

void stack_table_init(struct stack_table *table, const struct profile *profile,
		      const u32 *frame_ids)
{
	CLEANUP(trie_deinit) struct trie paths;

	trie_init(&paths);
	*table = (struct stack_table){ .frames = numbering_for(profile_frame_count(profile)),
				       .node_of_stack = stacks_merge(profile, frame_ids, &paths) };
	table->nodes = xcalloc(trie_size(&paths), sizeof(*table->nodes));
	for (u32 node = 1; node < trie_size(&paths); node++) {
		table->nodes[node].parent = trie_parent(&paths, node);
		table->nodes[node].frame = trie_item(&paths, node);
	}
}

void stack_table_deinit(struct stack_table *table)
{
	vec_free(&table->rows);
	numbering_deinit(&table->frames);
	free(table->nodes);
	free(table->node_of_stack);
	vec_free(&table->used_nodes);
	vec_free(&table->pending);
}

static u32 use_node(struct stack_table *table, u32 node)
{
	struct stack_node *nodes = table->nodes;
	u32 row;

	for (; node && !nodes[node].row; node = nodes[node].parent)
		vec_push(&table->pending, node);
	row = nodes[node].row;
	while (table->pending.count) {
		node = table->pending.items[--table->pending.count];
		vec_push(&table->rows, { row, numbering_use(&table->frames, nodes[node].frame) });
		vec_push(&table->used_nodes, node);
		row = nodes[node].row = table->rows.count;
	}
	return row;
}

/* Nearly every stack misses the CPU's cache. Taking many at once lets those waits overlap. */
void stack_table_use(struct stack_table *table, u32 *stacks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		stacks[i] = table->node_of_stack[stacks[i]];
	for (size_t i = 0; i < count; i++) {
		if (i + PREFETCH_DISTANCE < count)
			__builtin_prefetch(&table->nodes[stacks[i + PREFETCH_DISTANCE]]);
		stacks[i] = use_node(table, stacks[i]);
	}
}

void stack_table_clear(struct stack_table *table)
{
	vec_for_each(node, &table->used_nodes)
		table->nodes[*node].row = 0;
	table->rows.count = table->used_nodes.count = 0;
	numbering_clear(&table->frames);
}
