/* Makes the kernel's filter and the tracker follow a TARGET, and knows when that has ended. */
#pragma once

#include "engine/scope.h"
#include "engine/tracker.h"
#include "os/container.h"
#include "os/launch.h"

struct selection {
	const struct scope *scope;
	struct containers *containers;
	struct launch launch;
	pid_list pids;
	VEC(int) pidfds; /* of those that still run */
	struct cgroup_match cgroups;
	u64 matched_at;
};

/* Checks the target, and forks a command. These two log their failures. */
int selection_init(struct selection *selection, const struct scope *scope,
		   struct containers *containers, enum launch_streams streams);
int selection_apply(struct selection *selection, struct kernel *kernel, struct tracker *tracker,
		    int epoll_fd);
void selection_deinit(struct selection *selection);

/* Notices exits and restarts. */
void selection_update(struct selection *selection, struct kernel *kernel, u64 now);
bool selection_has_ended(const struct selection *selection);
