/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The maps that the entry programs share. Each is weak, so that the linker makes one of it. */
#pragma once

#include "atomics.h"
#include "control.h"
#include "slot.h"
#include "tasks.h"
#include "unwind/env.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(struct control));
} control_block SEC(".maps") __weak;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PROCESS_LIMIT);
	__type(key, u32);
	__type(value, struct process_tables);
} processes SEC(".maps") __weak;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, KNOWN_CODE_LIMIT);
	__type(key, u64);
	__type(value, struct known_code);
} known_code SEC(".maps") __weak;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CGROUP_LIMIT);
	__type(key, u64);
	__type(value, u8);
} target_cgroups SEC(".maps") __weak;

_Static_assert(PROCESS_LIMIT * sizeof(struct process_tables) + CGROUP_LIMIT * sizeof(u64) +
			       KNOWN_CODE_LIMIT * sizeof(struct known_code) <=
		       4 << 20,
	       "these three maps are allocated whole, and count against the memory budget");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, LARGEST_PAGE_SIZE); /* set by the loader */
} ring SEC(".maps") __weak;

INLINE struct control *the_control(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&control_block, &zero);
}

/* As walk_plain_address(), where there is no walk. */
INLINE u64 plain_code_address(u64 pointer)
{
	const struct control *control = ARCH_SIGNS_ADDRESSES ? the_control() : NULL;

	return arch_plain_address(pointer, control ? control->unused_address_bits : 0);
}

/* This part of a step's environment needs the control block; unwind/env.h describes it. */
INLINE bool env_has_steps(owner_set owners)
{
	const struct control *control = the_control();

	return control && !(owners & ~control->loaded_owners);
}
