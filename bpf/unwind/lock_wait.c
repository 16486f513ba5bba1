// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "unwind/lock_wait.h"

#include <linux/futex.h>

#include "control.h"

/* The word of the usual futex lock is 0 if it is free, 1 if it is held, and this with waiters. */
#define CONTENDED 2

/* The start of glibc's pthread_rwlock_t, from 2.25 on (struct_rwlock.h). */
struct glibc_rwlock {
	u32 readers, writers;
	u32 phase_futex, writers_futex;
	u64 padding;
};

#define RWLOCK_WRITE_PHASE 1 /* in `readers` and in `phase_futex` */
#define RWLOCK_HAS_WRITER 2  /* in `readers`: a writer holds the lock, or is the next to */
#define RWLOCK_FUTEX_USED 2  /* in both futex words, whose other bit is the lowest */

/*
 * Robust mutexes keep their owner's id under the kernel's bit for waiters. musl's locks have that
 * bit or the next, over an owner, a count or a constant.
 */
INLINE bool has_owner_and_waiters(u32 value)
{
	return value & ~FUTEX_TID_MASK && (value & FUTEX_TID_MASK) - 1 < PID_LIMIT;
}

/* Only the lock itself tells this wait from others, since they all share one function in glibc. */
INLINE bool is_glibc_rwlock(struct walk *w, u64 address, u32 operation, u32 value)
{
	struct glibc_rwlock *lock = (struct glibc_rwlock *)w->scratch;

	if ((operation & ~FUTEX_PRIVATE_FLAG) != (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) ||
	    (value & ~1U) != RWLOCK_FUTEX_USED ||
	    !env_read(w, (address & ~7ULL) - offsetof(struct glibc_rwlock, phase_futex), lock,
		      sizeof(*lock)))
		return false;
	return lock->readers & RWLOCK_HAS_WRITER && !lock->padding && lock->writers_futex & 1 &&
	       (lock->phase_futex | lock->writers_futex) <= (RWLOCK_FUTEX_USED | 1) &&
	       !((lock->readers ^ lock->phase_futex) & RWLOCK_WRITE_PHASE);
}

INLINE bool call_is_for_lock(struct walk *w, u64 address, u32 operation, u32 value)
{
	u32 command = operation & FUTEX_CMD_MASK;

	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return true;
	if (command == FUTEX_WAIT && has_owner_and_waiters(value))
		return true;
	/* The counter of a condition variable or a barrier can be 2 as well, but is no constant. */
	if ((command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && value == CONTENDED &&
	    futex_value_is_constant(w, CONTENDED))
		return true;
	return is_glibc_rwlock(w, address, operation, value);
}

STEP int lock_judge_wait(struct walk *w, u64 address, u64 operation, u64 value)
{
	if (!w || !w->at.depth)
		return 0;
	if (call_is_for_lock(w, address, operation, value))
		w->frames[0].flags |= FRAME_AWAITS_LOCK;
	else if (w->tables.runtime[OWNER_HOTSPOT])
		hotspot_judge_wait(w);
	return 0;
}
