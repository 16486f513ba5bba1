/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Changes memory that CPUs share, in each of the two builds. Before 5.12 the only atomic
 * instruction is an addition that returns nothing.
 *
 *   bool try_lock(word), void unlock(word)
 *       A lock that is free while its word is 0. Nobody waits for it.
 *   void set_bit(word, bit), void clear_bit(word, bit)
 *       `bit` is a mask with one bit.
 *   u64 unique_number(counter, slot)
 *       A number that no other call gives. The caller must hold that slot.
 */
#pragma once

#include "arch/thread_state.h"

#ifndef BASIC_BPF

INLINE bool try_lock(u64 *word)
{
	return __sync_val_compare_and_swap(word, 0, 1) == 0;
}

INLINE void unlock(u64 *word)
{
	__asm__ volatile("" ::: "memory");
	if (ARCH_KEEPS_ORDER_OF_STORES)
		*(volatile u64 *)word = 0;
	else
		__sync_lock_test_and_set(word, 0); /* an exchange is a barrier */
}

#define set_bit(word, bit) ((void)__sync_fetch_and_or(word, bit))
#define clear_bit(word, bit) ((void)__sync_fetch_and_and(word, ~(bit)))
#define unique_number(counter, slot) __sync_fetch_and_add(counter, 1)

#else

#define BIT_TRIES 3

INLINE void unlock(u64 *word)
{
	__sync_fetch_and_add(word, -1);
}

/* The word counts those who want the lock. Two that come at once may both fail. */
INLINE bool try_lock(u64 *word)
{
	__sync_fetch_and_add(word, 1);
	if (*(volatile u64 *)word == 1)
		return true;
	unlock(word);
	return false;
}

/* If two CPUs add the same bit at once, it carries into the next. Whoever sees that takes it back.
 */
INLINE void change_bit(u64 *word, u64 bit, u64 wanted, u64 addend)
{
	for (int i = 0; i < BIT_TRIES && (*(volatile u64 *)word & bit) != wanted; i++) {
		__sync_fetch_and_add(word, addend);
		if ((*(volatile u64 *)word & bit) == wanted)
			return;
		__sync_fetch_and_add(word, -addend);
	}
}

INLINE void set_bit(u64 *word, u64 bit)
{
	change_bit(word, bit, bit, bit);
}

INLINE void clear_bit(u64 *word, u64 bit)
{
	change_bit(word, bit, 0, -bit);
}

/* Two slots may read the same count, but one slot never does so twice. */
INLINE u64 unique_number(u64 *counter, u64 slot)
{
	__sync_fetch_and_add(counter, 1);
	return *(volatile u64 *)counter ^ slot << 48;
}

#endif
