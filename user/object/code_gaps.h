/*
 * Finds code that no jump visibly leads to: the handlers of exceptions and of Go's panics, and
 * cases whose table is not understood. Such a gap in a walk may also be padding or data.
 */
#pragma once

#include "object/code_walk.h"

/*
 * Appends the starts of the blocks in a part's gaps that are shown to be code. Returns the address
 * of a gap that a switch may lead to but that cannot be read with confidence, or 0.
 */
u64 code_gaps_examine(const struct code_walk *walk, const struct walked_part *walked,
		      address_list *blocks);

/* Whether the frame is taken down at an instruction. `before` is the one that leads to it. */
bool code_has_left_frame(struct file_code *code, const struct instruction *before, u64 address);
