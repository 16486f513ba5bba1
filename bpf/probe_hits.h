/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Counts the hits of probes in the target, from which the host tells what they cost. */
#pragma once

#include "hooks.h"
#include "maps.h"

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

STEP int count_hit(u64 is_stepped)
{
	struct probe_hits *hits = hits_of_cpu();

	if (hits && is_stepped)
		hits->stepped++;
	else if (hits)
		hits->emulated++;
	return 0;
}

INLINE void count_sample_time(u64 began_at)
{
	struct probe_hits *hits = hits_of_cpu();

	if (hits)
		hits->sample_time += bpf_ktime_get_ns() - began_at;
}
