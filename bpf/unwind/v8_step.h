/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the files of V8's step share. */
#pragma once

#include "unwind/heap.h"
#include "v8.h"

/* The collector moves objects, so what was read from the heap lasts for one walk only. */
struct v8_cursor {
	struct v8_layout layout;
	u64 function, data; /* the last JSFunction, and its frames' `data` */
	u64 script;
	u64 script_id; /* 0 if the function is a builtin or cannot be read */
	u64 seal;      /* of the code at the running pc */
	u64 word;
	u64 place, slot, candidate; /* of the search for a return address */
};

#define v8_cursor(w) walk_side(w, OWNER_V8, struct v8_cursor)

/* The instance type of a heap object, or -1. */
int v8_type_of(struct walk *w, u64 object);
/* Sets the cursor's `script_id` for its `script`. */
int v8_read_script(struct walk *w);
/* Takes the step if the running code is building its frame or has dropped it, and says so. */
int v8_leave_unbuilt(struct walk *w, u64 in_builtin);
/* For a builtin that runs on the frame of the JavaScript function in the cursor. */
int v8_leave_frameless(struct walk *w, u64 fp);

/* Points the cursor at a JSFunction. False unless it has a script. */
INLINE bool v8_identify(struct walk *w, u64 function)
{
	struct v8_cursor *c = v8_cursor(w);
	const struct v8_shared_tail *tail = NULL;
	const u64 *shared;

	if (function == c->function)
		return c->script_id;
	c->function = function;
	shared = walk_heap(w, function - V8_TAG + c->layout.function_shared, 8);
	if (shared) {
		c->word = *shared;
		tail = (const void *)walk_heap(w, c->word - V8_TAG + c->layout.shared_tail,
					       sizeof(*tail));
	}
	if (!tail) {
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
INLINE void v8_push_code(struct walk *w, bool in_builtin)
{
	u64 kind = in_builtin ? V8_FRAME_BUILTIN : V8_FRAME_CODE | v8_cursor(w)->seal;

	walk_push(w, OWNER_V8, kind, w->at.pc, 0, 0);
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
