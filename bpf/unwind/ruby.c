// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Ruby. Each call of vm_exec on the native stack runs a piece of its fiber's control frames, of
 * which the oldest has the flag FINISH. The step pushes that piece in the call's place:
 *
 *   native stack              control frames
 *   vm_exec_core or YJIT
 *   vm_exec  <--------------  inner, block (FINISH)
 *   rb_ary_each
 *   vm_exec_core or YJIT
 *   vm_exec  <--------------  Array#each, outer, <main> (FINISH)
 *
 * The fiber's context is found in the native frame of vm_exec, which must keep it there across a
 * longjmp. So threads, fibers and ractors need no search, and nothing depends on the libc.
 */
#include "unwind/ruby_identity.h"
#include "unwind/ruby_stack.h"

/* A native frame further than this into a function is taken to be of another. */
#define FUNCTION_SIZE 4096

/* The frame under an extension's Init function has the flag too, but no pc and no vm_exec. */
INLINE bool ends_piece(u64 flags, u64 pc)
{
	return (flags & (RUBY_FRAME_FINISH | RUBY_FRAME_IN_C)) == RUBY_FRAME_FINISH && pc &&
	       (flags & RUBY_FRAME_TYPE) != RUBY_FRAME_DUMMY;
}

/* Each call links a tag in its native frame. So does rb_protect, but that resumes elsewhere. */
ENV_LONG_LOOP_BODY(count_call, w, index)
{
	const struct ruby_layout *layout = ruby_layout_of(w);
	struct side *side = side_of(w);
	u64 tag = side->tag, resume;

	if (!layout || (!side->calls && tag >= side->high) ||
	    !walk_stack(w, tag + layout->tag_resume, &resume) ||
	    !walk_stack(w, tag + layout->tag_previous, &side->tag))
		return 1;
	if (!side->calls && tag >= side->low)
		side->resume = resume;
	side->calls += tag >= side->low && resume == side->resume;
	return side->tag <= tag;
}

/* Whether the word at `slot` is a context whose tags lead through the current call. */
STEP int ruby_try_context(struct walk *w, u64 slot)
{
	const struct ruby_context *context;
	struct side *side;

	if (!w)
		return false;
	side = side_of(w);
	context = view(w, context);
	if (!walk_stack(w, slot, &side->tag) || (w->at.late && side->tag != side->context) ||
	    !read_view(w, context, side->tag) || !ruby_is_plausible(context))
		return false;
	side->context = side->tag;
	side->tag = w->at.late ? side->first_tag : context->tag;
	side->calls = 0;
	env_loop(w, COUNT_LIMIT, count_call);
	if (!side->calls)
		return false;
	env_note(w, slot, "Ruby execution context");
	side->frame = side->top = context->frame;
	side->values = context->stack;
	side->end = context->stack + context->stack_words * 8;
	return true;
}

ENV_LOOP_BODY(try_slot, w, index)
{
	struct side *side = side_of(w);

	side->place -= 8;
	return side->place < side->low || ruby_try_context(w, side->place);
}

/* False in a prologue or epilogue, where the call has no tag. Every call uses the same slot. */
INLINE bool find_context(struct walk *w, const struct ruby_layout *layout, bool exact)
{
	struct side *side = side_of(w);
	u64 known = *walk_memo(w, layout->text_start);

	if (known && ruby_try_context(w, side->high - known))
		return true;
	side->place = side->high;
	env_loop(w, EXEC_FRAME_WORDS, try_slot);
	if (side->frame)
		*walk_memo(w, layout->text_start) = side->high - side->place;
	else if ((!known || w->at.late) && !exact)
		walk_mark_incomplete(w, STOP_VM_THREAD);
	return side->frame;
}

ENV_LONG_LOOP_BODY(count_piece, w, index)
{
	struct side *side = side_of(w);
	u64 pc;

	if (side->counted >= side->end || !ruby_view_frame(w, side->counted))
		return 1;
	side->counted += side->frame_size;
	pc = view(w, frame)->pc;
	if (pc && ruby_view_environment(w, view(w, frame)->environment) &&
	    ends_piece(view(w, environment)->flags, pc)) {
		side->pieces++;
		side->piece_ended |= !index;
	}
	return 0;
}

/*
 * A piece's first frame is pushed before its call begins, and popped before that ends. Only the
 * numbers of pieces and calls tell these moments from others. False if this call has no piece.
 */
STEP int ruby_align(struct walk *w)
{
	struct side *side;

	if (!w)
		return false;
	side = side_of(w);
	side->counted = side->frame;
	side->pieces = side->piece_ended = 0;
	env_loop(w, COUNT_LIMIT, count_piece);
	/* If they are too many to count, the depth limit marks the stack. */
	if (side->pieces == side->calls || side->counted < side->end)
		return true;
	if (side->pieces + 1 == side->calls)
		return false;
	if (side->pieces == side->calls + 1 && side->piece_ended)
		side->frame += side->frame_size;
	else
		walk_mark_incomplete(w, STOP_VM_GAP);
	return true;
}

ENV_LONG_LOOP_BODY(seek_function, w, index)
{
	struct side *side = side_of(w);
	u64 at = side->unclaimed + index, distance;

	if (at >= w->at.depth - 1ULL)
		return 1;
	OPAQUE(at);
	if (at >= WALK_MAX_FRAMES)
		return 1;
	distance = w->frames[at].address - side->function;
	if (distance < side->nearest && w->frames[at].owner == OWNER_NATIVE) {
		side->nearest = distance;
		side->place = at + 1;
	}
	return 0;
}

ENV_LONG_LOOP_BODY(sink_frame, w, index)
{
	u64 at = w->at.depth - 2ULL - index;
	struct frame *frame = (struct frame *)view(w, body);

	if (at < side_of(w)->place)
		return 1;
	OPAQUE(at);
	if (at >= WALK_MAX_FRAMES - 1)
		return 1;
	*frame = w->frames[at];
	w->frames[at] = w->frames[at + 1];
	w->frames[at + 1] = *frame;
	return 0;
}

/*
 * The frame just pushed is a C function that C called, so it belongs among the native frames: next
 * to its own. After a tail call there is none, and it stays where it is.
 */
STEP int ruby_place_function(struct walk *w)
{
	struct side *side;

	if (!w)
		return 0;
	side = side_of(w);
	side->nearest = FUNCTION_SIZE;
	side->place = w->at.depth - 1;
	env_loop(w, WALK_MAX_FRAMES, seek_function);
	env_loop(w, WALK_MAX_FRAMES, sink_frame);
	w->at.hash = walk_mix(w->at.hash, side->place);
	side->unclaimed = side->place + 1;
	return 0;
}

/* Pushes the control frame in view, whose environment is in view too. */
INLINE void push_frame(struct walk *w, bool in_c)
{
	struct side *side = side_of(w);
	u64 iseq = in_c ? 0 : view(w, frame)->iseq;
	const struct ruby_memo *memo = ruby_identify(w, iseq);
	/* YJIT stores a pc only when it is needed. Until then the slot has an earlier frame's. */
	u64 position = (view(w, frame)->pc - memo->code) / 8;

	if (in_c || position > memo->size)
		position = RUBY_NO_POSITION;
	walk_push(w, OWNER_RUBY, in_c ? RUBY_INTERPRETED : side->kind, iseq,
		  RUBY_DATA(memo->entry, position), memo->identity);
	side->function = memo->code;
	if (in_c && !w->at.stop && !(ruby_view_frame(w, side->frame) && view(w, frame)->pc)) {
		ruby_place_function(w);
		return;
	}
	side->unclaimed = w->at.depth;
	if (!in_c)
		side->kind = RUBY_INTERPRETED;
}

/* The outermost call also takes the C functions that its thread or fiber began with. */
ENV_HOT_LOOP_BODY(push_ruby_piece, w, index)
{
	struct side *side = side_of(w);
	u64 flags, type;

	if (side->frame >= side->end || !ruby_view_frame(w, side->frame) ||
	    !ruby_view_environment(w, view(w, frame)->environment))
		return 1;
	side->frame += side->frame_size;
	flags = view(w, environment)->flags;
	type = flags & RUBY_FRAME_TYPE;
	if (!(type & 1) || type < RUBY_FRAME_METHOD || type > RUBY_FRAME_DUMMY)
		return 1;
	side->piece_ended |= ends_piece(flags, view(w, frame)->pc);
	if (type == RUBY_FRAME_C_FUNCTION ||
	    (!(flags & RUBY_FRAME_IN_C) && type != RUBY_FRAME_DUMMY &&
	     (view(w, frame)->pc || !(flags & RUBY_FRAME_FINISH))))
		push_frame(w, type == RUBY_FRAME_C_FUNCTION);
	return w->at.stop || (side->piece_ended && side->calls > 1);
}

INLINE void weave(struct walk *w, const struct ruby_layout *layout, bool exact)
{
	struct side *side = side_of(w);

	if (!side->frame && !find_context(w, layout, exact))
		return;
	side->frame_size = layout->frame_size;
	if (!side->counted)
		ruby_read_lock(w);
	if (!side->counted || w->at.late)
		ruby_choose_stamps(w);
	if (side->counted || ruby_align(w)) {
		side->piece_ended = false;
		env_loop(w, COUNT_LIMIT, push_ruby_piece);
		if (!side->piece_ended)
			walk_mark_incomplete(w, STOP_VM_FRAME);
	}
	side->calls--;
}

INLINE int leave_exec(struct walk *w, const struct ruby_layout *layout)
{
	struct side *side = side_of(w);
	u64 pc = w->at.pc, depth = w->at.depth;
	u8 exact = w->at.exact;

	side->low = walk_sp(w);
	/* The move comes first, since it gives the upper end of the call's native frame. */
	native_unwind(w);
	side->high = walk_sp(w);
	if (!w->at.stop)
		weave(w, layout, exact);
	side->kind = RUBY_INTERPRETED;
	if (w->at.depth == depth) {
		w->at.exact = exact;
		walk_push(w, OWNER_NATIVE, 0, pc, 0, 0);
		w->at.exact = false;
	}
	return 0;
}

STEP int ruby_step(struct walk *w)
{
	const struct ruby_layout *layout;
	struct side *side;
	u16 range;

	if (!w)
		return 0;
	layout = ruby_layout_of(w);
	if (!layout)
		return walk_stop(w, STOP_VM_NOT_READY);
	side = ruby_enter(w);
	range = walk_here(w)->tag;
	if (range == RUBY_RANGE_YJIT) {
		side->kind = RUBY_COMPILED;
		return ruby_leave_yjit(w);
	}
	if (layout->refuted || walk_lacks_heap_frames(w, OWNER_RUBY)) {
		walk_mark_incomplete(w, layout->refuted ? STOP_VM_READ : STOP_VM_NOT_READY);
		return native_step(w);
	}
	if (range == RUBY_RANGE_EXEC)
		return leave_exec(w, layout);
	/* The loop calls YJIT's code directly, so a frame above it may well be a compiled one. */
	return native_unwind(w);
}
