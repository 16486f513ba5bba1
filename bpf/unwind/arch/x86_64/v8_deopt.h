/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The stack when the deoptimiser's entry (builtins-x64.cc) calls C++, with the description in rbx:
 *
 *   top      the caller's frame, which is still whole
 *   top - 8  the Deoptimizer
 *   sp       top - 8, from before the stack was aligned
 */
#pragma once

#include "unwind/step.h"

INLINE bool v8_find_deoptimizer(struct walk *w, u64 fp UNUSED, u64 *top, u64 *deoptimizer,
				u64 *description)
{
	if (!walk_stack(w, walk_sp(w), top) || *top - walk_sp(w) - 1 >= ARCH_CALL_ALIGNMENT ||
	    !walk_stack(w, *top, deoptimizer))
		return false;
	*top += 8;
	return walk_register(w, REG_BX, description);
}
