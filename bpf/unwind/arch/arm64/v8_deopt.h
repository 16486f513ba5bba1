/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The stack when the deoptimiser's entry (builtins-arm64.cc) calls C++:
 *
 *   top       the caller's frame, which is still whole
 *   top - 16  the Deoptimizer, and a word of padding. This is sp.
 *
 * The description is that member of the Deoptimizer which has the frame's x29 among its registers.
 */
#pragma once

#include "unwind/step.h"

#define DEOPTIMIZER_WORDS 16		 /* that are tried */
#define DESCRIPTION_FP (16 + 8 * REG_FP) /* src/deoptimizer/frame-description.h */

ASSERT_SHORT_LOOP(DEOPTIMIZER_WORDS);

INLINE bool v8_find_deoptimizer(struct walk *w, u64 fp, u64 *top, u64 *deoptimizer,
				u64 *description)
{
	*top = walk_sp(w) + ARCH_CALL_ALIGNMENT;
	if (!walk_stack(w, walk_sp(w), deoptimizer))
		return false;
	for (u64 i = 0; i < DEOPTIMIZER_WORDS; i++) {
		*description = walk_read_word(w, *deoptimizer + 8 * i);
		if (walk_read_word(w, *description + DESCRIPTION_FP) == fp)
			return true;
	}
	return false;
}
