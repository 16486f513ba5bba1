/* Makes the walker and the tracker follow a TARGET, and knows when that has ended. */
#pragma once

#include <poll.h>

#include "engine/scope.h"
#include "engine/tracker.h"
#include "os/container.h"
#include "os/exit_watch.h"
#include "os/launch.h"

/* Finds the target's cgroups again, on the loader. */
struct match_job {
	struct job job;
	struct selection *selection;
	bool posted;
};

struct selection {
	const struct scope *scope;
	struct services *services;
	struct launch launch;
	pid_list pids;
	VEC(struct exit_watch) running; /* those of them that have not ended */
	VEC(struct pollfd) exits;	/* their descriptors, so that one call asks for all */
	struct cgroup_match cgroups;	/* the job's, while that is posted */
	struct match_job match;
	u64 matched_at;
};

/* Checks the target, and forks a command. These two log their failures. */
int selection_init(struct selection *selection, const struct scope *scope,
		   struct services *services, enum launch_streams streams);
int selection_apply(struct selection *selection, struct tracker *tracker, int epoll_fd);
void selection_deinit(struct selection *selection);

/* Notices exits and restarts. */
void selection_update(struct selection *selection, u64 now);
bool selection_has_ended(const struct selection *selection);
