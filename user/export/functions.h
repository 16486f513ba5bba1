/* The flat view of a call tree: each function once, with its own weight and that of its callees. */
#pragma once

#include "export/calltree.h"

struct function {
	const char *name; /* the tree's */
	u32 name_id;
	u32 frame;	 /* from its hottest node; says its language, tier and module */
	u64 self, total; /* a sample counts once in `total`, however deep the recursion */
};

typedef VEC(struct function) function_list;

/* By `self`, then `total`, the greatest first. A class is listed too, with a `self` of 0. */
function_list functions_of(const struct calltree *tree);

/* The greatest comes first, or the first in the alphabet. */
void functions_sort(function_list *functions, enum function_order order);

/* "native", "kernel", "java optimized", "java inlined", "class" and so on. */
struct amount frame_description(const struct profile *profile, u32 frame);
