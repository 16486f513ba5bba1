// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * A generator that yields clears its link to the frame that resumed it, and makes that frame the
 * running one. Compilers put the two stores in either order. Between them, only a register leads
 * to the thread's frames.
 */
#include "unwind/cpython_step.h"

/* Python frames that one call of the loop may run under the generator. */
#define CHAIN_LIMIT 128

ASSERT_SHORT_LOOP(CHAIN_LIMIT);
ASSERT_SHORT_LOOP(REG_COUNT);

/* The frames from this one down to the current call's entry frame; 0 if they lead elsewhere. */
STEP u64 cpython_chain_length(struct walk *w, u64 frame)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;

	for (u64 length = 1; layout && length <= CHAIN_LIMIT; length++) {
		if (!read_view(w, frame, layout->frame_size))
			break;
		if ((u8)cpython_part(w->scratch, layout->at.frame_entry) == layout->at.entry_owner)
			return frame >= side_of(w)->call.sp && frame < walk_sp(w) ? length : 0;
		frame = cpython_word(w->scratch, layout->at.frame_previous);
	}
	return 0;
}

/* Other registers may hold frames further out, so the longest chain is the resumer's. */
STEP u64 cpython_find_resumer(struct walk *w)
{
	u64 resumer = 0, longest = 0;

	for (u64 reg = 0; w && reg < REG_COUNT; reg++) {
		u64 length = cpython_chain_length(w, leaf_registers(w)[reg]);
		u64 is_longer = ~all_ones_if_at_most(length, longest);

		resumer ^= (resumer ^ leaf_registers(w)[reg]) & is_longer;
		longest ^= (longest ^ length) & is_longer;
	}
	return resumer;
}
