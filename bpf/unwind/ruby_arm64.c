// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The native frame of YJIT's code on arm64. */
#include "unwind/ruby_step.h"

/* All of YJIT's code runs in the one native frame that its entry made, which x29 points to. */
STEP int ruby_leave_yjit(struct walk *w)
{
	return w ? frame_pointer_unwind(w, frame_pointer_base(w)) : 0;
}
