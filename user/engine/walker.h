/*
 * What takes the samples and walks them first: the BPF programs, or under `--walk host` our own
 * readers. Both give the records of events.h, so the rest of the engine need not know which it has.
 * The functions do what their namesakes in kernel/kernel.h do.
 */
#pragma once

#include "hostwalk/host_walker.h"
#include "kernel/kernel.h"

/* Exactly one of the first two is set. */
struct walker {
	struct kernel *kernel;
	struct host_walker *host;
	struct control *control;
};

void walker_deinit(struct walker *walker);
size_t walker_memory(const struct walker *walker);
int walker_add_slab(const struct walker *walker, u32 index, void *address);

/* These three log why they fail. With `from_exec`, the process is a command that still waits. */
int walker_target_pid(const struct walker *walker, pid_t pid, bool from_exec);
int walker_target_machine(const struct walker *walker);
int walker_target_cgroups(const struct walker *walker, const struct containers *containers,
			  const struct cgroup_match *match);
void walker_follow_fork(const struct walker *walker, pid_t parent, pid_t child);
bool walker_targets_pid(const struct walker *walker, pid_t pid);

bool walker_has_runtimes(const struct walker *walker, owner_set owners);
int walker_publish(const struct walker *walker, pid_t pid, const struct process_tables *tables);
void walker_withdraw(const struct walker *walker, pid_t pid);

int walker_fd(const struct walker *walker);
