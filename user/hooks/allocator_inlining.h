/*
 * With link-time optimisation, as in Redis, the fast paths of jemalloc's malloc and free are
 * compiled into their callers. Each such copy still leads to the slow path, by which it is found.
 */
#pragma once

#include "hooks/allocator_functions.h"

/* A branch in a copy of free, and the register that holds the block there. */
struct inlined_free {
	u64 address;
	u8 block;
};

struct allocator_inlining {
	VEC(struct inlined_free) frees;
	/* The name of a function whose copy cannot be probed, or NULL. */
	char *unseen_malloc, *unseen_free;
};

/* A caller of malloc whose arguments are known is added to `functions`. */
void allocator_inlining_init(struct allocator_inlining *inlining,
			     struct allocator_functions *functions);
void allocator_inlining_deinit(struct allocator_inlining *inlining);
