// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Stands in for the cookie of an attachment, which kernels before 5.15 lack. The loader makes a
 * copy of this object for each attachment. Its program notes the cookie for this CPU, and jumps to
 * the one that is meant. Those kernels let no such program interrupt or preempt another.
 */
#include "cookie.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile u64 cookie; /* set by the loader */

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(u32));
} next SEC(".maps");

#define COOKIE_GIVER(name, section)                                                                \
	SEC(section) int name(void *ctx)                                                           \
	{                                                                                          \
		u64 *place = cookie_of_cpu();                                                      \
                                                                                                   \
		if (place)                                                                         \
			*place = cookie;                                                           \
		bpf_tail_call(ctx, &next, 0);                                                      \
		return 0;                                                                          \
	}

COOKIE_GIVER(unspool_timer, "perf_event")
COOKIE_GIVER(unspool_tp, "tracepoint")
COOKIE_GIVER(unspool_probe, "kprobe")
