/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * glibc's record of a thread on arm64, struct pthread in nptl/descr.h. It ends where the thread
 * pointer points, and its size changes between versions:
 *
 *   record
 *   thread pointer         the address of the table of thread-local blocks, and one more word
 *   thread pointer + 16    the block of module 1, after any padding
 */
#pragma once

#include "types.h"

#define GLIBC_TID 208
#define GLIBC_FIRST_KEYS 272	     /* specific_1stblock */
#define GLIBC_FIRST_KEYS_POINTER 784 /* specific[0] */
#define GLIBC_LEAST_SIZE 1536
#define GLIBC_SIZE_LIMIT 2560
#define GLIBC_SIZE_STEP 16

/* The table, from its entry -1 on. An entry is a block and the allocation that holds it, if any. */
struct glibc_table_start {
	u64 module_count, unused;
	u64 generation, also_unused;
	u64 first_block, first_allocation;
};

#define GLIBC_TABLE_START(table) ((table)-offsetof(struct glibc_table_start, generation))

/* Whether `address` is a thread pointer, given the table that the word there would point to. */
INLINE bool glibc_table_fits(const struct glibc_table_start *table, u64 address)
{
	/* Neither the number of modules nor the padding reaches 65,536. */
	return !(((table->module_count - 1) | (table->first_block - address - 16)) >> 16 |
		 table->first_allocation);
}
