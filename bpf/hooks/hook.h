/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What a source of hooks does in the kernel. Its name_hook(slot, key) runs at each hit in the
 * target, before the walk. It returns whether to take a sample, and then has set
 * `slot->sample.weight`, and what applies of the sample's `size` and `block`, and the class.
 *
 * The walk has been set at the probed instruction, so `slot->walk.at` has the registers and the
 * thread pointer, and `slot->walk.tables` what the loader has published so far. The hook may move
 * the walk, as walk_from_caller() does.
 */
#pragma once

#include "hooks.h"
#include "maps.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, u64);
	__type(value, struct hook);
} hooks SEC(".maps") __weak;

INLINE const struct hook *hook_at(u64 key)
{
	return bpf_map_lookup_elem(&hooks, &key);
}

/* What the hook's file has been moved by in this process. */
INLINE u64 hook_bias(const struct slot *slot, const struct hook *hook)
{
	return slot->walk.at.pc - hook->address;
}

/* These two copy the name of the sample's class from the target. False if it cannot be read. */
INLINE bool hook_set_class(struct slot *slot, u64 address, u64 size)
{
	size = size < CLASS_NAME_SIZE ? size : CLASS_NAME_SIZE;
	OPAQUE(size);
	if (size > CLASS_NAME_SIZE ||
	    bpf_probe_read_user(slot->class.name, size, (const void *)address))
		return false;
	slot->class_size = size;
	return true;
}

INLINE bool hook_set_class_string(struct slot *slot, u64 address)
{
	long size = bpf_probe_read_user_str(slot->class.name, CLASS_NAME_SIZE, (void *)address);

	slot->class_size = size > 0 ? size - 1 : 0;
	return size > 0;
}

/* Sets the sample's weight. Lighter ones than `least` are taken by chance, and then weigh that. */
INLINE bool hook_thin_out(struct slot *slot, u64 weight, u32 least)
{
	slot->sample.weight = weight < least ? least : weight;
	return weight >= least || bpf_get_prandom_u32() % least < weight;
}

/*
 * The kernel cannot read a page of a file that the target has never touched. This leaves the class
 * to the source's class_in_file(), with the file that is loaded at `address`.
 */
INLINE void hook_leave_class_to_host(struct slot *slot, u64 address, u64 data)
{
	if (slot->walk.at.stop)
		return;
	slot->walk.frames[0] = (struct frame){ .address = address,
					       .data = data,
					       .identity = slot->sample.source,
					       .flags = FRAME_EXACT | FRAME_CLASS };
	slot->walk.at.depth = 1;
}

#define X(NAME, name) int name##_hook(struct slot *slot, u64 key);
HOOK_SOURCES(X)
#undef X

/*
 * Most calls of an allocator take no sample, and no free may be missed for lack of a slot. So this
 * sees each of them first. Unless it returns 0, allocator_hook() follows, and finds the result in
 * `slot->sample.size`.
 */
u64 allocator_sees_call(u64 key);
