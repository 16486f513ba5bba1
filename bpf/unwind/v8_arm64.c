// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* V8's code while x29 is not its own. It is not recognised yet, so such stacks are marked. */
#include "unwind/v8_step.h"

STEP int v8_leave_unbuilt(struct walk *w, u64 range UNUSED)
{
	if (w)
		walk_mark_incomplete(w, STOP_VM_TRANSITION);
	return false;
}

STEP int v8_leave_frameless(struct walk *w, u64 fp)
{
	if (!w)
		return 0;
	walk_mark_incomplete(w, STOP_VM_TRANSITION);
	v8_push_code(w, V8_RANGE_BUILTINS);
	return v8_leave_frame(w, fp);
}

STEP int v8_leave_frameless_on_wasm(struct walk *w, u64 fp)
{
	return v8_leave_frameless(w, fp);
}

STEP int v8_leave_without_pc(struct walk *w UNUSED)
{
	return 0;
}

STEP int v8_leave_deoptimized(struct walk *w UNUSED, u64 fp UNUSED)
{
	return 0;
}

STEP u64 v8_possible_caller(struct walk *w UNUSED)
{
	return 0;
}

STEP int v8_leave_wasm_leaf(struct walk *w UNUSED)
{
	return 0;
}

STEP int v8_is_called_leaf(struct walk *w UNUSED)
{
	return 0;
}
