/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What every architecture asks about the caller of V8's code that has no frame. */
#pragma once

#include "unwind/v8_step.h"

/* The kind of V8's code that a return address leads to, or -1. Unknown code may be V8's and new. */
INLINE int v8_range_before(struct walk *w, u64 pc)
{
	const struct walk_cache_entry *entry;
	int index;

	if (!(u32)pc || pc >> ARCH_ADDRESS_BITS)
		return -1;
	index = walk_find_code(w, pc - 1);
	entry = walk_cache_at(w, index);
	if (index < 0)
		return V8_RANGE_UNSURE;
	return entry->owner == OWNER_V8 ? entry->tag : -1;
}

INLINE bool v8_is_unoptimized(struct walk *w, u64 fp)
{
	u64 bytecode;

	return walk_sp(w) > fp + V8_FP_BYTECODE ||
	       (walk_stack(w, fp + V8_FP_BYTECODE, &bytecode) &&
		v8_type_of(w, bytecode) == v8_cursor(w)->layout.bytecode_type);
}

/* Whether `pc` follows a call in V8's code, and the frame pointer leads to a frame of V8's. */
INLINE bool v8_returns_to_frame(struct walk *w, u64 pc)
{
	u64 fp, marker;
	int range;

	if (!walk_register(w, REG_FP, &fp) || fp <= walk_sp(w) ||
	    !walk_stack(w, fp + V8_FP_MARKER, &marker) ||
	    !v8_follows_call(walk_read_word(w, pc - 8)))
		return false;
	range = v8_range_before(w, pc);
	if (range >= 0 && marker & V8_TAG)
		return walk_stack(w, fp + V8_FP_FUNCTION, &marker) && v8_identify(w, marker);
	return range >= 0 && marker && marker <= V8_MARKER_LIMIT;
}
