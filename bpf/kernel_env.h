/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The environment of a step in the kernel; unwind/env.h describes it. */
#pragma once

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "walk.h"

/* The slack lets the verifier accept TABLE_SPAN bytes at any offset. Nothing is stored in it. */
struct slab_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, SLAB_SIZE + TABLE_SPAN);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, SLAB_LIMIT);
	__type(key, u32);
	__array(values, struct slab_map);
} slabs SEC(".maps") __weak;

INLINE const void *env_table(struct walk *w UNUSED, table_ref ref, size_t size UNUSED)
{
	u32 key = ref >> SLAB_SHIFT;
	void *slab = bpf_map_lookup_elem(&slabs, &key);
	u64 offset = ref;
	const u8 *bytes;

	if (!slab || !ref)
		return NULL;
	key = 0;
	bytes = bpf_map_lookup_elem(slab, &key);
	if (!bytes)
		return NULL;
	/* The verifier refuses arithmetic on a pointer that may be NULL, so it must stay below. */
	OPAQUE(offset);
	return bytes + (offset & (SLAB_SIZE - 1));
}

INLINE bool env_read(struct walk *w UNUSED, u64 address, void *out, size_t size)
{
	return bpf_probe_read_user(out, size, (const void *)address) == 0;
}

#define env_read_stack env_read
#define env_read_now(w, address, out, size) false
#define env_is_of_sample(w, address, size) true
#define env_note(w, address, meaning) ((void)sizeof(address))
#define env_note_relative(w, address, meaning, real) ((void)sizeof((address) + (real)))
#define env_begin_step(w) ((void)0)
#define env_may_hurry(w) true

u64 env_real_pc(struct walk *w);
int env_find_code(struct walk *w, u64 pc);

#define BPF_LOOP_LIMIT (1 << 23) /* the kernel's BPF_MAX_LOOPS */

/* The context is never written: 6.12 would otherwise verify the body once a turn. */
struct env_loop_context {
	struct walk *walk;
};

#define ENV_LOOP_BODY(name, w, index)                                                              \
	INLINE long name##_turn(struct walk *w, u32 index);                                        \
	static long name(u32 turn, const struct env_loop_context *context)                         \
	{                                                                                          \
		return name##_turn(context->walk, turn) ? 1 : 0;                                   \
	}                                                                                          \
	INLINE long name##_turn(struct walk *w, u32 index UNUSED)

#define env_loop(w, count, body)                                                                   \
	do {                                                                                       \
		_Static_assert(__builtin_choose_expr(__builtin_constant_p(count), count, 0) <=     \
				       BPF_LOOP_LIMIT,                                             \
			       "bpf_loop() would refuse so many turns, and take none");            \
		struct env_loop_context context_ = { w };                                          \
		bpf_loop(count, body, &context_, 0);                                               \
	} while (0)
