// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "hooks/hook.h"

STEP int cpython_hook(struct slot *slot, u64 key)
{
	return slot && hook_at(key);
}
