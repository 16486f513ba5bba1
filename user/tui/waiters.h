/*
 * For a table's last column: which of the program's own functions are behind each call that waited
 * or allocated, and behind each class. A function that made objects has their classes instead.
 */
#pragma once

#include "export/calltree.h"

#define NAMED_WAITERS 3

struct waiters {
	struct {
		u32 name; /* 0 after the last */
		u64 weight;
	} longest[NAMED_WAITERS];
	bool are_classes;
};

/* By the tree's name ids, for the stacks that end in that name. The caller frees it. */
struct waiters *waiters_of(const struct calltree *tree);
/* "under load 75%, save 25%" or "long[]", of the weight `whole`; or NULL. The caller frees it. */
char *waiters_note(const struct waiters *waiters, const struct calltree *tree, u64 whole);
