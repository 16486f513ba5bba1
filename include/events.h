/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The records in the ring. Every sample ends with one EVENT_SAMPLE. Before it come:
 *
 *   a stack that the ring has carried   nothing
 *   a new stack                         EVENT_FRAMES, under the stack's hash
 *   a deferred walk                     EVENT_STATE, EVENT_FRAMES with no hash, and an EVENT_PAGE
 *                                       for each block of stack, all under the walk's slot
 *
 * First of all may come an EVENT_HEAP for each piece of a runtime's heap that the host will need.
 * A sample of a thread that has labels also has an EVENT_LABELS before it, and one with a class an
 * EVENT_CLASS.
 */
#pragma once

#include "hooks.h"
#include "walk.h"

#define KERNEL_MAX_FRAMES 127 /* the default of kernel.perf_event_max_stack */
#define STACK_COPY_BLOCKS 64  /* the most of a stack that is copied from sp up */
#define STACK_TOP_BLOCKS 16   /* and, of a larger one, below its top */

enum event_type {
	EVENT_SAMPLE,
	EVENT_FRAMES,
	EVENT_STATE,
	EVENT_PAGE,
	EVENT_RESUME,
	EVENT_HEAP,
	EVENT_LABELS,
	EVENT_CLASS,
};

struct event_head {
	u16 type;
	u16 slot;
};

#define SAMPLE_DEFERRED 1   /* the host finishes the walk, over the copy of the stack */
#define SAMPLE_PARKED 2	    /* there is no copy: it reads the live stack of a sleeping thread */
#define SAMPLE_OFF_CPU 4    /* its weight is the time until the thread's EVENT_RESUME */
#define SAMPLE_KEY 8	    /* it only names `key` for a script */
#define SAMPLE_NO_TABLES 16 /* the kernel had no tables for its process */
#define SAMPLE_LATE 32	    /* only its registers and stack were copied before the thread ran on */
#define SAMPLE_TASK 64	    /* it is of a parked task, which the host has sampled */

struct sample_event {
	struct event_head head;
	u8 flags;
	u8 stop; /* enum stop_reason */
	u8 gil;	 /* enum gil_state */
	u8 kernel_depth;
	u32 pid, tid;
	u32 inner_tid;
	u32 generation;
	u32 depth; /* of the user stack, leaf included */
	u32 image; /* differs after a fork or exec; 0 if the task has no user stack */
	u8 event;  /* its index among the run's events */
	u8 source; /* of the hook that took it, or HOOKS_NONE */
	u32 class; /* the host's number for the name in its EVENT_CLASS, or 0 */
	u64 size;  /* of the sampled allocation, or 0 */
	union {
		u64 block;     /* the number under which `-e leak` follows that, or the source's own
				  note */
		u64 goroutine; /* of a wait, where only a register leads to Go's labels */
	};
	u64 time;
	union {
		u64 weight;
		u64 key;
	};
	u64 cgroup;
	u64 hash;
	u64 label;
	u64 tls; /* the thread pointer */
	char comm[16];
	struct frame leaf;
	u64 kernel[KERNEL_MAX_FRAMES]; /* only `kernel_depth` are sent */
};

_Static_assert(KERNEL_MAX_FRAMES < 1 << 8 * FIELD_SIZE(struct sample_event, kernel_depth),
	       "`kernel_depth` must count every frame");

/* The frames above the leaf follow. This takes the leaf's place in `walk.frames`. */
struct frames_event {
	struct event_head head;
	u32 count;
	u64 hash;
	u64 unused;
};

_Static_assert(sizeof(struct frames_event) == sizeof(struct frame), "it overlays a frame");

struct state_event {
	struct event_head head;
	struct walk_state state;
};

struct page_event {
	struct event_head head;
	u64 address;
	u8 bytes[READ_BLOCK_SIZE]; /* up to the end of the block */
};

struct heap_event {
	struct event_head head;
	u64 time; /* of its sample, which may yet be lost */
	u64 address;
	u8 bytes[READ_BLOCK_SIZE]; /* as many as the piece has */
};

struct labels_event {
	struct event_head head;
	u64 time;		     /* of its sample, which may yet be lost */
	struct sample_labels labels; /* only the bytes in use are sent */
};

struct class_event {
	struct event_head head;
	u64 time;		    /* of its sample, which may yet be lost */
	char name[CLASS_NAME_SIZE]; /* as the runtime spells it; only the bytes in use are sent */
};

struct resume_event {
	struct event_head head;
	u32 tid;
	u64 time;
};
