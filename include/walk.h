/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The state of one stack walk. It holds no pointers, since in BPF it lives in map memory. */
#pragma once

#include "cfi.h"
#include "hash.h"
#include "known_code.h"
#include "labels.h"

#define WALK_MAX_FRAMES 2048
#define WALK_CACHE_SIZE 2048   /* entries about pcs and other keys */
#define WALK_INDEX_BITS 13     /* of the hash that finds them */
#define WALK_SIDE_WORDS 24     /* of each runtime's cursor */
#define WALK_HEAP_SIZE 65536   /* bytes of a runtime's heap that a walk keeps at one time */
#define WALK_PAGE_BITS 8       /* of the hash that finds a block among them */
#define WALK_VIEW_SIZE 256     /* bytes of the heap that a step can look at in one piece */
#define WALK_WINDOW_SIZE 16384 /* bytes of the native stack that are read at once */
#define WALK_SPAN_SIZE 8192    /* bytes of a runtime's own stack that are read at once */
#define CACHE_LINE_SIZE 64

/* How far a walk has come. This much moves from the kernel to the host when a walk is deferred. */
struct walk_state {
	u64 pc;
	u64 regs[REG_COUNT]; /* use walk_sp(), walk_register() and their setters */
	u32 known;	     /* a bit for each register that can be had */
	u32 spilled;	     /* a bit for each whose regs[] is the stack address of its value */
	u64 tls;	     /* the thread pointer */
	u32 inner_tid;	     /* the thread's id in its own pid namespace */
	u32 depth;	     /* frames pushed */
	u64 hash;	     /* of all frames but the first */
	u64 label;	     /* the virtual thread's id, or 0 */
	u64 retried_pc;	     /* the host has refreshed the tables for this pc, so nothing is pending
				there */
	u64 switch_sp;	     /* of the frame that set `switch_phase` */
	u8 exact; /* pc was running (the leaf, or under a signal), and is no return address */
	u8 stop;  /* enum stop_reason; the walk goes on while it is STOP_NONE */
	u8 incomplete_reason; /* marks the stack even though it reaches a root */
	u8 deferred;	      /* the host may get further than `stop` */
	u8 resume;	      /* if not 0, the owner whose step runs next, whatever pc is */
	u8 late;	      /* the thread has run on: only what the kernel copied is still true */
	u8 switch_phase;   /* of a CFI_SWITCHING frame that the walk has passed, or SWITCH_NONE */
	u8 gil;		   /* enum gil_state; an interpreter's step sets it */
	owner_set entered; /* those whose side cursor is in use */
	owner_set copied;  /* those whose frames on the heap were copied for a late walk */
	owner_set lasting; /* those whose names need no copies, since they will stay */
	u32 unused_address_bits;		/* see arch_plain_address() */
	u64 side[OWNER_COUNT][WALK_SIDE_WORDS]; /* cursors for frames off the native stack */
};

/* STOP_ROOT for a complete stack, else why it is not. */
INLINE enum stop_reason walk_outcome(const struct walk_state *state)
{
	return state->stop == STOP_ROOT && state->incomplete_reason ? state->incomplete_reason
								    : state->stop;
}

/* What is known about a pc, or about another key of a runtime's. It fills one cache line, or lies
 * in two where a rule has 32 bytes. */
struct walk_cache_entry {
	u64 key;
	u32 generation;
	u8 owner; /* these three are the code range's */
	u8 flags;
	u16 tag;
	struct cfi_rule rule;
	u64 memo[4]; /* the owner's own; zero in a new entry */
};

/* READ_BLOCK_SIZE bytes of a runtime's heap (see unwind/heap.h). Offsets are from their start. */
struct walk_page {
	u64 address;
	u64 round; /* in which `start` to `end` was copied to `place` in the walk's `heap` */
	u32 place;
	u16 start, end;
	u16 first, last; /* what was looked at in that round */
} __attribute__((aligned(32)));

/* A copy of a part of a runtime's own stack. Records may begin in the first `reach` bytes. */
struct walk_span {
	u64 start, reach;
};

/* What every step touches comes first: a BPF load reaches only 32 KB past its pointer. */
struct walk {
	struct process_tables tables;
	u32 pid;	/* in the kernel, where a forked child may still have its parent's tables */
	u32 slot;	/* in the kernel, the index of the slot that holds this walk */
	u32 here;	/* the index in `cache` for the current pc */
	u32 last_used;	/* the index of the entry that was found last */
	u32 last_added; /* and of the one that was added last */
	u32 image;	/* of the sampled process; 0 if the walk is not a sample's */
	u64 window_start; /* `window` holds the stack from here on */
	u64 window_size;
	u64 last_root;	/* the sp at which the last sample's walk ended, or 0 */
	u64 heap_round; /* grows when `heap` is emptied */
	u64 heap_used;
	struct walk_span spans[2];
	u64 value; /* the result of a function that cannot return one in BPF */
	/* In the kernel: the last mapping that `tables` lacked, and a runtime that was found so. */
	struct found_mapping found;
	u64 found_runtime, found_bias;
	struct code_range last_range; /* the one that was searched for last */
	u64 last_range_generation;
	u64 copy_scope, scanned, to_scan; /* see bpf/copy/ for these four */
	struct frame to_name;
	struct walk_state at;
	u64 scratch[32 + REG_COUNT]; /* for a step's temporaries: the BPF stack is nearly full */
	u64 window[WALK_WINDOW_SIZE / sizeof(u64)];
	struct walk_page pages[1 << WALK_PAGE_BITS];
	struct frame frames[WALK_MAX_FRAMES];

	/*
	 * Entries are added in turn, over the oldest. A stack's entries so lie side by side, and
	 * the next walk of it reads them in order, where a hash table would miss the CPU's caches
	 * and TLB at every frame. `index` finds the others by a hash of their key.
	 */
	u16 index[1 << WALK_INDEX_BITS];
	struct walk_cache_entry cache[WALK_CACHE_SIZE] __attribute__((aligned(CACHE_LINE_SIZE)));
	/* The slack takes a copy that begins at the very end. */
	u64 heap[(WALK_HEAP_SIZE + READ_BLOCK_SIZE + 2 * WALK_VIEW_SIZE) / sizeof(u64)]
		__attribute__((aligned(CACHE_LINE_SIZE)));
	u64 span_words[2][(WALK_SPAN_SIZE + CACHE_LINE_SIZE) / sizeof(u64)];
	/* Packed, and then slack for an entry that may not fit: see unwind/labels.h. */
	u8 labels[2 * SAMPLE_LABELS_SIZE + CACHE_LINE_SIZE];
};

_Static_assert(offsetof(struct walk, frames) < 1 << 15,
	       "what every step touches must lie within reach of a BPF load");
_Static_assert(IS_POWER_OF_TWO(WALK_CACHE_SIZE) && WALK_CACHE_SIZE <= 1 << 16,
	       "an index in the cache is bounded by a mask, and kept in a u16");
_Static_assert(IS_POWER_OF_TWO(WALK_HEAP_SIZE) && IS_POWER_OF_TWO(WALK_VIEW_SIZE) &&
		       IS_POWER_OF_TWO(WALK_SPAN_SIZE),
	       "offsets in the heap's copy, in a view and in a span are bounded by masks");
_Static_assert(IS_POWER_OF_TWO(WALK_WINDOW_SIZE) && WALK_WINDOW_SIZE >= READ_BLOCK_SIZE,
	       "the window holds a block, and an offset in it is bounded by a mask");
_Static_assert(READ_BLOCK_SIZE + WALK_VIEW_SIZE <= 0xffff, "a walk_page's offsets are u16");
_Static_assert(IS_POWER_OF_TWO(WALK_MAX_FRAMES), "a frame's index is bounded by a mask");
_Static_assert(1 << WALK_INDEX_BITS >= 2 * WALK_CACHE_SIZE,
	       "keys that share a place in the index hide each other, so it is at most half full");
_Static_assert(1 << WALK_PAGE_BITS >= WALK_HEAP_SIZE / WALK_VIEW_SIZE,
	       "a copy that is full of views needs a walk_page for each");
_Static_assert(WALK_HEAP_SIZE >= READ_BLOCK_SIZE + WALK_VIEW_SIZE,
	       "the heap's copy must hold one block, and a view that begins at its end");
