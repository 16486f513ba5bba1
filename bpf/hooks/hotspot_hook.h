/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the files of HotSpot's hooks share. */
#pragma once

#include "arch/calls.h"
#include "hooks/hook.h"
#include "hotspot.h"
#include "hotspot_hooks.h"

int hotspot_sample_allocation(struct slot *slot, u64 key);
int hotspot_sample_exception(struct slot *slot, u64 key);
/* Copies the name of a Klass as the sample's class. */
int hotspot_set_class(struct slot *slot, u64 key, u64 class);

/*
 * Looks whether a loop filled the `used` bytes at `start` and went on with the sampled object. If
 * not, it returns 0. Otherwise it draws one of the loop's objects by its size, sets the sample's
 * `size` and `block`, and returns that object's class. `turn` counts the thread's calls.
 */
u64 hotspot_draw_from_loop(struct slot *slot, u64 key, u64 start, u64 used, u64 turn);

#define hook_argument(slot, n) ((slot)->walk.at.regs[CALL_ARGUMENT(n)])

/* Its upper bits are the good ones. */
INLINE u64 shape_hash(u64 class, u64 size)
{
	return (class * HASH_MURMUR_FIRST >> 16 ^ size) * HASH_MURMUR_SECOND;
}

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

INLINE bool flag_is_set(const struct slot *slot, const struct hook *hook,
			enum hotspot_hook_field flag)
{
	return hook->data[flag] && (u8)read_user_word(hook->data[flag] + hook_bias(slot, hook));
}

INLINE void read_object_format(const struct slot *slot, const struct hook *hook,
			       struct object_format *out)
{
	out->header = flag_is_set(slot, hook, HOTSPOT_FLAG_COMPACT_HEADERS)	 ? HEADER_COMPACT
		      : flag_is_set(slot, hook, HOTSPOT_FLAG_COMPRESSED_CLASSES) ? HEADER_COMPRESSED
										 : HEADER_WHOLE;
	out->class_base = field_word(slot, hook, 0, HOTSPOT_FIELD_CLASS_BASE);
	out->class_shift = field_word(slot, hook, 0, HOTSPOT_FIELD_CLASS_SHIFT);
}
