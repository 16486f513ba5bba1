/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Counts the ticks of a sampling event that never came. The kernel throttles an event that fires
 * too often, and a timer skips the ticks that fall while the last one is still being handled.
 */
#pragma once

#include "maps.h"

#include <bpf/bpf_core_read.h>

/* What the kernel puts in an event's `hw.interrupts` when it throttles it. */
#define THROTTLED (~0ULL)

/* Whether this tick is the last before a pause. The kernel decides that before it runs us. */
INLINE bool is_throttled(const void *context)
{
	const struct bpf_perf_event_data_kern *inside = context;

	return BPF_CORE_READ(inside, event, hw.interrupts) == THROTTLED;
}

/* Call these around the handling of each tick. */
int tick_begin(u64 now, u64 throttled, u64 in_target);
int tick_end(void);
