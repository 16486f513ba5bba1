/*
 * Finds the calls that are inlined at an address in a function. DWARF has to be searched entry by
 * entry, and a hot function is sampled at many addresses. So what was read of a function, and of
 * each call that was entered, is kept.
 */
#pragma once

#include "base/hashmap.h"
#include "object/line_table.h"
#include "object/lines.h"
#include "object/split_unit.h"

/* What is needed to read the entries of one unit. */
struct unit_parts {
	struct split_unit *split; /* has its functions, if the unit is only a skeleton */
	struct line_table lines;
};

/* `{ 0 }` is empty. */
struct inlined_calls {
	struct hashmap scopes; /* by the address of their entries */
	size_t memory;
};

void inlined_calls_deinit(struct inlined_calls *calls);

/* Appends an entry's ranges, until there are `limit`. */
void unit_read_ranges(const struct unit_parts *unit, Dwarf_Die *die, size_t limit,
		      address_ranges *out);

/* As lines_find(), within `function`. The caller has given the first frame its file and line. */
size_t inlined_calls_find(struct inlined_calls *calls, const struct unit_parts *unit,
			  Dwarf_Die function, u64 address,
			  struct source_frame frames[INLINE_DEPTH_LIMIT]);
