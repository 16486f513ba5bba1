/* Finds the definition of a struct or class that one unit of DWARF only declares. */
#pragma once

#include "base/hashmap.h"
#include "object/debug_type.h"
#include "object/lines.h"

/* It starts as zeros, and reads all units when it is first needed. */
struct record_index {
	bool is_built;
	struct hashmap declared; /* from the address of an entry to the hash of its full name */
	struct hashmap defined;	 /* from that hash to an entry, or to NULL if several disagree */
};

void record_index_deinit(struct record_index *index);

/* Replaces an incomplete record, unless it has no definition or several of different sizes. */
void record_index_complete(struct record_index *index, const struct lines *dwarf,
			   struct debug_type *record);
