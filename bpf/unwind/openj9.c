// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* OpenJ9: the frames of its interpreter (vm/swalk.c), and the moves between its two stacks. */
#include "unwind/openj9_step.h"

STEP u64 openj9_word(struct walk *w, u64 address)
{
	return w && env_read(w, address, &w->value, sizeof(w->value)) ? w->value : 0;
}

STEP u64 openj9_slot(struct walk *w, u64 address)
{
	u64 value;

	return w && walk_stack(w, address, &value) ? value : 0;
}

STEP int openj9_use_stack(struct walk *w, u64 stack)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;

	if (!vm)
		return 0;
	c = openj9_cursor_of(w);
	c->stack_end = openj9_word(w, stack + vm->at.stack_end);
	c->stack_start = c->stack_end - openj9_word(w, stack + vm->at.stack_size);
	c->on_virtual_stack =
		vm->at.stack_virtual && (u32)openj9_word(w, stack + vm->at.stack_virtual);
	return 0;
}

STEP u64 openj9_fingerprint_class(struct walk *w, u64 pool)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	u64 class, name;

	if (!vm || *walk_memo(w, POOL_KEY(pool)))
		return 0;
	class = openj9_word(w, pool + vm->at.pool_class);
	if (openj9_loader_lasts(vm, openj9_word(w, class + vm->at.class_loader))) {
		*walk_memo(w, POOL_KEY(pool)) = class;
		return 0;
	}
	/* Another class may have taken this one's place since the sample. */
	if (w->at.late)
		walk_mark_incomplete(w, STOP_LATE_READ);
	name = openj9_word(w, class + vm->at.class_rom) + vm->at.rom_class_name;
	name += (s32)openj9_word(w, name);
	name += sizeof(u16) + (u16)openj9_word(w, name);
	env_read(w, name - OPENJ9_NAME_TAIL, &w->scratch[SCRATCH_NAME], OPENJ9_NAME_TAIL);
	return openj9_class_fingerprint(&w->scratch[SCRATCH_NAME]);
}

INLINE u32 rom_field(const struct walk *w, u64 offset)
{
	u32 value;

	OPAQUE(offset);
	__builtin_memcpy(&value, (const u8 *)w->scratch + offset % OPENJ9_ROM_METHOD_BYTES, 4);
	return value;
}

/* A memo serves if the class lasts and `pc` shows that it has not been redefined. */
STEP int openj9_find_method(struct walk *w, u64 address, u64 pc)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_method *method;
	u32 modifiers, fingerprint;

	if (!vm || address & 7 || address < PUSHED_LIMIT)
		return false;
	method = openj9_method_of(w);
	*method = *(struct openj9_method *)walk_memo(w, address);
	if (method->lasting && pc - method->bytecodes < method->size)
		return true;

	method->bytecodes = openj9_word(w, address + vm->at.method_bytecodes);
	if (!env_read(w, method->bytecodes - vm->rom_method_size, w->scratch,
		      OPENJ9_ROM_METHOD_BYTES))
		return false;
	modifiers = rom_field(w, vm->at.rom_modifiers);
	method->size = (u16)rom_field(w, vm->at.rom_size_low) |
		       (u8)rom_field(w, vm->at.rom_size_high) << 16;
	method->slots =
		(u8)rom_field(w, vm->at.rom_arguments) + (u16)rom_field(w, vm->at.rom_temporaries);
	/* One more slot holds the monitor, or the object that may need finalizing. */
	if (modifiers & J9AccSynchronized ||
	    (modifiers & (J9AccMethodObjectConstructor | J9AccEmptyMethod)) ==
		    J9AccMethodObjectConstructor)
		method->slots++;
	fingerprint = openj9_fingerprint_class(w, openj9_word(w, address + vm->at.method_pool) &
							  ~OPENJ9_POOL_TAGS);
	method->identity = openj9_mix(fingerprint, method->bytecodes);
	method->lasting = !fingerprint;
	method->native = modifiers & J9AccNative;
	*(struct openj9_method *)walk_memo(w, address) = *method;
	return true;
}

INLINE void push_method(struct walk *w, u64 address, u64 position, u64 bp)
{
	if (!(openj9_slot(w, bp) & J9SF_A0_INVISIBLE_TAG))
		walk_push(w, OWNER_OPENJ9, OPENJ9_INTERPRETED, address, position,
			  openj9_method_of(w)->identity);
}

STEP int openj9_bytecode_step(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	const struct openj9_method *method;
	struct openj9_cursor *c;
	u64 bp, index, caller;

	if (!vm)
		return 0;
	c = openj9_cursor_of(w);
	method = openj9_method_of(w);
	if (!openj9_find_method(w, c->literals, c->pc))
		return openj9_lose(w);
	bp = c->a0 - method->slots * SLOT;
	index = c->pc - method->bytecodes;
	if (!openj9_on_stack(c, bp) ||
	    (c->state != AT_RUNNING && (index >= method->size || bp < c->sp)))
		return openj9_lose(w);
	if (c->state == AT_RUNNING && c->running &&
	    openj9_contradicts_caller(w, method->bytecodes, bp))
		return openj9_lose(w);
	push_method(w, c->literals, index < method->size ? index + 1 : 0, bp);

	/* No bytecode lies among machine code, so the caller's pc tells a j2i frame. */
	caller = openj9_slot(w, FRAME_PC(bp));
	if (!openj9_in_code_cache(vm, caller) && !openj9_in_glue(vm, caller))
		return openj9_pop_frame(w, bp);
	if (!(openj9_slot(w, FRAME_FLAGS(bp)) & J9_STACK_FLAGS_JIT_CALL_IN_FRAME))
		return openj9_lose(w);
	env_note(w, FRAME_PC(bp), "return address");
	env_note(w, bp, "compiled caller's stack pointer");
	c->i2j = bp - vm->at.j2i_top + vm->at.j2i_i2j;
	openj9_go_compiled(w, AT_COMPILED, caller, UNTAGGED(openj9_slot(w, bp)));
	c->slot = FRAME_PC(bp);
	return 0;
}

/* A helper's frame: exception, flags, count of parameters, return address, stack pointer. */
INLINE int leave_resolve_frame(struct walk *w, const struct openj9_tables *vm, u64 bp, u64 flags)
{
	u64 subtype = flags & J9_STACK_FLAGS_JIT_FRAME_SUB_TYPE_MASK;
	u64 slots = openj9_slot(w, FRAME_LITERALS(bp)), pc = openj9_slot(w, FRAME_PC(bp));
	u64 index = subtype >> OPENJ9_SUBTYPE_SHIFT;

	OPAQUE(index);
	slots += vm->resolve_pushes[index % ARRAY_SIZE(vm->resolve_pushes)];
	pc += subtype == J9_STACK_FLAGS_JIT_EXCEPTION_CATCH_RESOLVE;
	openj9_go_compiled(w,
			   subtype == J9_STACK_FLAGS_JIT_STACK_OVERFLOW_RESOLVE_FRAME ? AT_EDGE
										      : AT_COMPILED,
			   pc, UNTAGGED(openj9_slot(w, bp)) + slots * SLOT);
	openj9_cursor_of(w)->slot = FRAME_PC(bp);
	return 0;
}

STEP int openj9_special_step(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;
	u64 bp, flags, method = 0;

	if (!vm)
		return 0;
	c = openj9_cursor_of(w);
	bp = openj9_special_top(c);
	if (!c->pc || !openj9_on_stack(c, bp))
		return openj9_lose(w);
	flags = openj9_slot(w, FRAME_FLAGS(bp));
	env_note(w, FRAME_FLAGS(bp), "frame's flags");
	if (c->pc == J9SF_FRAME_TYPE_JIT_RESOLVE)
		return flags & J9_STACK_FLAGS_JIT_RESOLVE_FRAME
			       ? leave_resolve_frame(w, vm, bp, flags)
			       : openj9_lose(w);

	if (c->pc != J9SF_FRAME_TYPE_GENERIC_SPECIAL && c->pc != J9SF_FRAME_TYPE_METHODTYPE)
		method = openj9_slot(w, FRAME_METHOD(bp));
	if (method) {
		if (!openj9_find_method(w, method, 0))
			return openj9_lose(w);
		env_note(w, FRAME_METHOD(bp), "method");
		push_method(w, method, 0, bp);
	}
	if (!(flags &
	      (J9_STACK_FLAGS_JIT_JNI_CALL_OUT_FRAME | J9_STACK_FLAGS_JIT_NATIVE_TRANSITION)))
		return c->a0 < bp ? openj9_lose(w) : openj9_pop_frame(w, bp);
	env_note(w, FRAME_LITERALS(bp), "return address");
	openj9_go_compiled(w, AT_COMPILED, openj9_slot(w, FRAME_LITERALS(bp)),
			   flags & J9_STACK_FLAGS_JIT_JNI_CALL_OUT_FRAME
				   ? bp + SLOT
				   : UNTAGGED(openj9_slot(w, bp)));
	c->slot = FRAME_LITERALS(bp);
	return 0;
}

/* A mounted continuation has swapped its state with the carrier's (ContinuationHelpers.hpp). */
INLINE int enter_carrier(struct walk *w, const struct openj9_tables *vm, struct openj9_cursor *c)
{
	c->sp = openj9_word(w, c->carrier + vm->at.carrier_sp);
	c->pc = openj9_word(w, c->carrier + vm->at.carrier_pc);
	c->literals = openj9_word(w, c->carrier + vm->at.carrier_literals);
	c->a0 = openj9_word(w, c->carrier + vm->at.carrier_a0);
	c->older_entry = openj9_word(w, c->carrier + vm->at.carrier_older_entry);
	c->i2j = c->carrier + vm->at.carrier_i2j;
	openj9_use_stack(w, openj9_word(w, c->carrier + vm->at.carrier_stack));
	c->carrier = 0;
	return 0;
}

STEP int openj9_call_in_step(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;
	bool last;

	if (!vm)
		return 0;
	c = openj9_cursor_of(w);
	if (!openj9_on_stack(c, c->a0) || !(openj9_slot(w, c->a0) & J9SF_A0_INVISIBLE_TAG))
		return openj9_lose(w);
	openj9_pop_frame(w, c->a0);
	/* A stack begins with an empty frame, which leads to pc 0. The entries must end with it. */
	last = c->pc <= J9SF_MAX_SPECIAL_FRAME_TYPE &&
	       !openj9_slot(w, FRAME_PC(openj9_special_top(c))) &&
	       !openj9_slot(w, FRAME_METHOD(openj9_special_top(c)));
	if (last != !c->older_entry)
		return openj9_lose(w);
	if (last && c->carrier)
		return enter_carrier(w, vm, c);
	/* A continuation's stack, in the middle of a mount or an unmount. */
	if (last && c->on_virtual_stack)
		return openj9_lose(w);
	openj9_leave(w);
	return 0;
}

INLINE int java_step(struct walk *w, const struct openj9_tables *vm, struct openj9_cursor *c)
{
	switch (c->state) {
	case IN_C_CALL:
		c->state = AT_INTERPRETED;
		return openj9_start_in_call(w);
	case IN_HELPER:
		c->state = AT_INTERPRETED;
		return openj9_start_in_helper(w);
	case IN_INTERPRETER:
		c->state = AT_INTERPRETED;
		return openj9_start_in_interpreter(w);
	case AT_INTERPRETED:
		if (c->pc <= J9SF_MAX_SPECIAL_FRAME_TYPE)
			return openj9_special_step(w);
		if (openj9_is_call_in(vm, c->pc))
			return openj9_call_in_step(w);
		return openj9_bytecode_step(w);
	case AT_RUNNING:
		return openj9_bytecode_step(w);
	case AT_GLUE:
		return openj9_glue_step(w);
	case AT_GAP:
		walk_mark_incomplete(w, STOP_VM_GAP);
		return openj9_leave(w);
	default:
		return openj9_compiled_step(w);
	}
}

INLINE void find_thread(struct walk *w, const struct openj9_tables *vm, struct openj9_cursor *c)
{
	c->thread = openj9_current_thread(w, vm);
	c->entry = openj9_word(w, c->thread + vm->at.thread_entry);
}

STEP int openj9_step(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;
	u64 tag;

	if (!vm)
		return w ? walk_defer(w, STOP_VM_NOT_READY) : 0;
	c = openj9_cursor_of(w);
	if (w->at.resume)
		return java_step(w, vm, c);
	if (walk_enter(w, OWNER_OPENJ9))
		*c = (struct openj9_cursor){ 0 };

	/* The interpreter's C++ frames are left out: the method that it runs stands for them. */
	tag = walk_here(w)->tag;
	if (tag == OPENJ9_LOOP_SETUP || tag == OPENJ9_LOOP) {
		c->running |= w->at.exact;
		c->setting_up |= w->at.exact && tag == OPENJ9_LOOP_SETUP;
		return native_unwind(w);
	}
	if (walk_lacks_heap_frames(w, OWNER_OPENJ9))
		return walk_stop(w, STOP_STACK_COPY);
	if (!c->started)
		find_thread(w, vm, c);
	/* The compiler's threads call some of the assembly code too. */
	if (!c->entry)
		return tag == OPENJ9_GLUE ? native_step(w) : walk_stop(w, STOP_VM_THREAD);
	if (tag == OPENJ9_GLUE || tag == OPENJ9_GLUE_POPPED)
		walk_push(w, OWNER_NATIVE, 0, w->at.pc, 0, 0);
	if (!c->started && !openj9_start(w, tag))
		return native_step(w);
	w->at.exact = false;
	w->at.resume = OWNER_OPENJ9;
	return 0;
}

/* Native code has ended the walk, but the Java frames under it do not depend on that code. */
STEP int openj9_rescue(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;

	if (!vm || w->at.deferred || w->at.late)
		return 0;
	c = openj9_cursor_of(w);
	if (walk_enter(w, OWNER_OPENJ9))
		*c = (struct openj9_cursor){ 0 };
	if (!c->started) {
		find_thread(w, vm, c);
		if (!c->entry || !openj9_start(w, OPENJ9_GLUE))
			return 0;
		c->state = c->special ? AT_INTERPRETED : AT_GAP;
	}
	if (!c->entry)
		return 0;
	walk_mark_incomplete(w, w->at.stop);
	w->at.stop = STOP_NONE;
	w->at.exact = false;
	w->at.resume = OWNER_OPENJ9;
	return 0;
}
