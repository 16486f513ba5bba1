// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The layout of a compiled frame on arm64 is unknown, so such a stack is marked. */
#include "unwind/art_step.h"

STEP int art_read_frame_layout(struct walk *w UNUSED)
{
	return false;
}

STEP int art_leave_trampoline(struct walk *w UNUSED)
{
	return false;
}
