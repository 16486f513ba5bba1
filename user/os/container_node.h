/* What labelling and selecting share: the node's cgroups and its runtimes' records. */
#pragma once

#include "os/cgroup.h"
#include "os/container.h"
#include "os/container_state.h"

struct containers {
	struct cgroup_layout layout;
	struct container_state state;
	char node[256];

	struct hashmap labels; /* by process, or by cgroup where that is enough */
	struct hashmap misses; /* since when some cgroups have had no container */
	u64 refreshed_at, swept_at;
};
