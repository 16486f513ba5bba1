/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Thread-local storage on arm64: a part of unwind/thread_local.c, which describes it. The blocks of
 * the files that a program starts with lie above the thread pointer, which ELF calls variant I.
 */
#pragma once

#define LOWEST_HEAP_ADDRESS (2 << 20)
#define LOAD_DESCRIPTOR_WORD 0xf9400400U /* ldr x0, [x0, #8] */

/* musl keeps it as the last word of its record of the thread, which ends at the thread pointer. */
INLINE u64 arch_table_pointer(u64 tls, bool is_glibc)
{
	return is_glibc ? tls : tls - sizeof(u64);
}

/*
 * A large offset looks like an address in a low heap. The descriptor's function then tells: the one
 * for an offset only loads it, after at most one instruction for branch protection.
 */
INLINE bool arch_is_thread_offset(struct walk *w, u64 word, u64 slot, u64 access)
{
	u64 code;

	if (access == TLS_OFFSET || word < LOWEST_HEAP_ADDRESS)
		return word;
	if (word >> 32)
		return false;
	code = walk_read_word(w, walk_read_word(w, slot));
	return (u32)code == LOAD_DESCRIPTOR_WORD || code >> 32 == LOAD_DESCRIPTOR_WORD;
}
