/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The move by a rule of the kind CFI_INJECTED, on x86-64. */
#pragma once

#include "unwind/step.h"

/* Go code needs no frame pointer until a caller has restored it. */
INLINE int leave_injected_call(struct walk *w, const struct cfi_rule *rule)
{
	u64 cfa = walk_sp(w) + rule->offset, pc;

	if (!walk_stack(w, frame_return_slot_below(cfa), &pc))
		return walk_stack_failed(w);
	env_note(w, frame_return_slot_below(cfa), "interrupted " ARCH_PC_NAME);
	walk_forget_registers(w, 1U << REG_FP);
	walk_jump(w, pc, cfa);
	w->at.exact = true;
	return 0;
}
