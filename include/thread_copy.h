/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What `unspool stack` learns of a thread without stopping it. BPF and user space share these. */
#pragma once

#include "walk.h"

#define COPY_BLOCKS 512
#define COPY_STACK_BLOCKS 16

/*
 * Blocks of a process's memory, as they were at one moment of one thread. The first
 * COPY_STACK_BLOCKS are for whoever makes the copy, who fills them from the stack pointer up. The
 * caller chooses the others.
 */
struct thread_copy {
	u64 count;
	u64 stack_start; /* the first block's bytes below this address are missing */
	u64 addresses[COPY_BLOCKS];
	u8 is_copied[COPY_BLOCKS];
	u8 bytes[COPY_BLOCKS][READ_BLOCK_SIZE];
};

/* The scheduler's view of a thread. */
struct thread_look {
	/* Its context switches, counted before and after the rest was read. */
	u64 switches_before, switches_after;
	u32 kernel_tid; /* in the initial pid namespace */
	u32 cpu;
	char state; /* as in /proc */
	u8 is_on_cpu;
	u8 has_memory; /* it loses that as it exits */
	u8 is_worker;  /* the kernel made it, and it never runs in user space */
};

/* The one map of bpf/peek/. */
struct peek_area {
	u64 tid; /* of the thread to look at, in the profiler's pid namespace */
	struct thread_look look;
	struct walk_state leaf; /* only its registers are set */
	struct thread_copy copy;
};

static inline u64 block_of(u64 address)
{
	return address & ~(READ_BLOCK_SIZE - 1ULL);
}
