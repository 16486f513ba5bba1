/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Puts a finished walk into the ring, as events.h describes. */
#pragma once

#include "maps.h"
#include "unwind/describe.h"

/* Sends the slot's sample, and counts it as taken, and as lost if the ring is full. */
int send_sample(struct slot *slot);
/* The key under which a script counts the slot's stack, which is sent if it is new; 0 if lost. */
u64 send_key(struct slot *slot);
/* If the sample that began a thread's wait was sent, says that it ended `ago` nanoseconds ago. */
int send_resume(u32 tid, u64 ago);

INLINE void count_loss(struct control *control, u64 event)
{
	OPAQUE(event);
	__sync_fetch_and_add(&control->lost_in[event % RUN_EVENT_LIMIT], 1);
}

INLINE u64 *waiting_word(struct control *control, u64 tid)
{
	OPAQUE(tid);
	return &control->waiting[(tid & (PID_LIMIT - 1)) / 64];
}

INLINE bool is_waiting(struct control *control, u32 tid)
{
	return *waiting_word(control, tid) >> tid % 64 & 1;
}

INLINE u64 stack_top(const struct walk *w)
{
	return stack_top_given(w, task_stack_start(current_task()));
}

INLINE u64 *seen_entry(struct control *control, u64 hash)
{
	OPAQUE(hash);
	return &control->seen[hash % SEEN_SIZE];
}

/*
 * Copies of stacks and heaps may fill half of the ring, which also bounds their rate by the
 * reader's. The reader refuses them while those that it has taken out of the ring fill their share
 * of its memory.
 */
INLINE bool has_room_for_copy(const struct control *control)
{
	return !control->refuse_copies &&
	       bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < control->ring_size / 2;
}

/* These two are for copy/copy_loop.h. */
INLINE bool copy_stack_was_sent(const struct walk *w)
{
	struct control *control = the_control();
	u64 hash = stack_hash(w);

	return control && *seen_entry(control, hash) == hash;
}

INLINE bool copy_has_room(const struct walk *w UNUSED)
{
	const struct control *control = the_control();

	return control && has_room_for_copy(control);
}
