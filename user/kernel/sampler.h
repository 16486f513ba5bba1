/* Attaches the sampling programs to the events that the user named, but for those of hooks. */
#pragma once

#include "kernel/cpu_events.h"
#include "kernel/sampled_event.h"

struct sampler {
	VEC(struct sampled_event) events; /* the sites of probes must be found before the start */
	u32 programs;			  /* of all events, for kernel_options */
	u32 hooked_events;		  /* a bit for each enum hooked_event */
	/* The first event that has a frequency, and the one that samples waits; or NULL. */
	const struct sampled_event *ticking, *waits;
	bool wants_locks; /* that one is "lock": only the waits for one count */

	link_list links;
	struct cpu_events counters;
	struct cookies cookies;
};

static inline bool sampler_has_probes(const struct sampler *sampler)
{
	return sampler->programs & (1U << PROGRAM_UPROBE | 1U << PROGRAM_HOOK);
}

/* These two log their failures. An event that is named again is taken once. */
int sampler_init(struct sampler *sampler, const char *const *names, size_t count, u32 frequency);
int sampler_start(struct sampler *sampler, struct kernel *kernel);
/* Begins a wait for each sleeping thread that has none. It fails in silence. */
int sampler_find_sleepers(struct kernel *kernel);
/* It may be called twice. */
void sampler_stop(struct sampler *sampler);
void sampler_deinit(struct sampler *sampler);
