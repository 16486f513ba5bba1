// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Virtual threads. One that has yielded gets its frames back a few at a time; the rest stay frozen
 * in chunks on the heap, and a return barrier stands in for them:
 *
 *   carrier's stack                   heap
 *   Continuation.run
 *   enterSpecial: ContinuationEntry -> Continuation -> tail chunk -> parent chunk
 *   (return barrier)                                  frames        frames ... Continuation.enter
 *   thawed frames
 *
 * The walk goes from the barrier through the chunks, and then on at enterSpecial.
 */
#include "unwind/hotspot_step.h"

#define MAX_NESTING 4 /* continuations that run within each other */
#define MAX_EMPTY_CHUNKS 4
#define CHUNK_HEADER_BYTES 64 /* the fields of a StackChunk lie within these */

ASSERT_SHORT_LOOP(MAX_NESTING);
ASSERT_SHORT_LOOP(MAX_EMPTY_CHUNKS);
_Static_assert(CHUNK_HEADER_BYTES + 8 <= FIELD_SIZE(struct walk, scratch),
	       "a chunk's header is read into scratch");

STEP u64 hotspot_find_entry(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	u64 entry;

	/* By now, a late walk's thread runs some other continuation. */
	if (!vm || w->at.late)
		return 0;
	entry = hotspot_word(w, hotspot_thread(w) + vm->continuations.thread_entry);
	for (u64 i = 0; i < MAX_NESTING && entry && entry < walk_sp(w); i++)
		entry = hotspot_word(w, entry + vm->continuations.entry_parent);
	return entry >= walk_sp(w) ? entry : 0;
}

INLINE int go_to_carrier(struct walk *w, const struct hotspot_tables *vm)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);

	cursor->chunk = 0;
	cursor->called_sp = cursor->entry;
	walk_set_register(w, REG_FP, cursor->entry + vm->continuations.entry_size);
	return walk_jump(w, vm->continuations.enter_pc, cursor->entry);
}

/* Goes on at the top frame of the first chunk from this one that is not empty. */
STEP int hotspot_enter_chunk(struct walk *w, u64 chunk)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_continuations *at;
	struct hotspot_cursor *cursor;

	if (!vm)
		return 0;
	at = &vm->continuations;
	cursor = hotspot_cursor_of(w);
	for (u64 i = 0; i < MAX_EMPTY_CHUNKS; i++) {
		u32 size, sp, end;
		u64 top;

		if (!chunk)
			return go_to_carrier(w, vm);
		if (!env_read(w, chunk, w->scratch, CHUNK_HEADER_BYTES))
			return walk_stop(w, STOP_VM_READ);
		size = hotspot_scratch(w, at->chunk_size);
		sp = hotspot_scratch(w, at->chunk_sp);
		end = at->chunk_bottom ? hotspot_scratch(w, at->chunk_bottom)
				       : size - hotspot_scratch(w, at->chunk_arguments);
		if (sp > size || end > size || sp < RECORD_WORDS)
			return walk_stop(w, STOP_VM_FRAME);
		if (sp < end) {
			top = chunk + at->chunk_stack + sp * 8ULL;
			cursor->chunk = chunk;
			cursor->chunk_end = chunk + at->chunk_stack + end * 8ULL;
			cursor->called_sp = top;
			walk_spill_register(w, REG_FP, frame_record_below(top));
			return walk_jump(w, hotspot_word(w, frame_return_slot_below(top)), top);
		}
		chunk = hotspot_decode_reference(&vm->heap, hotspot_scratch(w, at->chunk_parent));
	}
	return walk_stop(w, STOP_VM_FRAME);
}

INLINE const struct frame *frame_at(const struct walk *w, u64 index)
{
	OPAQUE(index);
	return &w->frames[index & (WALK_MAX_FRAMES - 1)];
}

/* Just before a yield ends, the frames on the stack are in the chunk as well. */
INLINE bool frozen_twice(struct walk *w, const struct hotspot_cursor *cursor)
{
	const struct frame *top = frame_at(w, cursor->top_depth - 1);
	const struct frame *frozen = frame_at(w, cursor->first_frozen);

	if (w->at.depth != cursor->first_frozen + 1 || cursor->top_depth < 2 ||
	    cursor->top_depth > cursor->first_frozen)
		return false;
	return (w->frames[0].owner != OWNER_HOTSPOT || w->frames[0].kind == HOTSPOT_WRAPPER) &&
	       top->address == frozen->address && top->data == frozen->data;
}

STEP int hotspot_return_frozen(struct walk *w, u64 slot, u64 sp)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	struct hotspot_cursor *cursor;
	u64 pc;

	if (!vm)
		return 0;
	cursor = hotspot_cursor_of(w);
	if (frozen_twice(w, cursor)) {
		/* Only under doYield, a native method, is that sure to be why the two are alike. */
		if (frame_at(w, cursor->top_depth - 2)->kind != HOTSPOT_WRAPPER)
			return walk_stop(w, STOP_VM_TRANSITION);
		cursor->repeats = cursor->first_frozen - cursor->top_depth + 1;
		cursor->top_depth = -1U;
	}
	if (cursor->repeats) {
		cursor->repeats--;
		w->at.depth = cursor->first_frozen;
		w->at.hash = cursor->thawed_hash;
	}
	if (sp + FRAME_RECORD_SIZE >= cursor->chunk_end) {
		if (!env_read(w, cursor->chunk + vm->continuations.chunk_parent, &w->value,
			      sizeof(w->value)))
			return walk_stop(w, STOP_VM_READ);
		return hotspot_enter_chunk(w, hotspot_decode_reference(&vm->heap, w->value));
	}
	if (!walk_stack(w, slot, &pc))
		return walk_stop(w, STOP_VM_READ);
	if (!hotspot_is_code(vm, pc))
		return walk_stop(w, STOP_VM_FRAME);
	env_note(w, slot, "return address (frozen)");
	walk_spill_register(w, REG_FP, slot - FRAME_RECORD_RETURN);
	cursor->called_sp = sp;
	return walk_return(w, pc, sp);
}

/* In a chunk, a frame's pointers into the stack all count words: fp from its own slot. */
STEP int hotspot_step_frozen_interpreted(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	u64 fp, method, sender, locals, end;

	if (!vm)
		return 0;
	end = hotspot_cursor_of(w)->chunk_end;
	if (!walk_register(w, REG_FP, &fp))
		return walk_stop(w, STOP_VM_READ);
	fp = w->at.regs[REG_FP] + fp * 8;
	env_note_relative(w, w->at.regs[REG_FP], "saved " ARCH_FP_NAME " (frozen)", fp);
	if (fp < walk_sp(w) || fp >= end || !walk_stack(w, METHOD_AT(fp), &method) ||
	    !walk_stack(w, CALLER_SP_AT(fp), &sender) ||
	    !walk_stack(w, fp + vm->method.locals_slot * 8LL, &locals))
		return walk_stop(w, STOP_VM_FRAME);
	env_note(w, METHOD_AT(fp), "method");
	env_note_relative(w, CALLER_SP_AT(fp), "caller's " ARCH_SP_NAME, fp + sender * 8);
	hotspot_push_interpreted(w, method, fp);
	if (w->at.stop)
		return 0;
	return hotspot_return_frozen(w, frame_return_slot(fp),
				     fp + locals * 8 + 8 >= end ? end : fp + sender * 8);
}

STEP int hotspot_step_thaw(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_continuations *at;
	const struct hotspot_site *site;
	struct hotspot_cursor *cursor;
	u64 tail;

	if (!vm)
		return 0;
	at = &vm->continuations;
	if (!at->enter_pc)
		return walk_defer(w, STOP_VM_NOT_READY);
	site = hotspot_site_of(w);
	cursor = hotspot_cursor_of(w);
	if (w->at.exact || w->at.pc != at->barrier)
		walk_push(w, OWNER_HOTSPOT, HOTSPOT_STUB, w->at.pc, site->blob, site->identity);
	cursor->entry = hotspot_find_entry(w);
	if (!cursor->entry)
		return walk_stop(w, STOP_VM_TRANSITION);
	/* The first stub mounts a thread: it is enterSpecial that calls it. */
	if (w->at.pc < at->barrier)
		return go_to_carrier(w, vm);

	tail = hotspot_word(w, hotspot_word(w, cursor->entry + at->entry_continuation) + at->tail);
	if (w->at.pc >= at->barrier_end || !tail ||
	    (vm->heap.bad_colours && tail & hotspot_word(w, vm->heap.bad_colours))) {
		walk_mark_incomplete(w, STOP_VM_TRANSITION);
		return go_to_carrier(w, vm);
	}
	cursor->first_frozen = w->at.depth;
	cursor->thawed_hash = w->at.hash;
	return hotspot_enter_chunk(w, hotspot_decode_reference(&vm->heap, tail));
}

STEP int hotspot_read_label(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_continuations *at;
	u64 thread, current, carrier;

	if (!vm)
		return false;
	if (w->at.late || w->at.label)
		return w->at.label != 0;
	at = &vm->continuations;
	thread = hotspot_thread(w);
	/* These are handles, which hold whole addresses even where fields are compressed. */
	current = hotspot_word(w, hotspot_word(w, thread + at->thread_virtual));
	carrier = hotspot_word(w, hotspot_word(w, thread + at->thread_object));
	if (vm->heap.references == HOTSPOT_COLOURED) {
		current = hotspot_decode_reference(&vm->heap, current);
		carrier = hotspot_decode_reference(&vm->heap, carrier);
	}
	if (!current || !carrier)
		return false;
	if (current == carrier)
		return true;
	w->at.label = hotspot_word(w, current + at->thread_id);
	return w->at.label != 0;
}
