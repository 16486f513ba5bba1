/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Puts a finished walk into the ring, as events.h describes. */
#pragma once

#include "maps.h"

/* Sends the slot's sample, and counts it as taken, and as lost if the ring is full. */
int send_sample(struct slot *slot);
/* The key under which a script counts the slot's stack, which is sent if it is new; 0 if lost. */
u64 send_key(struct slot *slot);
/* If the sample that began a thread's wait was sent, says that it ended `ago` nanoseconds ago. */
int send_resume(u32 tid, u64 ago);

INLINE u64 *waiting_word(struct control *control, u64 tid)
{
	OPAQUE(tid);
	return &control->waiting[(tid & (PID_LIMIT - 1)) / 64];
}

INLINE bool is_waiting(struct control *control, u32 tid)
{
	return *waiting_word(control, tid) >> tid % 64 & 1;
}
