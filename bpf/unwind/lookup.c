// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* From a pc to its code range and rule, through a cache; and the window on the stack. */
#include "unwind/step.h"

#define RANGE_SEARCH_STEPS 20		/* a million ranges */
#define SAME_STACK_DISTANCE (256 << 10) /* an address further below a root is of another stack */

ASSERT_SHORT_LOOP(RANGE_SEARCH_STEPS);
ASSERT_SHORT_LOOP(CFI_PAGE_SHIFT + 1);

/*
 * The searches halve a window whose size does not depend on the comparison, and choose by
 * arithmetic: a branch a turn would multiply the verifier's states. Counters are 64 bits wide,
 * since 6.1 and 6.12 lose track of a narrower one that is spilled, and then never see the end.
 */

/* The last range that starts at or before `pc`, else the first; 0 if there is none. */
STEP u64 walk_search_ranges(struct walk *w, u64 pc)
{
	u64 at, count;

	if (!w)
		return 0;
	at = w->tables.ranges;
	count = w->tables.range_count;
	for (u64 i = 0; i < RANGE_SEARCH_STEPS && count > 1; i++) {
		u64 skip = count / 2 * sizeof(struct code_range);
		const struct code_range *range = env_table(w, at + skip, sizeof(*range));

		if (!range)
			return 0;
		at += skip & all_ones_if_at_most(range->start, pc);
		count -= count / 2;
	}
	return count ? at : 0;
}

/* Of the `count` rows from `at`, the last at or before `offset`. The first is never tested. */
STEP u64 walk_search_rows(struct walk *w, u64 at, u64 count, u64 offset)
{
	const u32 *row;

	if (!w)
		return 0;
	for (u64 i = 0; i <= CFI_PAGE_SHIFT && count > 1; i++) {
		u64 skip = count / 2 * sizeof(*row);

		row = env_table(w, at + skip, sizeof(*row));
		if (!row)
			return 0;
		at += skip & all_ones_if_at_most(*row >> CFI_RULE_BITS, offset);
		count -= count / 2;
	}
	row = env_table(w, at, sizeof(*row));
	return row ? *row & ((1U << CFI_RULE_BITS) - 1) : 0;
}

INLINE const struct cfi_rule *find_rule(struct walk *w, table_ref ref, u64 address)
{
	const struct cfi_table *table = env_table(w, ref, sizeof(*table));
	const u32 *first, *end;
	u64 page, rule;

	if (!table)
		return NULL;
	address -= table->base;
	page = address >> CFI_PAGE_SHIFT;
	if (page >= table->page_count)
		return NULL;
	first = env_table(w, ref + table->pages_at + page * sizeof(u32), sizeof(u32));
	if (!first)
		return NULL;
	end = env_table(w, ref + table->pages_at + (page + 1) * sizeof(u32), sizeof(u32));
	if (!end)
		return NULL;
	/* The row before the page's first holds until that one. On page 0 it is never chosen. */
	rule = walk_search_rows(w, ref + table->rows_at + (*first - 1ULL) * sizeof(u32),
				*end - *first + 1, address & ((1U << CFI_PAGE_SHIFT) - 1));
	return env_table(w, ref + sizeof(*table) + rule * sizeof(struct cfi_rule),
			 sizeof(struct cfi_rule));
}

_Static_assert(SAVED_MASK >> SAVED_LOWEST <= 0xffff, "the saved registers must fit an entry's tag");

/* The tag of a plain entry has a bit for each register that the frame saves, from SAVED_LOWEST. */
INLINE void mark_if_plain(struct walk_cache_entry *entry)
{
	const struct cfi_rule *rule = &entry->rule;
	u32 saved = 0;

	if (entry->owner != OWNER_NATIVE || entry->flags || rule->kind != CFI_OFFSET ||
	    arch_returns_by_register(rule) || rule->flags & CFI_SWITCHING ||
	    (rule->cfa_register != REG_SP && rule->cfa_register != REG_FP))
		return;
#pragma GCC unroll 32
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (rule->saved[i] == CFI_LOST)
			return;
		saved |= (1U << SAVED_REGISTER(i)) &
			 ~all_ones_if_at_most(rule->saved[i] - CFI_LOST, CFI_SAME - CFI_LOST);
	}
	entry->flags = RANGE_PLAIN;
	entry->tag = saved >> SAVED_LOWEST;
}

INLINE int add_code(struct walk *w, const struct code_range *range, u64 pc)
{
	struct walk_cache_entry *entry;
	const struct cfi_rule *rule;

	entry = walk_cache_add(w, pc);
	entry->owner = range->owner;
	entry->flags = range->flags;
	entry->tag = range->tag;
	/* A running pc shares its key with a return address only if its instruction has one byte.
	 */
	if (range->owner == OWNER_NATIVE && !range->flags &&
	    code_lacks_call_before(w, pc + 1, w->at.exact))
		entry->flags = RANGE_NO_CALL;
	rule = find_rule(w, range->table, pc - range->bias);
	if (rule) {
		__builtin_memcpy(__builtin_assume_aligned(&entry->rule, 8),
				 __builtin_assume_aligned(rule, 8), sizeof(*rule));
		mark_if_plain(entry);
	}
	return (int)w->last_used;
}

STEP_WITH_POINTER int walk_add_code(struct walk *w, const struct code_range *range, u64 pc)
{
	return w && range ? add_code(w, range, pc) : -1;
}

INLINE bool is_in_range(const struct code_range *range, u64 pc)
{
	return pc >= range->start && pc < range->end;
}

STEP int walk_find_code(struct walk *w, u64 pc)
{
	const struct code_range *range;
	s64 index;

	if (!w || pc >> 63)
		return -1;
	index = walk_cache_find(w, pc);
	if (index >= 0)
		return (int)index;

	/* Most pcs that are new are leaves, and most of those lie in one file. */
	if (w->last_range_generation != w->tables.generation || !is_in_range(&w->last_range, pc)) {
		range = env_table(w, walk_search_ranges(w, pc), sizeof(*range));
		if (!range || !is_in_range(range, pc))
			return -1;
		w->last_range = *range;
		w->last_range_generation = w->tables.generation;
	}
	return add_code(w, &w->last_range, pc);
}

INLINE bool fill_window(struct walk *w, u64 start, u64 size)
{
	OPAQUE(size);
	if (size > WALK_WINDOW_SIZE || !env_read_stack(w, start, w->window, size))
		return false;
	w->window_start = start;
	w->window_size = size;
	return true;
}

STEP int walk_move_window(struct walk *w, u64 address)
{
	u64 start, size;

	if (!w)
		return false;
	if (address & 7)
		return env_read_stack(w, address, &w->value, sizeof(w->value));

	/* Saved registers lie below the return address that is asked for first, so start at sp. */
	start = address & ~(READ_BLOCK_SIZE - 1ULL);
	if (walk_sp(w) > start)
		start = (walk_sp(w) < address ? walk_sp(w) : address) & ~7ULL;
	w->window_size = 0;
	/*
	 * A read costs more than copying several blocks, and the stack probably ends where the last
	 * one did. But a page may be untouched, and a copy ends in the middle of a block.
	 */
	size = w->last_root - start;
	if (w->last_root - address - 1 >= SAME_STACK_DISTANCE ||
	    !fill_window(w, start, size < WALK_WINDOW_SIZE ? size : WALK_WINDOW_SIZE)) {
		w->last_root = 0;
		if (!fill_window(w, start, READ_BLOCK_SIZE - start % READ_BLOCK_SIZE))
			return env_read_stack(w, address, &w->value, sizeof(w->value));
	}
	w->value = walk_window_word(w, address - start);
	return true;
}
