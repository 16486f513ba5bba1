/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What `-e lock` needs to know of a JVM, to find the class of the lock that a thread waits for. */
#pragma once

#include "types.h"

struct hotspot_lock_offsets {
	u64 is_pausing; /* the address of a byte that is set while a collection stops all threads */
	u64 full_began, full_ended; /* those of the times of the last full collection, or 0 */
	/* In a JavaThread. `thread_object` is its java.lang.Thread, or the virtual one on it. */
	u16 state, stack_base, stack_size, pending_monitor, waiting_monitor, thread_object;
	u16 monitor_object;
	u16 blocker; /* in a java.lang.Thread; 0 until all of this is known */
	u16 holder;  /* from JDK 19 on, the field for the object that has the `status` */
	u16 status;
	u8 blocked_state;
	u8 thread_has_handle, monitor_has_handle;
};
