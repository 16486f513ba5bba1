/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What each architecture needs to leave CPython's JIT (Python/jit.c). A trace begins at a page with
 * a copy of one stub, which saves registers and calls the first operation. Operations jump to one
 * another, also into other traces. A trace keeps the thread's list of frames up to date, so it gets
 * no frame of its own: the call of the evaluation loop below it has them all.
 */
#pragma once

#include "unwind/cpython_step.h"

INLINE const struct cpython_jit *jit_of(struct walk *w)
{
	const struct cpython_data *data = walk_runtime_data(w, OWNER_CPYTHON, struct cpython_data);

	return data ? &data->jit : NULL;
}

/* A return address, if it leads into the interpreter; else 0. */
INLINE u64 in_interpreter(const struct walk *w, const struct cpython_jit *jit, u64 pc)
{
	return walk_plain_address(w, pc) - jit->text_start < jit->text_size ? pc : 0;
}

/* The same for the one in a slot. */
INLINE u64 interpreter_pc_at(struct walk *w, const struct cpython_jit *jit, u64 slot)
{
	u64 pc;

	return walk_stack(w, slot, &pc) ? in_interpreter(w, jit, pc) : 0;
}

/* The caller's sp less the stub's, before the instruction at `offset`. */
INLINE u64 stub_height(const struct cpython_jit *jit, u64 offset)
{
	OPAQUE(offset);
	return offset < CPYTHON_STUB_LIMIT ? jit->heights[offset] : 0;
}

INLINE bool is_in_stub(struct walk *w, const struct cpython_jit *jit)
{
	u64 offset = w->at.pc % READ_BLOCK_SIZE;

	return offset < jit->stub_size && walk_read_word(w, w->at.pc - offset) == jit->first_bytes;
}

INLINE int give_up(struct walk *w)
{
	walk_push(w, OWNER_NATIVE, 0, w->at.pc, 0, 0);
	return walk_stop(w, STOP_VM_STUB);
}
