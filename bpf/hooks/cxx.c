// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "arch/calls.h"
#include "hooks/hook.h"

/* A std::type_info has its mangled name after its table of virtual functions. */
STEP int cxx_hook(struct slot *slot, u64 key UNUSED)
{
	if (!slot)
		return false;
	slot->sample.weight = 1;
	hook_set_class_string(slot, read_user_word(slot->walk.at.regs[CALL_ARGUMENT(1)] + 8));
	return true;
}
