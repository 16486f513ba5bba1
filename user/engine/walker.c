#include "engine/walker.h"

#include <errno.h>
#include <sys/mman.h>

void walker_deinit(struct walker *walker)
{
	kernel_cleanup(&walker->kernel);
	host_walker_cleanup(&walker->host);
}

size_t walker_memory(const struct walker *walker)
{
	return walker->host ? host_walker_memory(walker->host) : kernel_memory(walker->kernel);
}

int walker_add_slab(const struct walker *walker, u32 index, void *address)
{
	if (walker->host)
		return mprotect(address, SLAB_SIZE, PROT_READ | PROT_WRITE) ? -errno : 0;
	return kernel_add_slab(walker->kernel, index, address);
}

int walker_target_pid(const struct walker *walker, pid_t pid, bool from_exec)
{
	if (walker->host)
		return host_walker_target_pid(walker->host, pid, from_exec);
	if (from_exec)
		walker->control->launched_pid = pid;
	else
		kernel_target_pid(walker->kernel, pid);
	return 0;
}

int walker_target_machine(const struct walker *walker)
{
	walker->control->filter = FILTER_ALL;
	return walker->host ? host_walker_target_machine(walker->host) : 0;
}

int walker_target_cgroups(const struct walker *walker, const struct containers *containers,
			  const struct cgroup_match *match)
{
	walker->control->filter = FILTER_CGROUPS;
	if (walker->host)
		return host_walker_target_cgroups(walker->host, containers, match);
	kernel_target_cgroups(walker->kernel, match->subsystem, match->ids.items, match->ids.count);
	return 0;
}

/* The BPF programs follow forks by themselves. */
void walker_follow_fork(const struct walker *walker, pid_t parent, pid_t child)
{
	if (walker->host)
		host_walker_follow_fork(walker->host, parent, child);
}

bool walker_targets_pid(const struct walker *walker, pid_t pid)
{
	return walker->host ? host_walker_targets_pid(walker->host, pid)
			    : kernel_targets_pid(walker->kernel, pid);
}

bool walker_has_runtimes(const struct walker *walker, owner_set owners)
{
	return walker->host || kernel_has_runtimes(walker->kernel, owners);
}

int walker_publish(const struct walker *walker, pid_t pid, const struct process_tables *tables)
{
	return walker->host ? host_walker_publish(walker->host, pid, tables)
			    : kernel_publish(walker->kernel, pid, tables);
}

void walker_withdraw(const struct walker *walker, pid_t pid)
{
	if (walker->host)
		host_walker_withdraw(walker->host, pid);
	else
		kernel_withdraw(walker->kernel, pid);
}

int walker_fd(const struct walker *walker)
{
	return walker->host ? host_walker_fd(walker->host) : kernel_ring_fd(walker->kernel);
}
