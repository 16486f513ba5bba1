/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Sends pieces of a runtime's heap with a sample. By the time that the host reads the process, its
 * frames have changed, its code may be freed, and it may have exited. The host lays these pieces
 * over what it reads, so a runtime's own code for walking and naming serves unchanged.
 *
 * A runtime may have two functions, which run right after the walk of a sample has stopped. That is
 * in the kernel (copy.c), or under `--walk host` in a reader (user/hostwalk/batch.c).
 *
 *   int NAME_copy_frames(struct walk *w)
 *       For a deferred walk: sends the thread's frames that the walk has not reached, and what
 *       names them. Then it sets the runtime's bit in `w->at.copied`.
 *   int NAME_copy_names(struct walk *w)
 *       Sends what names the frame in `w->to_name`. In a process it runs once for all frames that
 *       differ only in their position, so the runtime must keep what it reads in its code cache.
 *       A step that knows that no name will go saves this work, with its bit in `w->at.lasting`.
 */
#pragma once

#include "control.h"
#include "unwind/describe.h"

#ifdef __bpf__
#include "send.h"
#define copy_control(w) the_control()
#else
struct control *copy_control(struct walk *w);
/* Where the thread's stack ends, or is taken to. */
u64 stack_top(struct walk *w);
/* Whether the engine has the frames of this finished walk already. */
bool copy_stack_was_sent(struct walk *w);
bool copy_has_room(struct walk *w);
#endif

/* The low bits of a frame's `data`, which may say where in its function it is. */
#define COPY_POSITION_BITS 21
#define COPY_LIMIT (32 << 10)

/* Sends `size` bytes of the target, or the first COPY_LIMIT. False if it could not. */
int copy_bytes(struct walk *w, u64 address, u64 size);

/* Sends up to four times as much. False unless all of it was sent. */
int copy_whole(struct walk *w, u64 address, u64 size);

/* Sends a word as if the target had it at `address`, which must be one that no process can map. */
int copy_note(struct walk *w, u64 address, u64 word);

/* The same as copy_bytes() where fewer bytes may exist: if all cannot be read, it sends those
 * within the block. */
INLINE bool copy_at_most(struct walk *w, u64 address, u64 size)
{
	u64 in_block = READ_BLOCK_SIZE - address % READ_BLOCK_SIZE;

	return copy_bytes(w, address, size) ||
	       (in_block < size && copy_bytes(w, address, in_block));
}

/* True once for each pair: in one sample if its walk is deferred, and otherwise in its process. */
int copy_is_first(struct walk *w, u64 address, u64 identity);

/* Makes that true once more. */
int copy_forget(struct walk *w, u64 address, u64 identity);

/*
 * Looks at a few of the frames from `w->scanned` up to `w->to_scan`, and moves the first past them.
 * True if it has come to one of these owners whose names were not copied; that is `w->to_name`.
 */
int copy_find_new_frame(struct walk *w, u64 owners);

/* Sends an unsigned integer of 4 or 8 bytes, and gives it; 0 if it could not. */
u64 copy_uint(struct walk *w, u64 address, u64 size);

/* With its address, the pair for which a frame's names are copied once. The identity is mixed
 * first, or a small difference in it would cancel one in `data`. */
INLINE u64 copy_identity_of(const struct frame *frame)
{
	return walk_mix(walk_mix(0, frame->identity), frame->data >> COPY_POSITION_BITS);
}

/* Reads a structure into `out`, and sends it too. */
#define copy_and_read(w, address, out)                                                             \
	({ env_read(w, address, out, sizeof(*(out))) && copy_bytes(w, address, sizeof(*(out))); })
