/*
 * Gives a file's confined probes to the processes of the target that have not inherited them: those
 * that join a cgroup, and those that were forked while the probes were being set.
 */
#pragma once

#include "base/hashmap.h"
#include "kernel/uprobes.h"

struct process_fork {
	pid_t pid, parent;
	u64 time;
};

typedef VEC(struct process_fork) fork_list;

/* Processes that got the probes at one time, with the descendants that have inherited them. */
struct probed_family {
	u64 since;
	descriptor_list events; /* empty for the first, whose events the uprobes keep */
	u32 absences;		/* updates in a row that have found none of its processes */
};

/* `struct probe_reach reach = { 0 };` is empty. */
struct probe_reach {
	VEC(struct probed_family *) families;
	struct hashmap by_pid;
};

/* Call it as soon as the uprobes are attached. */
void probe_reach_init(struct probe_reach *reach, const struct uprobes *uprobes);
/* Before the uprobes are removed. Leaves it empty. */
void probe_reach_deinit(struct probe_reach *reach);
/*
 * `pids` are all processes of the target, and `forks` those since the last call, oldest first. A
 * fork that is missing costs only descriptors.
 */
void probe_reach_update(struct probe_reach *reach, struct uprobes *uprobes, const pid_list *pids,
			const fork_list *forks);
