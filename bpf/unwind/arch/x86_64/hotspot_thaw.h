/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What a stub that thaws frames shows of its work on x86-64. It keeps all of that in rbx. */
#pragma once

#include "unwind/hotspot_step.h"

/* By how many words thaw_find_size() can be too large. */
#define THAW_SIZE_EXCESS 0

/* The bytes of stack that the stub has reserved. The pc is `since` bytes after `thawing`. */
INLINE bool thaw_find_size(struct walk *w, u64 since UNUSED, u64 *bytes)
{
	return walk_register(w, REG_BX, bytes);
}

/* The sp of the innermost frame that it has thawed. The pc is `since` bytes after `thawed`. */
INLINE bool thaw_find_new_sp(struct walk *w, u64 since UNUSED, u64 *sp)
{
	return walk_register(w, REG_BX, sp);
}
