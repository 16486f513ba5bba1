/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What a return barrier shows of its work on arm64 (generate_cont_thaw in
 * stubGenerator_aarch64.cpp). It moves sp down from the ContinuationEntry by the size of the chunk,
 * pushes two pairs of registers, and goes on:
 *
 *             blr x8                  the thaw
 *   thawing:  ldp x8, x12, [sp], #16
 *             mov x9, x0
 *   thawed:   ldp x8, x0, [sp], #16; fmov d0, x8; sub sp, x9, #16; mov x29, sp
 *
 * Then it returns from that frame record. The barrier for exceptions first calls the VM.
 */
#pragma once

#include "unwind/hotspot_step.h"

#define PAIR_SIZE 16
/* For this many bytes from `thawed` on, neither barrier has made a call, which overwrites x9. */
#define THAWED_CODE_SIZE 32

/* By how many words thaw_find_size() can be too large, since sp is aligned. */
#define THAW_SIZE_EXCESS 1

/* The bytes of stack that the stub has reserved. The pc is `since` bytes after `thawing`. */
INLINE bool thaw_find_size(struct walk *w, u64 since, u64 *bytes)
{
	*bytes = hotspot_cursor_of(w)->entry - walk_sp(w) - (since ? PAIR_SIZE : 2 * PAIR_SIZE);
	return true;
}

/* The sp of the innermost frame that it has thawed. The pc is `since` bytes after `thawed`. */
INLINE bool thaw_find_new_sp(struct walk *w, u64 since, u64 *sp)
{
	if (w->at.exact)
		return since < THAWED_CODE_SIZE && walk_register(w, REG_X(9), sp);
	*sp = walk_sp(w) + PAIR_SIZE + FRAME_RECORD_SIZE;
	return true;
}
