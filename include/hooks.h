/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * A hook is a place in a runtime or an allocator at which a uprobe sees allocations or throws.
 * Each source of hooks has two halves: user/hooks/NAME.c finds the places in a file, and
 * bpf/hooks/NAME.c reads each hit.
 */
#pragma once

#include "arch.h"

#define HOOK_LIMIT 8192	    /* in all files of a run */
#define HOOK_DATA_WORDS 16  /* that a source can give each of its hooks */
#define CLASS_NAME_SIZE 512 /* a longer name is cut */

/* The events that hooks give: X(NAME, its name for -e, the unit of its weights). */
#define HOOKED_EVENTS(X)                                                                           \
	X(ALLOC, "alloc", "bytes")                                                                 \
	X(MALLOC, "malloc", "bytes")                                                               \
	X(LEAK, "leak", "bytes")                                                                   \
	X(EXCEPTION, "exception", "count")

enum hooked_event {
#define X(name, ...) HOOKED_##name,
	HOOKED_EVENTS(X)
#undef X
	HOOKED_COUNT
};

/* X(NAME, name) defines `struct hook_source name_hooks` on the host, and name_hook() in BPF. */
#define HOOK_SOURCES(X)                                                                            \
	X(ALLOCATOR, allocator)                                                                    \
	X(CPYTHON, cpython)                                                                        \
	X(CXX, cxx)                                                                                \
	X(GO, go)                                                                                  \
	X(HOTSPOT, hotspot)                                                                        \
	X(V8, v8)

enum hook_source_id {
	HOOKS_NONE,
#define X(name, ...) HOOKS_##name,
	HOOK_SOURCES(X)
#undef X
	HOOKS_COUNT
};

struct hook {
	u64 address;   /* of the probed instruction, in its file */
	u8 source;     /* enum hook_source_id */
	u8 event;      /* enum hooked_event */
	u8 is_stepped; /* the kernel runs that instruction as a single step, which takes two traps
			*/
	u32 kind;      /* the source's own, like `data` */
	u64 data[HOOK_DATA_WORDS];
};

_Static_assert(IS_POWER_OF_TWO(HOOKED_COUNT), "a hook's event is bounded by a mask");

/* The hooks that share an attachment, and so a cookie, differ in their offset within a block. */
INLINE u64 hook_key(u64 cookie, u64 address)
{
	return cookie * READ_BLOCK_SIZE + address % READ_BLOCK_SIZE;
}

/* In the cookie of a plain uprobe, above its event's index. It means what `is_stepped` does. */
#define COOKIE_IS_STEPPED (1 << 8)

/* Each CPU counts the hits of hooks and other uprobes in the target, to tell what they cost. */
struct probe_hits {
	u64 emulated, stepped;
	u64 own_time;	 /* an estimate of what it took to choose the allocators' calls to sample */
	u64 sample_time; /* what the walks of those hits took, in nanoseconds */
	u64 target_time; /* all of its CPU time, by the ticks of a timer */
};
