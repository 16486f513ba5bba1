/* Work that is done before a run, so that its first samples do not wait for it. */
#pragma once

#include "engine/engine.h"
#include "engine/forecast.h"
#include "engine/tracker.h"
#include "kernel/sampler.h"

/* `pids` are the target's processes. The files that it opens stay open for the whole run. */
void preload(const struct engine_options *options, const struct sampler *sampler,
	     const struct forecast *forecast, const pid_list *pids, struct services *services,
	     struct tracker *tracker);
