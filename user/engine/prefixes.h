/*
 * Remembers the outer parts of the stacks that were named. In a real program nearly every stack is
 * new, but most of it is the beginning of an earlier one, and only the rest has to be named.
 */
#pragma once

#include "engine/namer.h"
#include "walk.h"

#define PREFIX_COUNT 32768

struct prefix {
	u64 hash; /* of its frames, its root and the process's naming era */
	struct named_stack named;
};

struct prefixes {
	struct prefix by_hash[PREFIX_COUNT]; /* a new one takes the place of an older */
	u64 hashes[WALK_MAX_FRAMES];	     /* of the stack in hand, from each of its callers up */
};

/*
 * namer_push() for each of `count` callers, which are innermost first. Returns how many of them are
 * left when one has to be looked up, or 0. Unless `may_recall`, all are named anew.
 */
size_t prefixes_push(struct prefixes *prefixes, struct namer *namer,
		     const struct name_source *source, const struct frame *callers, size_t count,
		     bool may_recall, struct named_stack *stack);
