/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * A uretprobe is a set of plain uprobes: one that notes each call at the function's entry, and one
 * at each place where a call can end. The guard lets such a place fire only for a call that was
 * noted.
 */
#pragma once

#include "arch.h"

/* The calls that can be under way, and the frames that are remembered for forked children. */
#define OPEN_CALL_LIMIT 32768
#define SEEN_CALL_LIMIT 8192

/* A probe's cookie has the index of its site in the lower half, and these flags in the upper. */
#define GUARD_AT_ENTRY (1ULL << 32)
#define GUARD_AT_RETURN (1ULL << 33)  /* at a return instruction, which has not run yet */
#define GUARD_AT_CALLER (1ULL << 34)  /* at the instruction after a call */
#define GUARD_SHARED (1ULL << 35)     /* calls of other functions end at the same places */
#define GUARD_GO (1ULL << 36)	      /* the stack may move during the call */
#define GUARD_BY_CALLERS (1ULL << 37) /* some calls are seen to end only in their callers */
#define GUARD_BY_IMPORTS (1ULL << 38) /* some ends are in whichever library defines a name */
#define GUARD_UNSAFE (1ULL << 39)     /* the kernel's uretprobe, which needs no guard */
/* The cookie also serves the entry, which alone has the block offset in the cookie's top bits. */
#define GUARD_WITH_ENTRY (1ULL << 40)
#define GUARD_ENTRY_SHIFT 48

/* The part of an address that is the same in the file and in every process. */
INLINE u64 guard_block_offset(u64 address)
{
	return address % READ_BLOCK_SIZE;
}

struct call_counts {
	u64 open;	     /* the notes that were made and not taken back */
	u64 overflowed;	     /* whether that has come near OPEN_CALL_LIMIT */
	u64 unknown_callers; /* calls with GUARD_BY_CALLERS from an unknown caller, not seen to end
			      */
	u64 unended;	     /* calls with GUARD_BY_IMPORTS whose frame was used again */
};
