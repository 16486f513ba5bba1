/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the loader publishes about a process: code ranges, frame layouts and runtime data. */
#pragma once

#include "arch.h"
#include "frame.h"

/*
 * All tables live in one space of equal slabs that BPF and the host both map. A reference is a
 * byte offset in that space, and 0 is none. A block of at most TABLE_SPAN bytes never straddles two
 * slabs; a longer one is read an element at a time, and those must have a power-of-two size.
 */
typedef u32 table_ref;

#define SLAB_SHIFT 22
#define SLAB_SIZE (1U << SLAB_SHIFT)
#define SLAB_LIMIT 512
#define TABLE_SPAN 4096

_Static_assert((u64)SLAB_LIMIT << SLAB_SHIFT <= 1ULL << 32, "a table_ref must reach every slab");
_Static_assert(SLAB_SIZE % LARGEST_PAGE_SIZE == 0,
	       "slabs are mapped side by side, with any page size");
_Static_assert(TABLE_SPAN <= SLAB_SIZE, "a block that is read at once must fit one slab");

/* The range has a CFI table that is not built yet. A walk that meets it is finished on the host. */
#define RANGE_PENDING 1
/* Anonymous or otherwise undescribed code, as a JIT makes it. */
#define RANGE_JIT 2
/* A file that could not be read. Its frame pointer is followed, but may skip a frame. */
#define RANGE_OPAQUE 4
/* JIT code whose table was worked out from its instructions. */
#define RANGE_DERIVED 8
/* Only in the walk's cache: no call ends with this byte. */
#define RANGE_NO_CALL 0x40
/* Only in the walk's cache: native code with the commonest kind of rule, and no more to it. */
#define RANGE_PLAIN 0x80

/* A process's ranges are sorted and do not overlap. */
struct code_range {
	u64 start, end;
	u64 bias;	 /* pc less the address in the CFI table */
	table_ref table; /* a struct cfi_table, or 0 */
	u8 owner;	 /* whose step runs for a pc in here */
	u8 flags;
	u16 tag; /* the owner's own */
};

_Static_assert(IS_POWER_OF_TWO(sizeof(struct code_range)), "no range may straddle two slabs");

/* This bit is set in the generation with which the kernel walks a process that has no tables. */
#define GENERATION_NO_TABLES (1U << 31)

struct process_tables {
	u32 generation; /* never 0 and never repeated, in any process: the key of all caches */
	table_ref ranges;
	u32 range_count;
	table_ref runtime[OWNER_COUNT]; /* each runtime's offsets, or 0 */
	/* Whether a forked child begins with these tables. A capture holds what comes before. */
	u32 inherited;
	owner_set owners; /* the runtimes whose steps a walk of this process may need */
};
