// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The blocks of the files that a program starts with lie next to the thread pointer. That of any
 * file is found in the thread's table, the DTV:
 *
 *           glibc, in entries of two words        musl, in words
 *   [-1]    the number of modules
 *   [0]     the generation of the table           the number of modules
 *   [n]     the block of module n, or -1          the block of module n
 *
 * Each architecture defines these:
 *
 *   u64 arch_table_pointer(tls, is_glibc)
 *       The address of the word that points to the table.
 *   bool arch_is_thread_offset(w, word, slot, access)
 *       Whether the word that a slot gives is an offset from the thread pointer, and neither 0 nor
 *       the address of a module's number.
 */
#include "unwind/thread_local.h"

#include ARCH_HEADER(thread_blocks.h)

#define WORD sizeof(u64)

/* glibc brings a thread's table up to date only when the thread needs it. */
INLINE u64 block_of_module(struct walk *w, u64 module, u64 generation, bool is_glibc)
{
	u64 table = walk_read_word(w, arch_table_pointer(w->at.tls, is_glibc));
	u64 entry_size = is_glibc ? 2 * WORD : WORD;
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
		u64 word = walk_read_word(w, access == TLS_DESCRIPTOR ? slot + WORD : slot);

		if (arch_is_thread_offset(w, word, slot, access))
			return w->at.tls + word + addend;
		slot = word;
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
