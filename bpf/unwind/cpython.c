// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * CPython. This step runs for each call of _PyEval_EvalFrameDefault on the native stack, and pushes
 * in its place the Python frames that this call runs. They are a piece of the thread's list:
 *
 *   native stack          thread state
 *   leaf                      |
 *   evaluation loop  <----  inner -> outer -> entry     the entry frame (or a _PyCFrame) lies
 *   C function                                  |       within the loop's native frame, which
 *   evaluation loop  <----  main -> <module> <--+       tells whose piece it is
 *
 * In its prologue and epilogue a call has no piece, and stays the native frame that it is.
 */
#include "unwind/cpython_frame.h"

/* The loop has linked its frame within this many bytes. */
#define PROLOGUE_SIZE 256

enum piece {
	PIECE_PUSHED,
	PIECE_ELSEWHERE, /* the next piece, if there is one, is not this call's */
	PIECE_PASSED,	 /* its call is below: a walk by frame pointers has leapt over it */
	PIECE_BROKEN,
	PIECE_ABSENT, /* one of its frames was not resident */
};

/* What becomes of a piece whose entry frame or _PyCFrame is at `anchor`. */
INLINE enum piece place_piece(struct walk *w, u64 anchor)
{
	if (anchor < side_of(w)->call.sp)
		return PIECE_PASSED;
	return anchor < walk_sp(w) ? PIECE_PUSHED : PIECE_ELSEWHERE;
}

ENV_LOOP_BODY(push_piece, w, index)
{
	const struct cpython_layout *layout = layout_of(w);
	struct side *side = side_of(w);
	u64 frame = side->frame;
	const u64 *view = layout ? walk_heap(w, frame, layout->frame_size) : NULL;
	bool entry;

	if (!view && !w->at.late)
		side->absent = frame;
	side->past_absent |= w->at.late && frame == side->absent;
	if (!view || !is_of_sample(w, frame, layout->frame_size))
		return 1;
	if (!side->past_absent)
		side->callee = frame;
	side->frame = cpython_word(view, layout->at.frame_previous);
	/* A _PyCFrame that is not filled in yet may lead to the head of an empty list. */
	if (side->frame == frame)
		return 1;
	entry = layout->linkage == CPYTHON_ONE_EACH ||
		(u8)cpython_part(view, layout->at.frame_entry) >= layout->at.entry_owner;
	if (side->relinked && !entry)
		side->frame = cpython_true_link(w, frame, side->frame);
	if (side->callers_frame && entry != (side->frame == side->callers_frame)) {
		if (entry)
			return 1;
		entry = true;
	}
	if (entry && cpython_has_shim_frames(layout->linkage)) {
		side->piece = place_piece(w, frame);
		return 1;
	}
	push_frame(w, layout, frame, view);
	if (entry || w->at.stop)
		side->piece = PIECE_PUSHED;
	return side->piece == PIECE_PUSHED;
}

/* Only its end tells whose piece it is, and to read it twice would cost more than to undo it. */
INLINE void try_piece(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);

	side->piece = PIECE_BROKEN;
	env_loop(w, WALK_MAX_FRAMES + 1, push_piece);
	if (side->past_absent && !absent_frame_still_waits(w, layout))
		side->piece = PIECE_ABSENT;
	if (side->piece == PIECE_BROKEN && side->absent && side->frame == side->absent)
		side->piece = PIECE_ABSENT;
	if (side->piece != PIECE_PUSHED) {
		w->at.depth = side->call.depth;
		w->at.hash = side->call.hash;
	}
}

/* Where a piece is taken to begin. */
enum piece_start {
	START_AT_NEXT,
	START_AT_RESUMER,
	START_RELINKED,
};

/* Sets the frame at which the thread's next piece begins. PIECE_PUSHED if it is worth trying. */
INLINE int find_next_piece(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);

	side->frame = side->next;
	if (!side->next)
		return PIECE_ELSEWHERE;
	if (has_cframes(layout) && !side->switching) {
		u64 cframe = side->next;

		if (place_piece(w, cframe) != PIECE_PUSHED)
			return place_piece(w, cframe);
		env_note(w, cframe + layout->at.cframe_top, "running Python frame");
		env_note(w, cframe + layout->at.cframe_previous, "previous _PyCFrame");
		if (!walk_stack(w, cframe + layout->at.cframe_top, &side->frame) ||
		    !walk_stack(w, cframe + layout->at.cframe_previous, &side->next))
			return PIECE_BROKEN;
	}
	/* 3.11's prologue may link its frame before it has set `is_entry`, or `previous`. */
	side->callers_frame = 0;
	if (layout->linkage == CPYTHON_ENTRY_FLAG && side->call.exact)
		side->callers_frame = walk_read_word(w, side->next + layout->at.cframe_top);
	return PIECE_PUSHED;
}

/* In a result of cpython_try_piece(): another start may do better. */
#define PIECE_MAY_RETRY 0x100

/* It has the only loop over a piece, since the verifier checks the body anew at each. */
STEP int cpython_try_piece(struct walk *w, u64 start)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	struct side *side;
	int found;

	if (!layout)
		return PIECE_BROKEN;
	side = side_of(w);
	if (start == START_AT_NEXT && (found = find_next_piece(w, layout)) != PIECE_PUSHED)
		return found;
	if (start != START_AT_NEXT)
		side->frame = start == START_AT_RESUMER ? cpython_find_resumer(w) : side->next;
	side->relinked = start == START_RELINKED;
	try_piece(w, layout);
	side->relinked = false;
	if (side->piece != PIECE_PUSHED)
		return (int)side->piece |
		       (cpython_has_shim_frames(layout->linkage) ? PIECE_MAY_RETRY : 0);
	if (!has_cframes(layout) || side->switching)
		side->next = side->frame;
	return PIECE_PUSHED;
}

/* Pushes the thread's next piece if it is the current call's, and says how that went. */
INLINE int take_piece(struct walk *w)
{
	const struct side *side = side_of(w);
	int result = cpython_try_piece(w, START_AT_NEXT);

	if (result == (PIECE_BROKEN | PIECE_MAY_RETRY) && !side->frame && side->call.exact)
		result = cpython_try_piece(w, START_AT_RESUMER);
	if (result & PIECE_MAY_RETRY && side->switching)
		result = cpython_try_piece(w, START_RELINKED);
	return result & ~PIECE_MAY_RETRY;
}

/* Pushes a call as the native frame that it is, although the walk has moved on. */
INLINE void push_native(struct walk *w, const struct loop_call *call)
{
	u8 exact = w->at.exact;

	w->at.exact = call->exact;
	walk_push(w, OWNER_NATIVE, 0, call->pc, 0, 0);
	w->at.exact = exact;
}

/* Pushes a frame again where it is; but a Python frame changes places with the one in hand. */
ENV_LONG_LOOP_BODY(shift_frame, w, index)
{
	struct side *side = side_of(w);
	u64 depth = w->at.depth;
	struct frame frame;

	OPAQUE(depth);
	if (depth >= WALK_MAX_FRAMES || depth >= side->call.depth)
		return 1;
	frame = w->frames[depth];
	if (frame.owner == OWNER_CPYTHON) {
		w->frames[depth] = side->last;
		side->last = frame;
		frame = w->frames[depth];
	}
	w->at.exact = frame.flags;
	walk_push(w, frame.owner, frame.kind, frame.address, frame.data, frame.identity);
	return 0;
}

/*
 * Before 3.11 nothing says whether the innermost call has put its frame on the list yet, or taken
 * it off already. It shows at the outermost call, for which no frame is left: then each belongs to
 * the call after the one that it was given to.
 */
STEP int cpython_shift_frames(struct walk *w)
{
	struct side *side;
	u8 exact;

	if (!w)
		return 0;
	side = side_of(w);
	exact = w->at.exact;
	side->shifted = true;
	side->last =
		(struct frame){ .address = side->innermost.pc, .flags = side->innermost.exact };
	w->at.depth = side->innermost.depth;
	w->at.hash = side->innermost.hash;
	env_loop(w, WALK_MAX_FRAMES, shift_frame);
	w->at.exact = exact;
	walk_push(w, side->last.owner, side->last.kind, side->last.address, side->last.data,
		  side->last.identity);
	side->last.address = 0;
	return 0;
}

/* These two return the reason to mark the stack with, or STOP_NONE. */
INLINE enum stop_reason weave_innermost(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);
	int piece;

	side->innermost = side->call;
	if (side->lacks_threads) {
		/* The search brings the lists back into memory, for the samples to come. */
		if (w->at.late && cpython_first_thread(w))
			side->next = 0;
		return STOP_VM_READ;
	}
	/* With no frames it is on its way into or out of its first, if the offsets are right. */
	if (side->shifted && (layout->trust != CPYTHON_CONFIRMED || !w->at.tls))
		return STOP_VM_THREAD;
	piece = take_piece(w);
	if (piece == PIECE_PASSED)
		return STOP_VM_GAP;
	if (piece != PIECE_BROKEN && piece != PIECE_ABSENT)
		return STOP_NONE;
	/* A prologue may link its _PyCFrame before it has filled it in. */
	if (side->call.exact && side->call.pc - bias_of(w) - layout->loop < PROLOGUE_SIZE)
		return STOP_NONE;
	return piece == PIECE_ABSENT ? STOP_VM_READ : STOP_VM_FRAME;
}

INLINE enum stop_reason weave_outer(struct walk *w, const struct cpython_layout *layout)
{
	int piece = take_piece(w);

	if ((piece == PIECE_ELSEWHERE || piece == PIECE_PASSED) && !w->at.late &&
	    cpython_next_thread(w))
		piece = take_piece(w);
	if (piece == PIECE_ELSEWHERE && layout->linkage == CPYTHON_ONE_EACH && !side_of(w)->shifted)
		return cpython_shift_frames(w);
	if (piece == PIECE_PUSHED)
		return STOP_NONE;
	if (piece == PIECE_ABSENT)
		return STOP_VM_READ;
	return piece == PIECE_BROKEN ? STOP_VM_FRAME : STOP_VM_GAP;
}

/* For a call below a greenlet's switch. If its frames are not found, no outer call's are. */
INLINE enum stop_reason weave_in_switch(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);

	if (!side->switching && w->at.switch_phase == SWITCH_ARRIVING)
		side->next = cpython_find_arriving_frame(w);
	else if (!side->switching && side->next && has_cframes(layout))
		side->next = walk_read_word(w, side->next + layout->at.cframe_top);
	side->switching = true;
	if (!w->at.late && take_piece(w) == PIECE_PUSHED)
		return STOP_NONE;
	side->next = 0;
	return STOP_VM_TRANSITION;
}

/* Pushes the frames of `side->call`, which the walk has just left. */
INLINE int weave(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);
	enum stop_reason reason;
	u64 next;

	if (!(w->at.entered >> OWNER_CPYTHON & 1))
		cpython_enter(w);
	next = side->next;
	if (w->at.switch_phase && !side->innermost.sp)
		reason = weave_in_switch(w, layout);
	else if (!side->innermost.sp || side->innermost.sp == side->call.sp)
		reason = weave_innermost(w, layout);
	else
		reason = weave_outer(w, layout);
	if (reason == STOP_VM_READ && !w->at.late && w->at.pc != w->at.retried_pc) {
		defer_weaving(w, next);
		return 0;
	}
	walk_mark_incomplete(w, reason);
	if (w->at.depth == side->call.depth)
		push_native(w, &side->call);
	return 0;
}

STEP int cpython_step(struct walk *w)
{
	const struct cpython_layout *layout;
	struct side *side;

	if (!w)
		return 0;
	side = side_of(w);
	layout = layout_of(w);
	if (w->at.resume) {
		resume_weaving(w);
		if (!layout || walk_lacks_heap_frames(w, OWNER_CPYTHON))
			return walk_stop(w, STOP_VM_READ);
	} else if (walk_here(w)->tag == CPYTHON_TRAMPOLINES) {
		return cpython_leave_trampoline(w);
	} else if (walk_here(w)->tag == CPYTHON_TRACES) {
		return cpython_leave_jit(w);
	} else if (!layout || layout->trust == CPYTHON_REFUTED ||
		   walk_lacks_heap_frames(w, OWNER_CPYTHON)) {
		walk_mark_incomplete(w, layout && layout->trust == CPYTHON_REFUTED
						? STOP_VM_READ
						: STOP_VM_NOT_READY);
		return native_step(w);
	} else {
		side->call = (struct loop_call){ w->at.pc, walk_sp(w), w->at.hash, w->at.depth,
						 w->at.exact };
		if (w->at.exact)
			__builtin_memcpy(leaf_registers(w), w->at.regs, sizeof(w->at.regs));
		/* The move comes first, since it gives the upper end of the call's native frame. */
		native_unwind(w);
	}
	if (!w->at.stop)
		return weave(w, layout);
	push_native(w, &side->call);
	return 0;
}
