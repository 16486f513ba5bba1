/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Where bpf/dispatch/cookie.c leaves the cookie of the probe that has fired on this CPU. */
#pragma once

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "types.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u64);
} cookies SEC(".maps") __weak;

INLINE u64 *cookie_of_cpu(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&cookies, &zero);
}
