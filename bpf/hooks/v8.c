// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Each space of V8's heap hands out objects from a linear allocation area, without a call. The
 * object that no longer fits stands for the bytes that were taken from the area, and from those
 * that a collection took away since the last sample. A large object stands for itself.
 */
#include "arch/calls.h"
#include "hooks/hook.h"
#include "unwind/step.h"
#include "v8_hooks.h"

/* Lighter samples are thinned out. An area in the old space may hold only a few objects. */
#define LEAST_WEIGHT (128 << 10)
#define PAGE_SIZE_LIMIT (512 << 10) /* no area is larger */
#define POLICY_ALLOCATOR 8	    /* after the pointer to its virtual functions */
#define ORIGIN_COLLECTOR 2	    /* AllocationOrigin::kGC */

#define argument(slot, n) ((slot)->walk.at.regs[CALL_ARGUMENT(n)])

struct area {
	u64 start, top; /* as LinearAllocationArea begins, when it was last seen */
	u64 owed;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, u64);
	__type(value, struct area);
} v8_areas SEC(".maps");

/* Adds what has been allocated since the last look to what is owed. */
INLINE struct area *look_at_area(const struct slot *slot, const struct hook *hook, u64 allocator)
{
	u64 address = read_user_word(allocator + hook->data[V8_DATA_AREA]);
	u64 key = walk_mix(walk_mix(0, slot->sample.image), address);
	u64 start = read_user_word(address), top = read_user_word(address + sizeof(u64)), from;
	struct area *area = bpf_map_lookup_elem(&v8_areas, &key);

	if (!area) {
		bpf_map_update_elem(&v8_areas, &key, &(struct area){ 0 }, BPF_NOEXIST);
		area = bpf_map_lookup_elem(&v8_areas, &key);
	}
	if (!area)
		return NULL;
	from = start == area->start && top >= area->top ? area->top : start;
	/* After one area has been taken away, further ones hold what the collector has moved. */
	if (top - from <= PAGE_SIZE_LIMIT && (hook->kind != V8_HOOK_ACCOUNT || !area->owed))
		area->owed += top - from;
	area->start = start;
	area->top = top;
	return area;
}

STEP int v8_hook(struct slot *slot, u64 key)
{
	const struct hook *hook = hook_at(key);
	u64 allocator, weight;
	struct area *area;
	u8 origin;

	if (!slot || !hook)
		return false;
	if (hook->kind == V8_HOOK_LARGE) {
		slot->sample.weight = slot->sample.size = argument(slot, 2);
		return true;
	}
	allocator = argument(slot, 0);
	if (hook->kind == V8_HOOK_POLICY_REFILL)
		allocator = read_user_word(allocator + POLICY_ALLOCATOR);
	area = look_at_area(slot, hook, allocator);
	if (!area || hook->kind == V8_HOOK_ACCOUNT || hook->kind == V8_HOOK_MOVE_START)
		return false;
	weight = area->owed;
	area->owed = 0;
	/* The collector only moves objects. */
	origin = hook->kind == V8_HOOK_PAGED_REFILL ? argument(slot, 2) : argument(slot, 3);
	if (origin == ORIGIN_COLLECTOR)
		return false;
	slot->sample.size = (u32)argument(slot, 1);
	return hook_thin_out(slot, weight, LEAST_WEIGHT);
}
