// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Remembers what has been copied. A key's upper half is its tag, and a bucket holds its four newest
 * tags, so that two frames of one stack do not evict each other at every sample. Two CPUs that
 * write a bucket at once can only lose a tag, which costs another copy.
 */
#include "copy/copy.h"

#define SCAN_LENGTH 8 /* frames in one call */

ASSERT_SHORT_LOOP(SCAN_LENGTH);

INLINE u64 key_of(const struct walk *w, u64 address, u64 identity)
{
	return walk_mix(walk_mix(w->copy_scope, address), identity) | NEVER_ZERO;
}

INLINE volatile u32 *bucket_of(struct control *control, u64 key)
{
	OPAQUE(key);
	return control->copied[key % COPIED_BUCKETS];
}

/* It is tested without a branch for each tag, which would cost the verifier states. */
INLINE bool holds(const volatile u32 *bucket, u64 key)
{
	u64 found = 0;

#pragma GCC unroll 4
	for (int i = 0; i < COPIED_TAGS; i++)
		found |= all_ones_if_at_most(bucket[i] ^ key >> 32, 0);
	return found;
}

STEP int copy_is_first(struct walk *w, u64 address, u64 identity)
{
	struct control *control = w ? copy_control(w) : NULL;
	volatile u32 *bucket;
	u64 key;

	if (!control)
		return false;
	key = key_of(w, address, identity);
	bucket = bucket_of(control, key);
	if (holds(bucket, key))
		return false;
#pragma GCC unroll 4
	for (int i = COPIED_TAGS - 1; i > 0; i--)
		bucket[i] = bucket[i - 1];
	bucket[0] = key >> 32;
	return true;
}

STEP int copy_forget(struct walk *w, u64 address, u64 identity)
{
	struct control *control = w ? copy_control(w) : NULL;
	volatile u32 *bucket;
	u64 key;

	if (!control)
		return 0;
	key = key_of(w, address, identity);
	bucket = bucket_of(control, key);
#pragma GCC unroll 4
	for (int i = 0; i < COPIED_TAGS; i++) {
		if (bucket[i] == key >> 32)
			bucket[i] = 0;
	}
	return 0;
}

STEP int copy_find_new_frame(struct walk *w, u64 owners)
{
	struct control *control = w ? copy_control(w) : NULL;

	for (u64 i = 0; control && i < SCAN_LENGTH && w->scanned < w->to_scan; i++) {
		u64 at = w->scanned++, key;
		const struct frame *frame;

		OPAQUE(at);
		frame = &w->frames[at % WALK_MAX_FRAMES];
		if (!(owners >> frame->owner & 1))
			continue;
		key = key_of(w, frame->address, copy_identity_of(frame));
		if (!holds(bucket_of(control, key), key)) {
			w->to_name = *frame;
			return true;
		}
	}
	return false;
}
