// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * libart's own code. The CFI of its interpreters names the register that points at the bytecode,
 * and the Java method goes between the interpreter's frame and its caller.
 */
#include "art.h"

#include "unwind/step.h"

STEP int art_step(struct walk *w)
{
	u64 reg, bytecode;

	if (!w)
		return 0;
	reg = walk_here(w)->rule.dex_register;
	if (!reg--)
		return native_step(w);

	walk_push(w, OWNER_NATIVE, 0, w->at.pc, 0, 0);
	if (walk_register(w, reg, &bytecode))
		walk_push(w, OWNER_ART,
			  reg == ART_SWITCH_INTERPRETER_REGISTER ? ART_FRAME_METHOD
								 : ART_FRAME_BYTECODE,
			  bytecode, 0, 0);
	else
		walk_mark_incomplete(w, STOP_VM_GAP);
	return native_unwind(w);
}
