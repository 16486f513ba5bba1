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
 * The walk goes from the barrier through the chunks, and then on at enterSpecial. A walk that is
 * deferred takes copies of the chunks with it (bpf/copy/hotspot.c).
 */
#include "unwind/hotspot_step.h"

#include ARCH_HEADER(hotspot_thaw.h)

#define MAX_NESTING 4 /* continuations that run within each other */
#define MAX_EMPTY_CHUNKS 4
/* What a thaw reserves beyond its chunk's size: a frame record, and room for alignment. */
#define THAW_SPARE_WORDS 4
#define MAX_STACK_SIZE (1 << 30) /* the most that -Xss allows */
/* How far, in words, the top of a thawed frame may lie above and below its estimate. */
#define SEARCH_ABOVE (4 + THAW_SIZE_EXCESS)
#define SEARCH_BELOW 40

ASSERT_SHORT_LOOP(MAX_NESTING);
ASSERT_SHORT_LOOP(MAX_EMPTY_CHUNKS);
ASSERT_SHORT_LOOP(SEARCH_ABOVE + SEARCH_BELOW);
_Static_assert(HOTSPOT_CHUNK_HEADER_BYTES + 8 <= FIELD_SIZE(struct walk, scratch),
	       "a chunk's header is read into scratch");

/* The innermost ContinuationEntry above sp, or 0. */
INLINE u64 find_entry(struct walk *w, const struct hotspot_tables *vm, u64 thread)
{
	u64 entry = hotspot_word(w, thread + vm->continuations.thread_entry);

	for (u64 i = 0;
	     i < MAX_NESTING && vm->continuations.enter_pc && entry && entry < walk_sp(w); i++)
		entry = hotspot_word(w, entry + vm->continuations.entry_parent);
	/* The VM's own threads have other members where a JavaThread has its entry. */
	return entry - walk_sp(w) < MAX_STACK_SIZE ? entry : 0;
}

/* The object of a handle, which holds a whole address even where fields are compressed. */
INLINE u64 read_handle(struct walk *w, const struct hotspot_tables *vm, u64 field)
{
	u64 stored = hotspot_word(w, hotspot_word(w, field));

	return vm->heap.references == HOTSPOT_COLOURED ? hotspot_uncolour(stored) : stored;
}

/* Sets the cursor's `entry`, `tail` and `is_frozen`. */
STEP int hotspot_find_continuation(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_continuations *at;
	struct hotspot_cursor *cursor;
	u64 thread, object;

	if (!vm)
		return 0;
	at = &vm->continuations;
	cursor = hotspot_cursor_of(w);
	cursor->tail = 0;
	thread = hotspot_thread(w);
	cursor->entry = find_entry(w, vm, thread);
	if (!cursor->entry)
		return 0;
	if (at->enter_pc) {
		object = hotspot_word(w, cursor->entry + at->entry_continuation);
	} else {
		/* The entry's layout is not known yet, but the carrier has the innermost one too.
		 */
		object = read_handle(w, vm, thread + at->thread_object);
		object = hotspot_read_reference(w, vm, object + at->fields.thread_continuation);
	}
	cursor->tail = hotspot_read_reference(w, vm, object + at->fields.tail);
	/* A freeze makes enterSpecial the last Java frame, before it writes to the chunk. */
	cursor->is_frozen = hotspot_word(w, thread + vm->thread_anchor) == cursor->entry;
	return 0;
}

/* Chunks change, so a late walk reads only the copies that were sent with its stack. */
INLINE bool read_chunk_header(struct walk *w, u64 chunk)
{
	return env_read_stack(w, chunk, w->scratch, HOTSPOT_CHUNK_HEADER_BYTES);
}

INLINE u64 chunk_word(struct walk *w, u64 address)
{
	return env_read_stack(w, address, &w->value, sizeof(w->value)) ? w->value : 0;
}

INLINE int go_to_carrier(struct walk *w, const struct hotspot_tables *vm)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);

	cursor->chunk = 0;
	cursor->called_sp = cursor->entry;
	walk_set_register(w, REG_FP, cursor->entry + vm->continuations.entry_size);
	return walk_jump(w, vm->continuations.enter_pc, cursor->entry);
}

/* Where the frame at `top` ends above the locals of an interpreted callee; else `top` itself. */
INLINE u64 unextended_top(struct walk *w, u64 top, u64 end)
{
	u64 fp = frame_record_below(top), last;

	fp += chunk_word(w, fp) * 8;
	if (fp - top >= end - top)
		return top;
	last = fp + chunk_word(w, fp + HOTSPOT_LAST_SP_SLOT * 8LL) * 8;
	return last - top < fp - top ? last : top;
}

/*
 * A thaw first takes its frames out of the chunk, and then copies them to the stack. They stay
 * intact above the chunk's new top, and its size has fallen by theirs, but for a few words of
 * alignment. Gives their top, or 0. The chunk's header is in `w->scratch`.
 */
STEP u64 hotspot_find_top_before_thaw(struct walk *w, u64 top, u64 end)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	u64 before, now, estimate;

	if (!vm)
		return 0;
	before = hotspot_cursor_of(w)->thaw_size;
	now = (u32)hotspot_scratch(w, vm->continuations.fields.chunk_thaw_size);
	if (before <= now + THAW_SIZE_EXCESS)
		return before >= now ? top : 0;
	estimate = (now ? unextended_top(w, top, end) : end) - (before - now) * 8;
	if (top < end)
		hotspot_cursor_of(w)->expected_slot = frame_return_slot_below(top);
	for (s64 i = 0; i < SEARCH_ABOVE + SEARCH_BELOW; i++) {
		u64 found = estimate + (i < SEARCH_ABOVE ? i : SEARCH_ABOVE - 1 - i) * 8;

		if (hotspot_is_code(vm, walk_plain_address(
						w, chunk_word(w, frame_return_slot_below(found)))))
			return found < top ? found : 0;
	}
	return 0;
}

/* Goes on at the top frame of the first chunk from this one that is not empty. */
STEP int hotspot_enter_chunk(struct walk *w, u64 chunk)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_continuation_fields *at;
	struct hotspot_cursor *cursor;

	if (!vm)
		return 0;
	at = &vm->continuations.fields;
	cursor = hotspot_cursor_of(w);
	for (u64 i = 0; i < MAX_EMPTY_CHUNKS; i++) {
		u64 frames = chunk + at->chunk_stack, top, before;
		u32 size, sp, end;

		if (!chunk)
			return go_to_carrier(w, vm);
		if (!read_chunk_header(w, chunk))
			return walk_stop(w, STOP_VM_READ);
		size = hotspot_scratch(w, at->chunk_size);
		sp = hotspot_scratch(w, at->chunk_sp);
		end = at->chunk_bottom ? hotspot_scratch(w, at->chunk_bottom)
				       : size - hotspot_scratch(w, at->chunk_arguments);
		if (sp > size || end > size || sp < RECORD_WORDS)
			return walk_stop(w, STOP_VM_FRAME);
		top = frames + sp * 8ULL;
		if (cursor->thaw_size && chunk == cursor->tail) {
			before = hotspot_find_top_before_thaw(w, top, frames + size * 8ULL);
			if (before > frames)
				top = before;
			else
				walk_mark_incomplete(w, STOP_VM_TRANSITION);
		}
		if (top < frames + end * 8ULL) {
			cursor->chunk = chunk;
			cursor->chunk_end = frames + end * 8ULL;
			cursor->called_sp = top;
			walk_spill_register(w, REG_FP, frame_record_below(top));
			return walk_jump(w, chunk_word(w, frame_return_slot_below(top)), top);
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

/* After a freeze, and until the thread is unmounted, the frames on the stack are in the chunk too.
 */
INLINE bool frozen_twice(struct walk *w, const struct hotspot_cursor *cursor)
{
	const struct frame *top = frame_at(w, cursor->top_depth - 1);
	const struct frame *frozen = frame_at(w, cursor->first_frozen);

	if (w->at.depth != cursor->first_frozen + 1 || !cursor->top_depth ||
	    cursor->top_depth > cursor->first_frozen || top->address != frozen->address ||
	    top->data != frozen->data)
		return false;
	/* Recursion makes frames alike too. At its very end, doYield has cleared the last frame. */
	return cursor->is_frozen || (cursor->top_depth >= 2 &&
				     frame_at(w, cursor->top_depth - 2)->kind == HOTSPOT_WRAPPER);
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
		cursor->repeats = cursor->first_frozen - cursor->top_depth + 1;
		cursor->top_depth = -1U;
	}
	if (cursor->repeats) {
		cursor->repeats--;
		w->at.depth = cursor->first_frozen;
		w->at.hash = cursor->thawed_hash;
	}
	if (sp + FRAME_RECORD_SIZE >= cursor->chunk_end) {
		if (hotspot_is_unmounted(w))
			return walk_stop(w, STOP_ROOT);
		cursor->expected_slot = 0;
		if (!env_read_stack(w, cursor->chunk + vm->continuations.fields.chunk_parent,
				    &w->value, sizeof(w->value)))
			return walk_stop(w, STOP_VM_READ);
		return hotspot_enter_chunk(w, hotspot_decode_reference(&vm->heap, w->value));
	}
	if (cursor->expected_slot && slot >= cursor->expected_slot) {
		if (slot != cursor->expected_slot)
			return walk_stop(w, STOP_VM_TRANSITION);
		cursor->expected_slot = 0;
	}
	if (!hotspot_read_return(w, slot, &pc))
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
	hotspot_push_interpreted(w, method, fp, 0);
	if (w->at.stop)
		return 0;
	return hotspot_return_frozen(w, frame_return_slot(fp),
				     fp + locals * 8 + 8 >= end ? end : fp + sender * 8);
}

/*
 * From JDK 24 on, a thread is frozen while it waits for a monitor, with a stub or a native method's
 * glue on top. A mount thaws that at once, so a mounted thread has it in a chunk only while it is
 * on the stack too.
 */
STEP int hotspot_skip_frozen_stub(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	u64 sp;

	if (!vm)
		return 0;
	if (w->at.depth != hotspot_cursor_of(w)->first_frozen ||
	    !hotspot_read_block(w, vm, hotspot_site_of(w)->blob))
		return walk_stop(w, STOP_VM_TRANSITION);
	hotspot_cursor_of(w)->is_frozen = true;
	sp = walk_sp(w) + (u16)hotspot_blob_field(w, vm, frame_words) * 8ULL;
	if (hotspot_is_unmounted(w) && hotspot_site_of(w)->kind == HOTSPOT_WRAPPER)
		walk_push(w, OWNER_HOTSPOT, HOTSPOT_WRAPPER, w->at.pc, hotspot_site_of(w)->blob,
			  hotspot_site_of(w)->identity);
	return hotspot_return_frozen(w, frame_return_slot_below(sp), sp);
}

/* The frames that the stub has thawed are whole, and it is about to return to them. */
INLINE int enter_thawed(struct walk *w, u64 since)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);
	u64 sp, pc;

	if (!thaw_find_new_sp(w, since, &sp) || sp > cursor->entry || sp < walk_sp(w) ||
	    !walk_stack(w, frame_return_slot_below(sp), &pc))
		return walk_stop(w, STOP_VM_TRANSITION);
	cursor->called_sp = sp;
	walk_spill_register(w, REG_FP, frame_record_below(sp));
	return walk_jump(w, pc, sp);
}

STEP int hotspot_step_thaw(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_thaw_stubs *stubs;
	const struct hotspot_site *site;
	struct hotspot_cursor *cursor;
	u64 offset, bytes;

	if (!vm)
		return 0;
	if (!vm->continuations.enter_pc || !vm->continuations.fields.thread_id)
		return walk_defer(w, STOP_VM_NOT_READY);
	stubs = &vm->continuations.stubs;
	site = hotspot_site_of(w);
	cursor = hotspot_cursor_of(w);
	offset = w->at.pc - stubs->barrier;
	if (w->at.exact || offset) {
		walk_push(w, OWNER_HOTSPOT, HOTSPOT_STUB, w->at.pc, site->blob, site->identity);
		cursor->thaw_size = 0;
	}
	/* By now, a late walk's thread runs some other continuation. */
	if (!w->at.late)
		hotspot_find_continuation(w);
	if (cursor->entry < walk_sp(w))
		return walk_stop(w, STOP_VM_TRANSITION);
	/* The stub before the barriers mounts a thread, and the one after them unmounts it. */
	if (offset >= stubs->exception_end)
		return go_to_carrier(w, vm);
	if (offset >= stubs->exception_barrier)
		offset -= stubs->exception_barrier;
	if (offset >= stubs->thawed)
		return enter_thawed(w, offset - stubs->thawed);
	if (!cursor->tail ||
	    (offset >= stubs->thawing && !thaw_find_size(w, offset - stubs->thawing, &bytes))) {
		walk_mark_incomplete(w, STOP_VM_TRANSITION);
		return go_to_carrier(w, vm);
	}
	if (offset >= stubs->thawing)
		cursor->thaw_size = bytes / 8 - THAW_SPARE_WORDS;
	cursor->first_frozen = w->at.depth;
	cursor->thawed_hash = w->at.hash;
	return hotspot_enter_chunk(w, cursor->tail);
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
	current = read_handle(w, vm, thread + at->thread_virtual);
	carrier = read_handle(w, vm, thread + at->thread_object);
	if (!current || !carrier)
		return false;
	if (current == carrier)
		return true;
	w->at.label = hotspot_word(w, current + at->fields.thread_id);
	return w->at.label != 0;
}

/* The stack is copied from sp up, so a walk that is deferred in a chunk goes back to the barrier.
 */
INLINE void leave_chunks(struct walk *w, const struct hotspot_tables *vm)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);

	cursor->chunk = cursor->expected_slot = cursor->repeats = 0;
	w->at.depth = cursor->first_frozen;
	w->at.hash = cursor->thawed_hash;
	walk_forget_registers(w, SAVED_MASK);
	walk_jump(w, vm->continuations.stubs.barrier, cursor->entry);
}

STEP int hotspot_note_continuation(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;

	if (!vm || !vm->continuations.fields.thread_id)
		return 0;
	if (!hotspot_cursor_of(w)->chunk)
		hotspot_find_continuation(w);
	else if (w->at.deferred && env_hands_over(w))
		leave_chunks(w, vm);
	return hotspot_cursor_of(w)->entry && hotspot_read_label(w);
}
