// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "hooks/hook.h"

STEP int allocator_hook(struct slot *slot, u64 key)
{
	return slot && hook_at(key);
}

STEP u64 allocator_sees_call(u64 key)
{
	return hook_at(key) != NULL;
}
