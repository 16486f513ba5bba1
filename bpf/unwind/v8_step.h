/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the files of V8's step share. */
#pragma once

#include "unwind/heap.h"
#include "v8.h"

#define V8_FRAME_SIZE_LIMIT (8 << 20) /* an fp further above sp is taken to hold something else */

/* The collector moves objects, so what was read from the heap lasts for one walk only. */
struct v8_cursor {
	struct v8_layout layout;
	u64 function, data; /* the last JSFunction, and its frames' `data` */
	u64 script;
	u64 script_id; /* 0 if the function is a builtin or cannot be read */
	u64 instance, wasm_script,
		wasm_script_id; /* the last WebAssembly instance, and its module's */
	u64 unread; /* an object on the way to `script_id` that could not be read, or 0 */
	u64 seal;   /* of the code at the running pc */
	u64 word;
	u64 place, slot, candidate, wanted; /* of the search for a return address */
};

#define v8_cursor(w) walk_side(w, OWNER_V8, struct v8_cursor)

/* Sets up the cursor if the walk has not yet. False if V8's offsets are not published. */
int v8_enter(struct walk *w);
/* The instance type of a heap object, or -1. */
int v8_type_of(struct walk *w, u64 object);
/* Whether the address lies in a chunk that starts with an object. */
int v8_is_in_heap(struct walk *w, u64 address);
/* Sets the cursor's `script_id` for its `script`. */
int v8_read_script(struct walk *w);
/* Takes the step if the running code is building its frame or has dropped it, and says so. */
int v8_leave_unbuilt(struct walk *w, u64 range);
/* For a builtin that runs on the frame of the JavaScript function in the cursor. */
int v8_leave_frameless(struct walk *w, u64 fp);
/* The same on the frame of a WebAssembly function. */
int v8_leave_frameless_on_wasm(struct walk *w, u64 fp);
/* Takes a walk up again whose return address into a function is none, and says so. */
int v8_leave_without_pc(struct walk *w);
/* Takes the step if the frame that was at `fp` is being deoptimised, and says so. */
int v8_leave_deoptimized(struct walk *w, u64 fp);
/* Moves sp to the frame at `fp` if that is on another stack of WebAssembly's, and says so. */
int v8_follow_stack_switch(struct walk *w, u64 fp);
/* A return address into a builtin that the running one may have, or else 0. */
u64 v8_possible_caller(struct walk *w);
/* Takes the step if running WebAssembly code may have no frame, and says so. */
int v8_leave_wasm_leaf(struct walk *w);
/* Whether the running code was called by V8's own, and has pushed nothing since. */
int v8_is_called_leaf(struct walk *w);
/* Pushes the frame of WebAssembly code at the current pc, which may not have built its own. */
int v8_push_wasm(struct walk *w);

/* Points the cursor at a JSFunction. False unless it has a script. */
INLINE bool v8_identify(struct walk *w, u64 function)
{
	struct v8_cursor *c = v8_cursor(w);
	const struct v8_shared_tail *tail = NULL;
	const u64 *shared;

	if (function == c->function)
		return c->script_id;
	c->function = c->unread = function;
	shared = walk_heap(w, function - V8_TAG + c->layout.function_shared, 8);
	if (shared) {
		c->word = c->unread = *shared;
		tail = (const void *)walk_heap(w, c->word - V8_TAG + c->layout.shared_tail,
					       sizeof(*tail));
	}
	if (tail)
		c->unread = 0;
	if (!tail || tail->literal == V8_NO_LITERAL) {
		c->data = c->script = c->script_id = 0;
		return false;
	}
	c->data = v8_frame_data(c->word, tail->literal);
	if (tail->script != c->script) {
		c->script = tail->script;
		v8_read_script(w);
	}
	return c->script_id;
}

INLINE void v8_push_function(struct walk *w, u64 kind, u64 address)
{
	walk_push(w, OWNER_V8, kind, address, v8_cursor(w)->data, v8_cursor(w)->script_id);
}

/* A frame that only its pc names. */
INLINE void v8_push_code(struct walk *w, u64 range)
{
	u64 kind = range == V8_RANGE_WASM ? V8_FRAME_WASM : V8_FRAME_CODE;

	kind = range == V8_RANGE_BUILTINS ? V8_FRAME_BUILTIN : kind | v8_cursor(w)->seal;
	/* The seal also has the kernel copy other code that comes to the same address. */
	walk_push(w, OWNER_V8, kind, w->at.pc, 0,
		  range == V8_RANGE_GENERATED ? v8_cursor(w)->seal : 0);
}

/* V8's code saves no register for its caller. */
INLINE void v8_return(struct walk *w, u64 fp, u64 pc)
{
	env_note(w, fp, "saved " ARCH_FP_NAME);
	env_note(w, frame_return_slot(fp), "return address");
	walk_forget_registers(w, SAVED_MASK);
	walk_spill_register(w, REG_FP, fp);
	walk_jump(w, pc, fp + FRAME_RECORD_SIZE);
}

INLINE int v8_leave_frame(struct walk *w, u64 fp)
{
	u64 pc;

	if (!walk_stack(w, frame_return_slot(fp), &pc))
		return walk_stack_failed(w);
	v8_return(w, fp, pc);
	return 0;
}

/* Whether a return address is known to lead out of V8's code. */
INLINE bool v8_is_native(struct walk *w, u64 pc)
{
	int index = (int)walk_cache_find(w, pc - 1);

	if (index < 0)
		index = walk_find_code(w, pc - 1);
	return index >= 0 && walk_cache_at(w, index)->owner == OWNER_NATIVE;
}

/*
 * Follows v8_return() from code that C++ has called. That saves the registers which C++ expects to
 * keep, and takes `above_record` bytes of the stack before it builds its frame.
 */
INLINE void v8_return_to_native(struct walk *w, u64 fp, u64 above_record)
{
#pragma GCC unroll 32
	for (int i = 1; i < SAVED_COUNT; i++)
		walk_spill_register(w, SAVED_REGISTER(i), fp + V8_ENTRY_SAVED(i));
	w->at.regs[REG_SP] += above_record;
}
