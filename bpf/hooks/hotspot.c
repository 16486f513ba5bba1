// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* HotSpot's hooks. They need nothing from the loader, so they work from a VM's first object on. */
#include "hooks/hotspot_hook.h"

STEP int hotspot_set_class(struct slot *slot, u64 key, u64 class)
{
	const struct hook *hook = hook_at(key);
	u64 symbol;
	u16 length;

	if (!slot || !hook)
		return false;
	symbol = field_word(slot, hook, class, HOTSPOT_FIELD_CLASS_NAME);
	bpf_probe_read_user(
		&length, sizeof(length),
		(const void *)field_address(slot, hook, symbol, HOTSPOT_FIELD_SYMBOL_LENGTH));
	if (length &&
	    hook_set_class(slot, field_address(slot, hook, symbol, HOTSPOT_FIELD_SYMBOL_BODY),
			   length))
		return true;
	/* The name lies on a page that is not resident, as in the archive of shared classes. */
	slot->class.name[0] = HOTSPOT_UNREADABLE_MARK;
	slot->class_size = 1;
	return false;
}

STEP int hotspot_hook(struct slot *slot, u64 key)
{
	const struct hook *hook = hook_at(key);

	if (!slot || !hook)
		return false;
	return hook->event == HOOKED_ALLOC ? hotspot_sample_allocation(slot, key)
					   : hotspot_sample_exception(slot, key);
}
