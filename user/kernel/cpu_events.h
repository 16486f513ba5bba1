/* Programs that are attached to a perf event on every CPU, also on those that come later. */
#pragma once

#include <linux/perf_event.h>

#include "kernel/links.h"

struct cpu_event {
	struct perf_event_attr attr;
	const struct bpf_program *program;
	u64 cookie;
};

/* `struct cpu_events events = { 0 };` has none. */
struct cpu_events {
	VEC(struct cpu_event) wanted;
	link_list links;
};

/* Fails with -ENODEV if no CPU has such an event. */
int cpu_events_add(struct cpu_events *events, const struct perf_event_attr *attr,
		   const struct bpf_program *program, u64 cookie);
/* Attaches all of them again, on the CPUs that are online now. It warns if that fails. */
void cpu_events_reopen(struct cpu_events *events);
void cpu_events_deinit(struct cpu_events *events);
