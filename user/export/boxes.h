/* Lays a call tree out as the boxes of a flame graph that cannot be zoomed. */
#pragma once

#include "export/calltree.h"

struct box {
	u64 start, width; /* in the tree's measure */
	u64 other;	  /* the width that the same path has in the other run of a diff */
	u32 row;	  /* 0 is the whole profile, which has no name */
	u32 name;	  /* an id of the tree's names */
	enum frame_kind kind;
};

struct box_request {
	const struct calltree *tree;
	/* By node, the weight that ends in it. `other_selves` may be NULL. */
	const u64 *selves, *other_selves;
	bool reverse;	  /* the innermost frames are in row 1, with their callers below */
	double narrowest; /* as a share of the whole, from 0 to 1 */
	u32 most_rows;
	size_t most_boxes; /* past this, the narrowest and then the deepest are left out */
};

struct boxes {
	VEC(struct box) list; /* by row, and from left to right */
	u32 rows;
	u64 widest_omitted; /* 0 if every box is there */
	bool too_deep;	    /* there were more than `most_rows` */
};

/* A box that is kept has its caller's box above it. An empty profile has no boxes. */
struct boxes boxes_of(const struct box_request *request);
void boxes_deinit(struct boxes *boxes);
