/* One event that the user named, and the programs that sample it. */
#pragma once

#include <linux/perf_event.h>

#include "kernel/kernel.h"
#include "kernel/probe_event.h"

#define WAIT_PROGRAMS (1U << PROGRAM_SWITCH | 1U << PROGRAM_SLEEPERS)

struct sampled_event {
	const char *name;
	const char *unit; /* of its weights */
	u32 programs;	  /* a bit for each enum sampling_program */
	u32 frequency;	  /* 0 where every event is a sample */
	struct perf_event_attr attr;
	enum hooked_event hooked;  /* with PROGRAM_HOOK */
	struct probe_event *probe; /* for a uprobe or USDT probe; the caller destroys it */
};

/* Logs why it fails. `name` must outlive the event. */
int sampled_event_init(struct sampled_event *event, const char *name, u32 frequency);

const char *hooked_event_name(enum hooked_event event);
