// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * OpenJ9: where the innermost Java frame is. A thread's sp, pc, literals and a0 are written only
 * when the VM needs them, so each use of them here comes with evidence that they are current.
 */
#include "unwind/openj9_step.h"

#define CALL_OUT_SEARCH 12  /* slots: a call-in frame may be half made or half gone */
#define CALL_OUT_REACH 1024 /* bytes of code between a JNI call and the pc that its frame holds */
#define OBJECT_SEARCH 64    /* slots under c_cInterpreter's frame */
#define NATIVE_SEARCH 10    /* slots of a native method's arguments */

ASSERT_SHORT_LOOP(CALL_OUT_SEARCH);
ASSERT_SHORT_LOOP(OBJECT_SEARCH);
ASSERT_SHORT_LOOP(NATIVE_SEARCH);

/* Whether the cursor's fields describe a special frame that is on the stack now. */
STEP int openj9_has_special_frame(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	const struct openj9_cursor *c;
	u64 bp, flags;

	if (!vm)
		return false;
	c = openj9_cursor_of(w);
	if (!c->pc || c->pc > J9SF_MAX_SPECIAL_FRAME_TYPE || c->literals >= PUSHED_LIMIT)
		return false;
	bp = openj9_special_top(c);
	flags = openj9_slot(w, FRAME_FLAGS(bp));
	if (c->pc == J9SF_FRAME_TYPE_JIT_RESOLVE)
		return c->a0 == bp && flags & J9_STACK_FLAGS_JIT_RESOLVE_FRAME &&
		       UNTAGGED(openj9_slot(w, bp)) == bp + SLOT;
	if (c->pc == J9SF_FRAME_TYPE_JIT_JNI_CALLOUT)
		return IS_CALL_OUT(flags) &&
		       openj9_in_code_cache(vm, openj9_slot(w, FRAME_LITERALS(bp)));
	return c->a0 - bp <= ARGUMENT_BYTES && !(flags >> 31) &&
	       openj9_on_stack(c, openj9_slot(w, bp));
}

/* Compiled code on the C stack: in a JNI call, or in a plain call of C that needs no frame. */
STEP int openj9_start_in_call(struct walk *w)
{
	struct openj9_cursor *c;
	u64 bp;

	if (!w)
		return 0;
	c = openj9_cursor_of(w);
	bp = c->sp + 4 * SLOT + (c->literals < PUSHED_LIMIT ? c->literals : 0);
	for (u64 i = 0; i < CALL_OUT_SEARCH; i++, bp += SLOT) {
		if (openj9_slot(w, FRAME_LITERALS(bp)) - w->at.pc + CALL_OUT_REACH >
			    2 * CALL_OUT_REACH ||
		    !IS_CALL_OUT(openj9_slot(w, FRAME_FLAGS(bp))))
			continue;
		c->pc = J9SF_FRAME_TYPE_JIT_JNI_CALLOUT;
		c->sp = FRAME_METHOD(bp);
		c->literals = 0;
		return 0;
	}
	return openj9_go_compiled(w, AT_COMPILED, w->at.pc, c->sp);
}

/*
 * The interpreter's object is a local of the function that c_cInterpreter calls, and begins with
 * the VM, the thread, a0 and literals (BytecodeInterpreter.hpp). Returns the address of its a0.
 */
STEP u64 openj9_find_interpreter(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	u64 at;

	if (!vm)
		return 0;
	at = walk_sp(w) - 4 * SLOT;
	/* One move of the window, downwards, serves the whole search. */
	openj9_slot(w, at - OBJECT_SEARCH * SLOT);
	for (u64 i = 0; i < OBJECT_SEARCH; i++, at -= SLOT) {
		if (openj9_slot(w, at) == vm->vm &&
		    openj9_slot(w, at + SLOT) == openj9_cursor_of(w)->thread)
			return at + 2 * SLOT;
	}
	return 0;
}

/* The thread's fields as the interpreter found them, or as it has left them. */
INLINE int start_at_rest(struct walk *w, const struct openj9_tables *vm, struct openj9_cursor *c)
{
	if (openj9_start_in_transition(w))
		return 0;
	if (c->pc <= J9SF_MAX_SPECIAL_FRAME_TYPE)
		return c->special ? 0 : openj9_lose(w);
	if (openj9_in_code_cache(vm, c->literals))
		return openj9_go_compiled(w, AT_COMPILED, c->literals, c->a0);
	return 0;
}

/*
 * The interpreter has made a special frame, and not told the thread. A frame with no method ends
 * at a0; a native method's lies under its arguments.
 */
INLINE bool find_special_frame(struct walk *w, const struct openj9_tables *vm, u64 a0)
{
	struct openj9_cursor *c = openj9_cursor_of(w);
	u64 saved = openj9_slot(w, a0);

	if ((saved & 3) == J9SF_A0_INVISIBLE_TAG && saved > a0 && openj9_on_stack(c, saved)) {
		bool from_c = openj9_slot(w, FRAME_PC(a0)) <= J9SF_MAX_SPECIAL_FRAME_TYPE &&
			      !openj9_slot(w, FRAME_METHOD(a0));

		c->pc = from_c ? vm->call_in_pc : J9SF_FRAME_TYPE_GENERIC_SPECIAL;
		c->sp = FRAME_FLAGS(a0);
		return true;
	}
	for (u64 slots = 0; slots < NATIVE_SEARCH; slots++) {
		u64 bp = a0 - slots * SLOT;

		saved = openj9_slot(w, bp);
		if (saved > bp && openj9_on_stack(c, saved) &&
		    openj9_find_method(w, openj9_slot(w, FRAME_METHOD(bp)), 0) &&
		    openj9_method_of(w)->native && openj9_method_of(w)->slots == slots) {
			c->pc = J9SF_FRAME_TYPE_NATIVE_METHOD;
			c->sp = FRAME_METHOD(bp);
			return true;
		}
	}
	return false;
}

STEP int openj9_start_in_interpreter(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;
	u64 object, a0, literals;

	if (!vm)
		return 0;
	c = openj9_cursor_of(w);
	if (c->setting_up)
		return start_at_rest(w, vm, c);
	object = openj9_find_interpreter(w);
	if (!object)
		return !c->running && c->special ? 0 : openj9_lose(w);
	a0 = openj9_slot(w, object);
	literals = openj9_slot(w, object + SLOT);
	env_note(w, object, "interpreter's first argument");
	env_note(w, object + SLOT, "interpreter's method");
	if (a0 == c->a0 && literals == c->literals && openj9_start_in_transition(w))
		return 0;

	/* A native method that compiled code has called, before it has a frame or after. */
	if (openj9_in_code_cache(vm, literals))
		return openj9_go_compiled(w, AT_COMPILED, literals, a0);
	if (openj9_in_glue(vm, literals))
		return openj9_start_in_transition(w) ? 0 : openj9_lose(w);
	if (literals >= PUSHED_LIMIT) {
		if (c->running || a0 != c->a0)
			c->pc = 0;
		c->state = AT_RUNNING;
	} else if (a0 == c->a0 && c->special) {
		return 0;
	} else if (find_special_frame(w, vm, a0)) {
		literals = 0;
	} else {
		return !c->running && c->special ? 0 : openj9_lose(w);
	}
	c->a0 = a0;
	c->literals = literals;
	return 0;
}

INLINE void read_thread(struct walk *w, const struct openj9_tables *vm, struct openj9_cursor *c)
{
	u64 object;

	c->sp = openj9_word(w, c->thread + vm->at.thread_sp);
	c->pc = openj9_word(w, c->thread + vm->at.thread_pc);
	c->literals = openj9_word(w, c->thread + vm->at.thread_literals);
	c->a0 = openj9_word(w, c->thread + vm->at.thread_a0);
	openj9_use_stack(w, openj9_word(w, c->thread + vm->at.thread_stack));
	if (!vm->at.thread_continuation)
		return;
	c->carrier = openj9_word(w, c->thread + vm->at.thread_continuation);
	if (!c->carrier || !vm->thread_id)
		return;
	object = openj9_word(w, c->thread + vm->at.thread_object);
	if (object != openj9_word(w, c->thread + vm->at.thread_carrier))
		w->at.label = openj9_word(w, object + vm->thread_id);
}

/* False in the prologue and epilogue of c_cInterpreter, which are plain native code. */
STEP int openj9_start(struct walk *w, u64 tag)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;
	bool on_java_stack;

	if (!vm)
		return false;
	c = openj9_cursor_of(w);
	read_thread(w, vm, c);
	on_java_stack = openj9_on_stack(c, walk_sp(w));
	/* The entry is a local of a frame that was passed: C is about to call Java, or just has. */
	if (!on_java_stack && c->entry < walk_sp(w)) {
		c->entry = openj9_word(w, c->entry + vm->at.entry_older);
		if (openj9_is_call_in(vm, c->pc))
			openj9_pop_frame(w, c->a0);
	}
	if (tag == OPENJ9_ENTRY && w->at.exact && !on_java_stack &&
	    (w->at.pc < vm->interpreter ||
	     walk_sp(w) != openj9_word(w, c->entry + vm->at.entry_frame)))
		return false;
	c->setting_up |= w->at.exact;
	c->older_entry = openj9_word(w, c->entry + vm->at.entry_older);
	c->i2j = c->entry + vm->at.entry_i2j;
	c->started = true;
	c->special = openj9_has_special_frame(w);

	if (tag == OPENJ9_ENTRY)
		c->state = IN_INTERPRETER;
	else if (tag == OPENJ9_CODE_CACHE && on_java_stack)
		openj9_go_compiled(w, w->at.exact ? AT_LEAF : AT_COMPILED, w->at.pc, walk_sp(w));
	else if (tag == OPENJ9_CODE_CACHE)
		c->state = IN_C_CALL;
	else if (on_java_stack)
		openj9_start_in_glue(w, vm, tag);
	else
		c->state = IN_HELPER;
	return true;
}
