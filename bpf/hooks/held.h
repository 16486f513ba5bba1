/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * For `-e leak`: the table of the sampled blocks that are still held. It alone says what is held.
 * The host keeps each block's stack under its number. All of these act on the current process.
 */
#pragma once

#include "types.h"

/* The mean distance between samples now: `--sample-bytes`, or more while the table is crowded. */
u64 held_sample_distance(void);
/*
 * Notes a sampled block, in place of any other at its address. Returns its number for the sample's
 * `block`, or 0 if it was dropped, which is counted. Only a mapping can be given back in parts.
 */
u64 held_add(u64 address, u64 size, u64 is_mapping);
/* The block at this address, sampled or not, is about to be freed. */
int held_free(u64 address);
/* Whatever part of sampled mappings lies in this range is about to be unmapped. */
int held_unmap(u64 address, u64 size);
/*
 * realloc and mremap free a block only if they succeed, and by their end another thread may have
 * its address. So their entry takes the block out of the table with held_take(), which gives its
 * number or 0, and if they fail their end gives that number to held_put_back().
 */
u64 held_take(u64 address);
int held_put_back(u64 address, u64 block);
