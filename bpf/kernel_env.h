/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The environment of a step in the kernel; unwind/env.h describes it. */
#pragma once

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "loops.h"
#include "walk.h"

/*
 * The slack lets the verifier accept TABLE_SPAN bytes at any offset. Nothing is stored in it. 5.10
 * allows no value above SLAB_SIZE, so the basic build has none, and limits each offset instead.
 */
#ifdef BASIC_BPF
#define SLAB_SLACK 0
#else
#define SLAB_SLACK TABLE_SPAN
#endif

struct slab_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, SLAB_SIZE + SLAB_SLACK);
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
	offset &= SLAB_SIZE - 1;
#ifdef BASIC_BPF
	/* No block straddles slabs. In C, the compiler may test one copy and use another. */
	__asm__("if %0 > %1 goto +1; goto +1; %0 = %1" : "+r"(offset) : "i"(SLAB_SIZE - size));
#endif
	return bytes + offset;
}

/* The kernel refuses an address with a tag, unless the thread has said that it passes it such. */
INLINE bool env_read(struct walk *w UNUSED, u64 address, void *out, size_t size)
{
	return bpf_probe_read_user(out, size, (const void *)arch_untagged(address)) == 0;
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
int env_may_defer(void);
