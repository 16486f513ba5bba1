/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The inlined parts of OpenJ9's step on x86-64. openj9_step.h describes and includes them. */
#pragma once

#define RETURN_GLUE_SIZE 64

INLINE int openj9_go_compiled(struct walk *w, enum openj9_state state, u64 pc, u64 sp)
{
	struct openj9_cursor *c = openj9_cursor_of(w);

	c->state = state;
	c->pc = pc;
	c->sp = sp;
	c->slot = sp - SLOT;
	return 0;
}

INLINE int openj9_leave_compiled(struct walk *w, u64 size)
{
	const struct openj9_cursor *c = openj9_cursor_of(w);

	env_note(w, c->sp + size, "return address");
	return openj9_go_compiled(w, AT_COMPILED, openj9_slot(w, c->sp + size),
				  c->sp + size + SLOT);
}

INLINE int openj9_start_in_glue(struct walk *w, const struct openj9_tables *vm, u64 tag)
{
	u64 sp = walk_sp(w), popped = openj9_slot(w, sp - SLOT);

	if (tag == OPENJ9_GLUE_POPPED)
		return openj9_go_compiled(
			w, AT_EDGE,
			openj9_word(w, openj9_cursor_of(w)->thread + vm->at.thread_return), sp);
	if (w->at.pc - popped < RETURN_GLUE_SIZE && openj9_is_i2j(w, popped))
		return openj9_go_compiled(w, AT_COMPILED, popped, sp);
	return openj9_go_compiled(w, AT_GLUE, 0, sp);
}
