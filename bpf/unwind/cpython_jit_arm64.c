// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The JIT of CPython 3.13 and 3.14 (Python/jit.c) on arm64. No range is claimed for it. */
#include "unwind/cpython_step.h"

STEP int cpython_leave_jit(struct walk *w)
{
	if (!w)
		return 0;
	walk_push(w, OWNER_NATIVE, 0, w->at.pc, 0, 0);
	return walk_stop(w, STOP_VM_STUB);
}
