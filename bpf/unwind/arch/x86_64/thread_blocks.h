/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Thread-local storage on x86-64: a part of unwind/thread_local.c, which describes it. The blocks
 * of the files that a program starts with lie below the thread pointer, which ELF calls variant II.
 */
#pragma once

INLINE u64 arch_table_pointer(u64 tls, bool is_glibc UNUSED)
{
	return tls + sizeof(u64);
}

INLINE bool arch_is_thread_offset(struct walk *w UNUSED, u64 word, u64 slot UNUSED,
				  u64 access UNUSED)
{
	return (s64)word < 0;
}
