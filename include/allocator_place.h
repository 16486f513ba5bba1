/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What a hook in a native allocator is for. A call is seen at its entry. Where its result matters,
 * the entry leaves a note, which a hook near the call's end takes up.
 */
#pragma once

#include "hooks.h"

#define INNER_CALLER_LIMIT 24
#define MAPPING_ARGUMENT_COUNT 4 /* of mmap, that are read from their usual registers */

/* One instruction can have several of these, as bits of its hook's `kind`. */
enum allocator_role {
	ROLE_ENTRY = 1 << 0,
	ROLE_HANDOVER = 1 << 1, /* a tail call of another hooked function, which must not count */
	ROLE_END = 1 << 2,
	ROLE_ANNOUNCEMENT = 1 << 3, /* before a call that must not count, and that no entry lists */
};

enum allocator_action {
	ACTION_ALLOCATE,  /* and give up `block`, if there is one, unless the call fails */
	ACTION_REPLACE,	  /* the same, but `block` is given up even then */
	ACTION_COPY_TEXT, /* `size` points to the text, and `count` limits its length */
	ACTION_FREE,
	/* These three have the arguments of mmap, mremap and munmap. */
	ACTION_MAP,
	ACTION_REMAP,
	ACTION_UNMAP,
};

/* A place can name these instead of a register. */
#define PLACE_NOTHING REG_COUNT
#define PLACE_ZERO (REG_COUNT + 1)

/* What a function does, and the registers of its arguments. */
struct allocator_signature {
	u8 action;
	u8 block, count, size;
	u8 out; /* points to where the new block is stored, if the result is an error code */
};

/* Where a call's frame and its return address are, at one instruction. */
struct call_place {
	/* The sum of these two is the caller's stack pointer, which identifies a call. */
	s32 frame_offset;
	u8 frame_register;
	/* The return address is in this register, or with PLACE_NOTHING this far from that sum. */
	u8 return_register;
	s16 return_offset;
};

/* The `data` of a hook. */
struct allocator_place {
	struct call_place call;
	s32 announced; /* the return address of the announced call, less the hook's address */

	u16 condition; /* for arch_branch_is_taken() */
	u8 is_branch;
	/* At an end: the register with the result. A branch that is taken has the second. */
	u8 result[2];

	/* The rest is for an entry. */
	struct allocator_signature signature;
	u8 awaits_end;
	u64 size_limit; /* a larger request is no allocation of memory */
	/* The return addresses of the allocator's own calls, less the hook's address. */
	s32 inner_callers[INNER_CALLER_LIMIT];
};

_Static_assert(sizeof(struct allocator_place) <= HOOK_DATA_WORDS * sizeof(u64),
	       "a place fits in a hook");
