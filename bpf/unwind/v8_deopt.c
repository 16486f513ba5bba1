// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The frame that the deoptimiser is working on. Its entry moves the frame and its arguments off the
 * stack, into a FrameDescription, and then calls C++ with the frame pointer as it was. The
 * description starts with the frame's size, and ends in the frame.
 */
#include "unwind/v8_step.h"

#include ARCH_HEADER(v8_deopt.h)

#define DEOPTIMIZER_FUNCTION 8 /* the offset of that member */
#define HEADER_WORDS 128       /* of a description, at most */

/* The cursor's `slot` moves up the description until it is at the frame record of `word`. */
ENV_LOOP_BODY(try_record, w, index)
{
	struct v8_cursor *c = v8_cursor(w);

	c->slot += 8;
	c->candidate = walk_read_word(w, c->slot + V8_FP_FUNCTION) == c->word &&
		       walk_read_word(w, c->slot) - walk_sp(w) < V8_FRAME_SIZE_LIMIT;
	return c->candidate != 0;
}

STEP int v8_leave_deoptimized(struct walk *w, u64 fp)
{
	u64 top, deoptimizer, description, function, record;
	struct v8_cursor *c;

	if (!w || !v8_find_deoptimizer(w, fp, &top, &deoptimizer, &description))
		return false;
	c = v8_cursor(w);
	c->word = function = walk_read_word(w, deoptimizer + DEOPTIMIZER_FUNCTION);
	c->slot = description + (u32)walk_read_word(w, description) - (top - fp);
	env_loop(w, HEADER_WORDS, try_record);
	record = c->slot;
	if (!c->candidate || !v8_identify(w, function))
		return false;
	v8_push_code(w, V8_RANGE_BUILTINS);
	v8_push_function(w, V8_FRAME_INTERPRETED, 0);
	walk_forget_registers(w, SAVED_MASK);
	walk_set_register(w, REG_FP, walk_read_word(w, record));
	walk_jump(w, walk_read_word(w, frame_return_slot(record)), top);
	return true;
}
