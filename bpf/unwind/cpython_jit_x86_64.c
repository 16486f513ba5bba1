// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The JIT of CPython 3.13 and 3.14 on x86-64. Its code keeps no frame pointer, and the stack is:
 *
 *   return address in the interpreter
 *   the stub's frame, of a fixed size
 *   return address in a stub, at a fixed place in its page
 *   the frame of one operation, of a few words
 *
 * The two return addresses are found by a search.
 */
#include "unwind/cpython_jit.h"

#define OPERATION_WORDS_LIMIT 64
#define LOOP_FRAME_LIMIT (64 << 10)

/* Leaves the stub's stack pointer in `w->scratch[0]` if it is just above this word of the stack. */
ENV_LOOP_BODY(search_stub, w, index)
{
	const struct cpython_jit *jit = jit_of(w);
	u64 slot = walk_sp(w) + index * sizeof(u64), pc;

	if (!jit || !walk_stack(w, slot, &pc))
		return 1;
	if (pc % READ_BLOCK_SIZE != jit->return_offset ||
	    !interpreter_pc_at(w, jit, slot + stub_height(jit, jit->return_offset)))
		return 0;
	w->scratch[0] = slot + sizeof(u64);
	return 1;
}

INLINE bool is_frame_pointer(struct walk *w, const struct cpython_jit *jit, u64 value, u64 cfa)
{
	return value - cfa < LOOP_FRAME_LIMIT &&
	       interpreter_pc_at(w, jit, frame_return_slot(value));
}

/* In 3.14 the stub leaves rbp alone, and an operation that needs it pushes it first. */
INLINE void restore_pushed_rbp(struct walk *w, const struct cpython_jit *jit, u64 stub_sp, u64 cfa)
{
	u64 slot = stub_sp - 2 * sizeof(u64), value;

	if (slot < walk_sp(w) ||
	    (walk_register(w, REG_FP, &value) && is_frame_pointer(w, jit, value, cfa)))
		return;
	if (walk_stack(w, slot, &value) && is_frame_pointer(w, jit, value, cfa))
		walk_set_register(w, REG_FP, value);
}

STEP int cpython_leave_jit(struct walk *w)
{
	const struct cpython_jit *jit = w ? jit_of(w) : NULL;
	u64 offset, stub_sp, cfa, pc;

	if (!w)
		return 0;
	if (!jit)
		return give_up(w);
	offset = w->at.pc % READ_BLOCK_SIZE;
	stub_sp = walk_sp(w);
	if (!is_in_stub(w, jit)) {
		w->scratch[0] = 0;
		env_loop(w, OPERATION_WORDS_LIMIT, search_stub);
		stub_sp = w->scratch[0];
		offset = jit->return_offset;
	}
	cfa = stub_sp + stub_height(jit, offset);
	pc = stub_sp ? interpreter_pc_at(w, jit, cfa - sizeof(u64)) : 0;
	if (!pc)
		return give_up(w);
	env_note(w, cfa - sizeof(u64), "return address");

	if (!jit->frame_pointer_depth)
		restore_pushed_rbp(w, jit, stub_sp, cfa);
	else if (cfa - jit->frame_pointer_depth >= stub_sp)
		walk_spill_register(w, REG_FP, cfa - jit->frame_pointer_depth);
	/* The loop has saved all the others for its own caller. */
	walk_forget_registers(w, SAVED_MASK & ~(1U << REG_FP));
	return walk_return(w, pc, cfa);
}
