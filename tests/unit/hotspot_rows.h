/* What the tests of the rules of HotSpot's generated code share. */
#pragma once

#include "base/cleanup.h"
#include "runtime/hotspot/blob_flow.h"
#include "unit.h"

/* The row at an offset of code that is entered in this way; ENTRY_LOST stands for any stub. */
static inline struct hotspot_row row_at(const u8 *code, size_t size, enum entry_kind start,
					u32 offset)
{
	struct blob_traits traits = { .is_nmethod = start == ENTRY_FRAME,
				      .frame_words = 4,
				      .caller_sp_register =
					      machine_caller_sp_register(code, size) };
	struct blob_flow *flow = blob_flow_create(code, size, &traits);
	AUTO_VEC row_list rows = { 0 };
	struct hotspot_row found = { 0 };

	if (start == ENTRY_LOST)
		blob_flow_from_stubs(flow);
	else
		blob_flow_from(flow, 0, start);
	blob_flow_rows(flow, &rows);
	blob_flow_destroy(flow);
	vec_for_each(row, &rows) {
		if (row->start >> HOTSPOT_ROW_SHIFT <= offset)
			found = *row;
	}
	return found;
}

#define rule_at(...) row_at(__VA_ARGS__).rule

#define assert_place(rule, value, expected_how, expected_words)                                    \
	(assert_int_equal((rule).how[value], expected_how),                                        \
	 assert_int_equal((rule).words[value], expected_words))
