/* The stacks of some of a profile's samples as a table, in which a row refers to its caller's. */
#pragma once

#include "profile/profile.h"
#include "profile/trie.h"

/* Numbers ids from 1, in the order of their first use. */
struct numbering {
	u32 *numbers; /* by id; 0 until it is used */
	VEC(u32) ids; /* by number, less 1 */
};

struct numbering numbering_for(u32 highest_id);
void numbering_deinit(struct numbering *numbering);
/* It takes time only for the ids that were used. */
void numbering_clear(struct numbering *numbering);

/* Id 0 stands for none, and keeps the number 0. */
static inline u32 numbering_use(struct numbering *numbering, u32 id)
{
	if (id && !numbering->numbers[id]) {
		vec_push(&numbering->ids, id);
		numbering->numbers[id] = numbering->ids.count;
	}
	return numbering->numbers[id];
}

/*
 * Adds the profile's stacks to `paths`, with `frame_ids[frame]` for each frame, and without the
 * frames for which that is 0. Gives, to free, the node of each stack by its id.
 */
u32 *stacks_merge(const struct profile *profile, const u32 *frame_ids, struct trie *paths);

struct stack_row {
	u32 caller; /* an earlier row, or 0 for a root */
	u32 frame;  /* a number of `frames` */
};

/* A node of the merged stacks, with all that a walk to the root reads in one place. */
struct stack_node {
	u32 parent, frame;
	u32 row; /* 0 until it is used */
};

struct stack_table {
	VEC(struct stack_row) rows; /* row 1 comes first */
	struct numbering frames;    /* of the `frame_ids` that the rows use */

	struct stack_node *nodes;
	u32 *node_of_stack;
	VEC(u32) used_nodes, pending;
};

/* `frame_ids` is as for stacks_merge(), and no id in it is above the profile's count of frames. */
void stack_table_init(struct stack_table *table, const struct profile *profile,
		      const u32 *frame_ids);
void stack_table_deinit(struct stack_table *table);
/* Replaces each of the profile's stacks by its row, which is added if new. No frames give row 0. */
void stack_table_use(struct stack_table *table, u32 *stacks, size_t count);
/* Drops the rows and their frames, so that the table can serve other samples. */
void stack_table_clear(struct stack_table *table);
