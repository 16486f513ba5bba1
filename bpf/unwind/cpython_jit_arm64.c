// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The JIT of CPython 3.14 on arm64. An operation makes a frame record only around its calls, so x29
 * points to one of these two:
 *
 *   the stub's record, within its frame    returns to the interpreter
 *   an operation's record                  returns to a stub, at a fixed place in its page
 */
#include "unwind/cpython_jit.h"

#define TRACE_FRAMES_LIMIT 4096 /* bytes from sp to the stub's record */

/* Goes from x29 to the stub's record. */
INLINE bool find_stub_record(struct walk *w, const struct cpython_jit *jit, u64 *record)
{
	u64 pc;

	if (!walk_stack(w, frame_return_slot(*record), &pc))
		return false;
	return in_interpreter(w, jit, pc) ||
	       (pc % READ_BLOCK_SIZE == jit->return_offset && walk_stack(w, *record, record));
}

STEP int cpython_leave_jit(struct walk *w)
{
	const struct cpython_jit *jit = w ? jit_of(w) : NULL;
	u64 record, cfa, pc;

	if (!w)
		return 0;
	if (!jit || !jit->stub_size || !walk_register(w, REG_FP, &record))
		return give_up(w);
	/* The loop has saved all the others for its own caller. */
	walk_forget_registers(w, SAVED_MASK & ~(1U << REG_FP));

	/* At both ends of the stub, x29 and the link register are as the interpreter left them. */
	cfa = walk_sp(w) + stub_height(jit, w->at.pc % READ_BLOCK_SIZE);
	if (w->at.exact && is_in_stub(w, jit) && record != cfa - jit->frame_pointer_depth)
		return walk_register(w, REG_LR, &pc) && in_interpreter(w, jit, pc)
			       ? walk_return(w, pc, cfa)
			       : give_up(w);

	if (!find_stub_record(w, jit, &record) || record - walk_sp(w) > TRACE_FRAMES_LIMIT)
		return give_up(w);
	pc = interpreter_pc_at(w, jit, frame_return_slot(record));
	if (!pc)
		return give_up(w);
	env_note(w, frame_return_slot(record), "return address");
	walk_spill_register(w, REG_FP, record);
	return walk_return(w, pc, record + jit->frame_pointer_depth);
}
