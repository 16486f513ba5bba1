#include "export/stack_table.h"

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
	*table = (struct stack_table){ .frames = numbering_for(profile_frame_count(profile)) };
	trie_init(&table->paths);
	table->nodes = stacks_merge(profile, frame_ids, &table->paths);
	table->node_rows = numbering_for(trie_size(&table->paths));
}

void stack_table_deinit(struct stack_table *table)
{
	vec_free(&table->rows);
	numbering_deinit(&table->frames);
	trie_deinit(&table->paths);
	free(table->nodes);
	numbering_deinit(&table->node_rows);
	vec_free(&table->pending);
}

u32 stack_table_use(struct stack_table *table, u32 stack)
{
	const u32 *rows = table->node_rows.numbers;
	u32 node = table->nodes[stack], row;

	for (; node && !rows[node]; node = trie_parent(&table->paths, node))
		vec_push(&table->pending, node);
	row = rows[node];
	while (table->pending.count) {
		node = table->pending.items[--table->pending.count];
		vec_push(&table->rows,
			 { row, numbering_use(&table->frames, trie_item(&table->paths, node)) });
		row = numbering_use(&table->node_rows, node);
	}
	return row;
}

void stack_table_clear(struct stack_table *table)
{
	table->rows.count = 0;
	numbering_clear(&table->frames);
	numbering_clear(&table->node_rows);
}
