/* The input is a blob of generated code, after a byte that chooses how it is entered. */
#include "runtime/hotspot/flow.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_VEC row_list rows = { 0 };
	struct flow_options options = { .frame_words = 6, .thread_saved_pc = 64 };
	struct flow *flow;

	if (!size)
		return 0;
	options.is_nmethod = data[0] & 0x10;
	options.caller_is_aligned = data[0] & 0x20;
	flow = flow_create(data + 1, size - 1, &options);
	flow_from(flow, 0, (data[0] & 15) % (FLOW_LOST + 1));
	if (data[0] & 0x40)
		flow_from_gaps(flow, FLOW_INTERPRETER);
	flow_from_stubs(flow);
	flow_rows(flow, &rows);
	flow_destroy(flow);
	for (size_t i = 1; i < rows.count; i++) {
		if (rows.items[i].start >> HOTSPOT_ROW_SHIFT <= rows.items[i - 1].start >>
		    HOTSPOT_ROW_SHIFT)
			abort();
	}
	return 0;
}
