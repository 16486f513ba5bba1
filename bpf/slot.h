/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The array whose elements hold the walks that are under way. */
#pragma once

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "events.h"
#include "walk.h"

/* All that one walk needs. A sample can interrupt a uprobe's walk, so a CPU may need several. */
struct slot {
	u64 busy;
	/* The sample's ids and the walk's tables still hold for a task with these three. */
	u64 last_task, last_cgroups, last_epoch;
	u64 process_start;
	struct sample_event sample;
	struct walk walk;
	union {
		struct state_event state;
		struct page_event page;
		struct heap_event heap;
	};
	u64 copy_from, copy_to;
	u64 futex_address, futex_operation, futex_value; /* in a sample for `-e lock` */
	struct class_event class;
	u64 class_size;
	u64 passed_by; /* the task whose next program will take the slot over, or 0 */
} __attribute__((aligned(CACHE_LINE_SIZE))); /* a mappable array starts on a page */

INLINE struct slot *slot_of(struct walk *w)
{
	return (struct slot *)((char *)w - offsetof(struct slot, walk));
}

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* set by the loader */
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(struct slot));
} walk_slots SEC(".maps") __weak;

/*
 * In the basic build, bpf/pass_slots.awk makes global functions take a slot's index in place of a
 * pointer to the slot or its walk. It writes calls of these four.
 */
INLINE struct slot *slot_at_index(u32 index)
{
	return bpf_map_lookup_elem(&walk_slots, &index);
}

INLINE struct walk *walk_at_index(u32 index)
{
	struct slot *slot = slot_at_index(index);
	struct walk *w;

	if (!slot)
		return NULL;
	/* The verifier refuses arithmetic on a pointer that may be NULL, so it must stay below. */
	__asm__ volatile("" : "+r"(slot));
	w = &slot->walk;
	__builtin_assume(w);
	return w;
}

INLINE u32 index_of_walk(const struct walk *w)
{
	return w ? w->slot : -1U;
}

INLINE u32 index_of_slot(const struct slot *slot)
{
	return slot ? slot->walk.slot : -1U;
}
