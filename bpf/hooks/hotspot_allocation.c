// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Weighs the objects that do not fit into their thread's allocation buffer, its TLAB. The VM counts
 * each thread's bytes, and the samples share out that count. So the part of a TLAB that a
 * collection or the thread's end left unused is charged to nobody.
 *
 * The chance that an object is the first not to fit grows with its size, which makes it a fair
 * sample of the TLAB's bytes. But the last `size` bytes of a TLAB never had room for its like, so
 * those are left for the next smaller object that does not fit.
 */
#include "hooks/hotspot_hook.h"

/* Lighter samples are thinned out. With -XX:-UseTLAB, every object is one. */
#define LEAST_WEIGHT 16384

/* How many of a thread's bytes have been charged to samples, by the task's id. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, u64);
	__type(value, u64);
} hotspot_charged SEC(".maps");

struct tlab {
	u64 used, free, desired_size;
};

INLINE struct tlab read_tlab(const struct slot *slot, const struct hook *hook, u64 thread)
{
	u64 tlab = field_address(slot, hook, thread, HOTSPOT_FIELD_THREAD_TLAB);
	u64 top = field_word(slot, hook, tlab, HOTSPOT_FIELD_TLAB_TOP);

	return (struct tlab){
		.used = top - field_word(slot, hook, tlab, HOTSPOT_FIELD_TLAB_START),
		.free = field_word(slot, hook, tlab, HOTSPOT_FIELD_TLAB_END) - top,
		.desired_size =
			field_word(slot, hook, tlab, HOTSPOT_FIELD_TLAB_DESIRED_WORDS) * sizeof(u64),
	};
}

/* The VM adds the bytes of a TLAB to its count when it gives that TLAB up. */
INLINE u64 counted_bytes(const struct slot *slot, const struct hook *hook, u64 thread)
{
	return field_word(slot, hook, thread, HOTSPOT_FIELD_THREAD_ALLOCATED);
}

/* Sets the weight of an object of `slot->sample.size` bytes, which `total` includes. */
STEP int hotspot_charge(struct slot *slot, u64 total, u64 free, u64 desired_size)
{
	u64 *charged, size, owed;

	if (!slot)
		return false;
	size = slot->sample.size;
	charged = bpf_map_lookup_elem(&hotspot_charged, &slot->last_task);
	if (!charged) {
		/* A thread may be older than the run. Its first sample stands for one TLAB. */
		u64 earlier = total > size + desired_size ? total - size - desired_size : 0;

		bpf_map_update_elem(&hotspot_charged, &slot->last_task, &earlier, BPF_ANY);
		charged = bpf_map_lookup_elem(&hotspot_charged, &slot->last_task);
	}
	if (!charged)
		return false;
	/* A native thread that attaches to the VM again is counted from 0. */
	if (*charged + size > total)
		*charged = 0;
	owed = total - *charged - size;
	/* No TLAB holds an object that is larger than it. */
	if (owed + free < size || free > size || (desired_size && size >= desired_size))
		slot->sample.weight = size;
	else
		slot->sample.weight = owed + free;
	*charged += slot->sample.weight;
	return true;
}

/* No stack is known for what a thread allocated after its last sample, but the total needs it. */
INLINE bool charge_rest(struct slot *slot, const struct hook *hook, u64 thread)
{
	const u64 *charged = bpf_map_lookup_elem(&hotspot_charged, &slot->last_task);
	u64 total = counted_bytes(slot, hook, thread) + read_tlab(slot, hook, thread).used;

	if (!charged || *charged >= total)
		return false;
	slot->sample.weight = total - *charged;
	slot->class.name[0] = HOTSPOT_UNSAMPLED_MARK;
	slot->class_size = 1;
	bpf_map_delete_elem(&hotspot_charged, &slot->last_task);
	return true;
}

INLINE bool charge_object(struct slot *slot, const struct hook *hook)
{
	bool is_outside = hook->kind == HOTSPOT_OUTSIDE_TLAB;
	u64 thread = is_outside ? hook_argument(slot, 3) : hook_argument(slot, 4);
	struct tlab tlab = read_tlab(slot, hook, thread);
	u64 total = counted_bytes(slot, hook, thread);

	slot->sample.size = is_outside ? hook_argument(slot, 2) : hook_argument(slot, 3);
	/* A new TLAB holds just this object, and what was free in the old one is not known. */
	total += is_outside ? tlab.used : slot->sample.size;
	return total >= slot->sample.size &&
	       hotspot_charge(slot, total, is_outside ? tlab.free : 0, tlab.desired_size);
}

STEP int hotspot_sample_allocation(struct slot *slot, u64 key)
{
	const struct hook *hook = hook_at(key);

	if (!slot || !hook)
		return false;
	if (hook->kind == HOTSPOT_THREAD_EXIT)
		return charge_rest(slot, hook, hook_argument(slot, 0));
	if (!charge_object(slot, hook))
		return false;
	if (slot->sample.weight < LEAST_WEIGHT) {
		if (bpf_get_prandom_u32() % LEAST_WEIGHT >= slot->sample.weight)
			return false;
		slot->sample.weight = LEAST_WEIGHT;
	}
	hotspot_set_class(slot, key, hook_argument(slot, 0));
	return true;
}
