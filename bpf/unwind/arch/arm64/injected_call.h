/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The move by a rule of the kind CFI_INJECTED, on arm64. */
#pragma once

#include "unwind/step.h"

/*
 * The caller may have no frame, so it needs its own link register back. That is in the rule's
 * `other_register`, or else at `addend` from the CFA.
 */
INLINE int leave_injected_call(struct walk *w, const struct cfi_rule *rule)
{
	u64 cfa = walk_sp(w) + rule->offset, pc, link;

	if (arch_returns_by_register(rule)) {
		if (!w->at.exact || !walk_register(w, arch_return_register(rule), &pc))
			return walk_stop(w, STOP_LOST_REGISTER);
	} else if (walk_stack(w, arch_return_slot(rule, cfa), &pc)) {
		env_note(w, arch_return_slot(rule, cfa), "interrupted " ARCH_PC_NAME);
	} else {
		return walk_stack_failed(w);
	}
	if (rule->other_register ? !walk_register(w, rule->other_register, &link)
				 : !walk_stack(w, cfa + rule->addend, &link))
		return walk_stop(w, STOP_LOST_REGISTER);
	if (rule->saved[0] != CFI_SAME)
		walk_spill_register(w, REG_FP, cfa + arch_saved_origin(rule) + rule->saved[0] * 8);
	walk_jump(w, pc, cfa);
	walk_set_register(w, REG_LR, link);
	w->at.exact = true;
	return 0;
}
