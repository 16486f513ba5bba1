/*
 * Continuous profiling. Every interval goes to disk before it goes to the network:
 *
 *   engine ─► windows ─► writer thread ─► spool ─► sender thread ─► back end
 *                └─► server threads
 */
#pragma once

#include "agent/backend.h"
#include "engine/engine.h"

struct agent_options {
	struct engine_options engine;
	struct backend_options backend; /* with no protocol, recordings stay in the folder */
	VEC(struct label) labels;	/* for all that is pushed */
	u64 interval;
	const char *folder;
	u64 folder_cap;
	const char *listen; /* NULL for no server */
};

/* Runs until a signal, the end of the duration or of the target. Returns the exit status. */
int agent_run(const struct agent_options *options);
/* Only tries the back end, and fails unless it is ready. Returns the exit status. */
int agent_check(const struct agent_options *options);
