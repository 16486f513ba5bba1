/* Runs a command, held before its exec until the profiler is ready. */
#pragma once

#include <sys/types.h>

#include "types.h"

struct launch {
	pid_t pid; /* 0 when there is no child */
	int link;  /* a socket that releases the child, and brings back the error of its exec */
	const char *program;
	int status; /* as a shell gives it, once `pid` is 0 again */
};

enum launch_streams {
	STREAMS_OURS,
	STREAMS_NO_STDOUT, /* its stdout is our stderr */
	STREAMS_NULL,
};

/* These log their failures. */
int launch_init(struct launch *launch, char *const *command, enum launch_streams streams);
int launch_release(struct launch *launch);

/* Ends the command if it still runs, which counts as success, and sets `status`. */
void launch_finish(struct launch *launch);
