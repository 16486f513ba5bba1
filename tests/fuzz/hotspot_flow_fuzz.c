/* The input is a blob of generated code, after a byte that chooses how it is entered. */
#include "runtime/hotspot/blob_flow.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_VEC row_list rows = { 0 };
	struct blob_traits traits = { .frame_words = 6, .thread_saved_pc = 64 };
	struct blob_flow *flow;

	if (!size)
		return 0;
	traits.is_nmethod = data[0] & 0x10;
	traits.caller_is_aligned = data[0] & 0x20;
	flow = blob_flow_create(data + 1, size - 1, &traits);
	blob_flow_from(flow, 0, (data[0] & 15) % (ENTRY_LOST + 1));
	if (data[0] & 0x40)
		blob_flow_from_gaps(flow, ENTRY_INTERPRETER);
	blob_flow_from_stubs(flow);
	blob_flow_rows(flow, &rows);
	blob_flow_destroy(flow);
	for (size_t i = 1; i < rows.count; i++) {
		if (rows.items[i].start >> HOTSPOT_ROW_SHIFT <= rows.items[i - 1].start >>
		    HOTSPOT_ROW_SHIFT)
			abort();
	}
	return 0;
}
