/* Attaches the sampling programs to the event that the user named. */
#pragma once

#include <linux/perf_event.h>

#include "base/vec.h"
#include "kernel/cpu_events.h"
#include "kernel/kernel.h"
#include "kernel/probe_event.h"

struct sampler {
	const char *event;
	u32 programs;	  /* for kernel_options */
	bool in_time;	  /* weights are nanoseconds, and otherwise counts */
	bool wants_locks; /* the event is "lock": only the waits for one count */
	u32 frequency;	  /* 0 where every event is a sample */

	struct perf_event_attr attr;
	link_list links;
	struct cpu_events counters;
	/* For a uprobe or USDT probe. Its sites must be found before sampler_start(). */
	struct probe_event *probe;
};

/* These log their failures. A NULL event samples nothing. */
int sampler_init(struct sampler *sampler, const char *event, u32 frequency);
int sampler_start(struct sampler *sampler, struct kernel *kernel);
/* Begins a wait for each sleeping thread that has none. It fails in silence. */
int sampler_find_sleepers(struct kernel *kernel);
/* Stops sampling. It may be called twice. */
void sampler_deinit(struct sampler *sampler);
