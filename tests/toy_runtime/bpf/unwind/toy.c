// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The toy's step, which runs for each call of toy_run() on the native stack. It puts the frames
 * that this call runs between it and its caller. They are the next piece of the interpreter's list.
 */
#include "unwind/heap.h"

/* The start of the interpreter's `struct frame`. */
struct toy_frame {
	u64 caller, name, runner;
};

/* The side cursor: the frame that the walk comes to next, or 0. */
#define next_frame(w) walk_side(w, OWNER_TOY, u64)

ENV_LOOP_BODY(push_frame, w, index)
{
	struct toy_frame frame;

	if (!*next_frame(w))
		return 1;
	if (!heap_read(w, *next_frame(w), &frame, sizeof(frame))) {
		walk_mark_incomplete(w, STOP_VM_READ);
		return 1;
	}
	/* The walk is in the caller by now, so this frame belongs to an outer call. */
	if (frame.runner >= walk_sp(w))
		return 1;
	walk_push(w, OWNER_TOY, 0, frame.name, 0, 0);
	*next_frame(w) = frame.caller;
	return w->at.stop;
}

STEP int toy_step(struct walk *w)
{
	const u64 *top_frame = w ? walk_runtime_data(w, OWNER_TOY, u64) : NULL;

	if (!top_frame)
		return native_step(w);
	/* A late walk would find the heap as it is now, and not as it was at the sample. */
	if (w->at.late) {
		walk_mark_incomplete(w, STOP_VM_NOT_READY);
		return native_step(w);
	}
	if (walk_enter(w, OWNER_TOY) && !heap_read(w, *top_frame, next_frame(w), sizeof(u64)))
		walk_mark_incomplete(w, STOP_VM_READ);
	native_step(w);
	if (!w->at.stop)
		env_loop(w, WALK_MAX_FRAMES, push_frame);
	return 0;
}
