// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The blocks of the files that a program starts with lie below the thread pointer. That of any file
 * is found in the thread's table, the DTV, to which the word after the thread pointer's own points:
 *
 *           glibc, in entries of two words        musl, in words
 *   [-1]    the number of modules
 *   [0]     the generation of the table           the number of modules
 *   [n]     the block of module n, or -1          the block of module n
 */
#include "unwind/thread_local.h"

#define WORD sizeof(u64)

/* glibc brings a thread's table up to date only when the thread needs it. */
INLINE u64 block_of_module(struct walk *w, u64 module, u64 generation, bool is_glibc)
{
	u64 table = walk_read_word(w, w->at.tls + WORD), entry_size = is_glibc ? 2 * WORD : WORD;
	u64 block;

	if (!module || module > walk_read_word(w, is_glibc ? table - entry_size : table))
		return 0;
	if (generation && walk_read_word(w, table) < generation)
		return 0;
	block = walk_read_word(w, table + module * entry_size);
	return block == -1ULL ? 0 : block;
}

STEP u64 thread_local_address(struct walk *w, u64 slot, u64 addend, u64 access, u64 flags)
{
	u64 generation = 0, offset = 0, block;

	if (!w || !w->at.tls)
		return 0;
	if (access == TLS_FIXED)
		return w->at.tls + addend;
	if (access != TLS_MODULE) {
		slot = walk_read_word(w, access == TLS_DESCRIPTOR ? slot + WORD : slot);
		if ((s64)slot < 0)
			return w->at.tls + slot + addend;
		if (!slot || access == TLS_OFFSET)
			return 0;
		if (flags & TLS_IS_GLIBC)
			generation = walk_read_word(w, slot + 2 * WORD);
	}
	if (access == TLS_DESCRIPTOR || !(flags & TLS_IS_BLOCK))
		offset = walk_read_word(w, slot + WORD);
	block = block_of_module(w, walk_read_word(w, slot), generation, flags & TLS_IS_GLIBC);
	return block ? block + offset + addend : 0;
}
