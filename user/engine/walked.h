/* The frames of a sample, and how many of them can be trusted after code was replaced. */
#pragma once

#include "events.h"
#include "target/process.h"
#include "unwind/pieces.h"

/* A sample whose walk is over. Its innermost frame is in the event. */
struct walked {
	struct sample_event event;
	const struct frame *callers; /* `event.depth` less one, innermost first */
	struct pieces heap; /* what the kernel copied of the runtimes' heaps for this sample */
};

/* Index 0 is the innermost. */
static inline const struct frame *walked_frame(const struct walked *walked, u32 index)
{
	return index ? &walked->callers[index - 1] : &walked->event.leaf;
}

#define ALL_FRAMES_TRUE (-1U)

/*
 * A walk is true only up to the first frame that it left by the rules of other code than was there.
 * These give the number of frames up to that one, or ALL_FRAMES_TRUE. The first judges the kernel's
 * walk, whose tables may have been too old. The second judges the frames from `first` on, which the
 * host walked after a wait, when its tables may have been too new.
 */
u32 walked_depth_with_old_tables(const struct walked *walked, const struct process *process);
u32 walked_depth_with_new_tables(const struct walked *walked, const struct process *process,
				 u32 first);
/* Drops the frames past that depth, and marks the stack. False if all frames are true. */
bool walked_cut(struct walked *walked, u32 depth);
