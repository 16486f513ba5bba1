/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the hooks in V8's heap are told about a build. */
#pragma once

#include "types.h"

#define V8_AREA_LIMIT 4096 /* linear allocation areas that the hooks remember */

/* Each is at the entry of a function. An *allocator* is a MainAllocator, or before V8 12 a space.
 */
enum v8_hook_kind {
	V8_HOOK_REFILL,	       /* EnsureAllocation(allocator, size, alignment, origin) */
	V8_HOOK_POLICY_REFILL, /* the same with an AllocatorPolicy, which points to its allocator */
	V8_HOOK_PAGED_REFILL,  /* RefillLabMain(allocator, size, origin) */
	V8_HOOK_ACCOUNT,    /* AdvanceAllocationObservers(allocator), before an area is given up */
	V8_HOOK_MOVE_START, /* MarkLabStartInitialized(allocator), which only before V8 12 does so
			     */
	V8_HOOK_LARGE,	    /* MemoryAllocator::AllocateLargePage(this, space, size) */
};

/* The words of a hook's `data`. */
enum v8_hook_data {
	V8_DATA_AREA, /* the offset of an allocator's pointer to its LinearAllocationArea */
};
