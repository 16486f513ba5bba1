// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The programs that are attached to events in place of those that walk stacks. Each only jumps to
 * the program in `current`, which the loader can exchange at any moment. So every event runs either
 * the old program or the new one, exactly once. The loader makes a copy of this object for each
 * program that walks, and loads the one dispatcher whose type matches.
 */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "types.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(u32));
} current SEC(".maps");

/* With a constant index, the kernel compiles the tail call into a direct jump. */
#define DISPATCHER(name, section)                                                                  \
	SEC(section) int name(void *ctx)                                                           \
	{                                                                                          \
		bpf_tail_call(ctx, &current, 0);                                                   \
		return 0;                                                                          \
	}

DISPATCHER(unspool_timer, "perf_event")
DISPATCHER(unspool_tp, "tracepoint")
DISPATCHER(unspool_probe, "kprobe")
DISPATCHER(unspool_own, "raw_tracepoint")
/* The loader gives this one the target of the program that it jumps to. */
DISPATCHER(unspool_typed, "tp_btf")
