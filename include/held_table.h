/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The table of `-e leak`, which the BPF programs and the host both map. A block lies in one of the
 * two buckets that its key chooses. A mapping can be given back in parts, so its pieces lie in
 * groups that are searched by range.
 */
#pragma once

#include "types.h"

#define HELD_WAYS 8	     /* blocks in a bucket */
#define HELD_GROUP_SIZE 64   /* pieces in a group */
#define HELD_GROUP_LIMIT 256 /* more would make each munmap slower, and the verifier too */
#define HELD_PROCESS_LIMIT 16384

/*
 * A block's number is unique, and says where the block was put:
 *
 *   63                    25  24          23         0
 *   | uses of that place    | is mapping | place     |
 */
#define HELD_PLACE_MASK ((1ULL << 24) - 1)
#define HELD_MAPPING (1ULL << 24)
#define HELD_NEXT_USE (1ULL << 25)

enum held_key {
	HELD_KEY_NONE,
	HELD_KEY_TAKEN, /* its place is free, but a realloc that fails will put the block back */
	HELD_KEY_FIRST, /* every block's key has this bit */
};

struct held_block {
	u64 in_use;  /* a lock, which is kept for as long as the block is held */
	u64 number;  /* it stays when the block goes */
	u64 process; /* its pid in the upper half, and a sample's `image` in the lower one */
};

struct held_bucket {
	u64 keys[HELD_WAYS]; /* each is written last, and cleared first */
	struct held_block blocks[HELD_WAYS];
};

struct held_piece {
	u64 process; /* as above, or 0 for none; it is written last, and cleared first */
	u64 start, end;
	u64 number;	/* all pieces of a mapping have the same */
	u64 uses;	/* of this place, in units of HELD_NEXT_USE */
	u64 in_use;	/* as above */
	u64 is_cut;	/* a lock, which is kept while its range is changed */
	u64 is_unknown; /* some of it was unmapped while that lock was taken */
};

struct held_group {
	u64 count;
	u64 was_used; /* groups come into use in order */
	struct held_piece pieces[HELD_GROUP_SIZE];
};

struct held_counts {
	u64 buckets; /* a power of two, which the host sets; 0 without `-e leak` */
	u64 blocks;
	u64 dropped;
	u64 longest_distance; /* between samples, to which crowding has led */
	u64 splits;	      /* grows before a piece gives its end to a new one */
	u64 abandoned, exits; /* count the changes of the map of processes, after each */
};

/* The values of the map of processes that have had a block. Any other is the time of its exit. */
enum held_process {
	HELD_RUNNING,
	HELD_ABANDONED, /* it has called exec, or has left the target */
};
