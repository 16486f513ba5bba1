/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * For `-e leak`: the table of the sampled blocks that are still held. It alone says what is held.
 * The host keeps each block's stack under its number. All of these act on the current process, and
 * none changes the table without `-e leak` or after the run's end.
 */
#pragma once

#include "held_table.h"

/* A program may have only 256 functions, so all that follows shares these two. */
enum held_action {
	HELD_TELL_DISTANCE,
	HELD_ADD,
	HELD_REMOVE,
	HELD_TAKE,
	HELD_PUT_BACK,
};

u64 held_act_on_block(u64 action, u64 address, u64 block);
u64 held_act_on_range(u64 action, u64 address, u64 size, u64 block);

/* The mean distance between samples now: `--sample-bytes`, or more while the table is crowded. */
INLINE u64 held_sample_distance(void)
{
	return held_act_on_block(HELD_TELL_DISTANCE, 0, 0);
}

/* The block at this address, sampled or not, is about to be freed. It is not a mapping. */
INLINE void held_free(u64 address)
{
	held_act_on_block(HELD_REMOVE, address, 0);
}

/*
 * realloc frees a block only if it succeeds, and by its end another thread may have the address. So
 * its entry takes the block out of the table with held_take(), which gives its number or 0, and if
 * it fails its end gives that number to held_put_back().
 */
INLINE u64 held_take(u64 address)
{
	return held_act_on_block(HELD_TAKE, address, 0);
}

INLINE void held_put_back(u64 address, u64 block)
{
	if (block)
		held_act_on_block(HELD_PUT_BACK, address, block);
}

/*
 * Whatever part of sampled mappings lies in this range is about to be unmapped, moved by mremap, or
 * replaced with MAP_FIXED. If one mapping had all of the range, this returns its number, which a
 * call that fails gives to held_map_back(). Otherwise it returns 0.
 */
INLINE u64 held_unmap(u64 address, u64 size)
{
	return held_act_on_range(HELD_REMOVE, address, size, 0);
}

INLINE void held_map_back(u64 address, u64 size, u64 block)
{
	if (block)
		held_act_on_range(HELD_PUT_BACK, address, size, block);
}

/*
 * Notes a sampled block, in place of any other at its address. Returns its number for the sample's
 * `block`, or 0 if it was dropped, which is counted. Only a mapping can be given back in parts.
 */
INLINE u64 held_add(u64 address, u64 size, u64 is_mapping)
{
	return is_mapping ? held_act_on_range(HELD_ADD, address, size, 0)
			  : held_act_on_block(HELD_ADD, address, 0);
}
