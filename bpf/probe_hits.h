/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Counts the hits of probes in the target, from which the host tells what they cost. */
#pragma once

#include "hooks.h"
#include "maps.h"

#define TIMED_ONE_IN 61	       /* a prime, so that the hits of a loop take turns */
#define LONGEST_OWN_TIME 10000 /* in nanoseconds; a hit that takes longer was interrupted */

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct probe_hits);
} probe_hits SEC(".maps");

INLINE struct probe_hits *hits_of_cpu(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&probe_hits, &zero);
}

/* Returns the time if this hit is one of those to give to count_own_time(), or else 0. */
STEP u64 count_hit(u64 is_stepped)
{
	struct probe_hits *hits = hits_of_cpu();

	if (!hits)
		return 0;
	if (is_stepped)
		hits->stepped++;
	else
		hits->emulated++;
	return (hits->stepped + hits->emulated) % TIMED_ONE_IN ? 0 : bpf_ktime_get_ns();
}

INLINE void count_own_time(u64 began_at)
{
	struct probe_hits *hits = began_at ? hits_of_cpu() : NULL;
	u64 time = hits ? bpf_ktime_get_ns() - began_at : 0;

	if (hits && time < LONGEST_OWN_TIME)
		hits->own_time += time * TIMED_ONE_IN;
}

INLINE void count_sample_time(u64 began_at)
{
	struct probe_hits *hits = hits_of_cpu();

	if (hits)
		hits->sample_time += bpf_ktime_get_ns() - began_at;
}
