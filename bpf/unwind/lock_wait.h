/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What a thread's futex call shows of the lock that it waits for. docs/locks.md gives the rule. */
#pragma once

#include "unwind/step.h"

/*
 * Call it after the walk of a thread that sleeps in futex(2) with these arguments. If the call
 * shows that the thread waits for a lock, the innermost frame gets FRAME_AWAITS_LOCK.
 */
int lock_judge_wait(struct walk *w, u64 address, u64 operation, u64 value);

/*
 * The same from what a JVM says of its thread. The class of the monitor, or of the object on which
 * the thread is parked, becomes the innermost frame.
 */
int hotspot_judge_wait(struct walk *w);
/* Whether the code of the walk's futex call has `value` as a constant for its third argument. */
int futex_value_is_constant(struct walk *w, u64 value);
