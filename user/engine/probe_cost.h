/* Warns when the probes of a run take much of the target's CPU time. */
#pragma once

#include "engine/services.h"
#include "kernel/uprobe_trial.h"

/* It starts zeroed, apart from `services`. */
struct probe_cost {
	struct job job; /* measures `traps` */
	struct services *services;
	struct trap_times traps;
	bool is_posted, is_measured, has_warned;
	u64 checked_at;
};

/* Call it often. A long run is warned of here, once. */
void probe_cost_update(struct probe_cost *cost);
/* Call it when the probes have been removed. */
void probe_cost_finish(struct probe_cost *cost);
