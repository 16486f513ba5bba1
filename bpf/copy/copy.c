// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "copy/copy.h"

#define PIECE_LIMIT (COPY_LIMIT / READ_BLOCK_SIZE)

ASSERT_SHORT_LOOP(PIECE_LIMIT);

/* A global function gets only the walk, and the verifier does not let it reach around that. */
INLINE struct slot *find_slot(const struct walk *w)
{
	return w ? slot_at_index(w->slot) : NULL;
}

/* The walk's slot with the head of its heap event filled in, or NULL if the ring has no room. */
INLINE struct slot *begin_event(const struct walk *w)
{
	struct control *control = the_control();
	struct slot *slot = find_slot(w);

	if (!slot || !control || !has_room_for_copy(control))
		return NULL;
	slot->heap.head = (struct event_head){ EVENT_HEAP, slot->walk.slot };
	slot->heap.time = slot->sample.time;
	return slot;
}

INLINE bool send_piece(struct slot *slot, u64 address, u64 size)
{
	slot->heap.address = address;
	OPAQUE(size);
	if (size > READ_BLOCK_SIZE)
		size = READ_BLOCK_SIZE;
	if (!env_read(&slot->walk, address, slot->heap.bytes, size))
		return false;
	OPAQUE(size);
	return size <= READ_BLOCK_SIZE &&
	       !bpf_ringbuf_output(&ring, &slot->heap, offsetof(struct heap_event, bytes) + size,
				   BPF_RB_NO_WAKEUP);
}

STEP int copy_bytes(struct walk *w, u64 address, u64 size)
{
	struct slot *slot = begin_event(w);

	if (!slot)
		return false;
	for (u64 done = 0; done < COPY_LIMIT && done < size; done += READ_BLOCK_SIZE) {
		if (!send_piece(slot, address + done, size - done))
			return false;
	}
	return true;
}

STEP u64 copy_uint(struct walk *w, u64 address, u64 size)
{
	struct slot *slot = begin_event(w);

	if (!slot)
		return 0;
	*(u64 *)slot->heap.bytes = 0;
	return send_piece(slot, address, size) ? *(u64 *)slot->heap.bytes : 0;
}

STEP int copy_note(struct walk *w, u64 address, u64 word)
{
	struct slot *slot = begin_event(w);

	if (!slot)
		return false;
	slot->heap.address = address;
	*(u64 *)slot->heap.bytes = word;
	return !bpf_ringbuf_output(&ring, &slot->heap,
				   offsetof(struct heap_event, bytes) + sizeof(word),
				   BPF_RB_NO_WAKEUP);
}
