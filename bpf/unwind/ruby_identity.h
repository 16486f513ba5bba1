/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Finds a Ruby frame's method and identity, and remembers them for as long as they must hold. */
#pragma once

#include "unwind/ruby_step.h"

/* What is known of an instruction sequence that runs in a method. Either may be 0. */
struct ruby_memo {
	u64 stamp;
	u64 entry;
	u64 code; /* or the C function */
	u32 size;
	u32 identity;
};

_Static_assert(sizeof(struct ruby_memo) <= FIELD_SIZE(struct walk_cache_entry, memo),
	       "it must fit a memo");

/* Sets the side cursor's stamps. Call it before any frame is identified. */
int ruby_choose_stamps(struct walk *w);
/* The index of the memo for the frame whose environment is in view. It is made if need be. */
int ruby_find_memo(struct walk *w, u64 iseq);

/* Of two pairs with the same key and entry, the sequences are the same too. */
INLINE u64 ruby_memo_key(u64 iseq, u64 entry)
{
	return iseq + entry * HASH_GOLDEN_RATIO;
}

INLINE struct ruby_memo *ruby_memo_at(struct walk *w, u64 index)
{
	return (struct ruby_memo *)walk_cache_at(w, index)->memo;
}

/* The index of a memo that still holds, or -1. */
INLINE s64 ruby_recall(struct walk *w, u64 iseq, u64 entry)
{
	s64 index = walk_cache_find(w, WALK_MEMO_KEY(ruby_memo_key(iseq, entry)));
	const struct ruby_memo *memo = ruby_memo_at(w, index);
	const struct side *side = side_of(w);

	if (index < 0 || memo->entry != entry)
		return -1;
	if (memo->stamp == side->old || memo->stamp == side->young ||
	    memo->stamp == side->this_walk)
		return index;
	return -1;
}

/* Most environments have their method's entry at hand. The result lasts until the next. */
INLINE const struct ruby_memo *ruby_identify(struct walk *w, u64 iseq)
{
	u64 entry = view(w, environment)->entry;
	s64 index = entry ? ruby_recall(w, iseq, entry) : -1;

	return ruby_memo_at(w, index < 0 ? ruby_find_memo(w, iseq) : index);
}
