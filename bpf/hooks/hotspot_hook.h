/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the files of HotSpot's hooks share. */
#pragma once

#include "arch/calls.h"
#include "hooks/hook.h"
#include "hotspot_hooks.h"

int hotspot_sample_allocation(struct slot *slot, u64 key);
/* Copies the name of a Klass as the sample's class. */
int hotspot_set_class(struct slot *slot, u64 key, u64 class);

#define hook_argument(slot, n) ((slot)->walk.at.regs[CALL_ARGUMENT(n)])

INLINE u64 field_address(const struct slot *slot, const struct hook *hook, u64 object,
			 enum hotspot_hook_field field)
{
	return object + read_user_word(hook->data[field] + hook_bias(slot, hook));
}

INLINE u64 field_word(const struct slot *slot, const struct hook *hook, u64 object,
		      enum hotspot_hook_field field)
{
	return read_user_word(field_address(slot, hook, object, field));
}
