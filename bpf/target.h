/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Who a task is, and whether it is in the target. */
#pragma once

#include "maps.h"

#include <bpf/bpf_core_read.h>

/* Global functions cannot take pointers to kernel objects on 6.1, so these take addresses. */
#define ADDRESS_IN(object, field)                                                                  \
	({                                                                                         \
		const struct task_struct *object_ = (object);                                      \
		(u64) BPF_CORE_READ(object_, field);                                               \
	})

/* With no `inode`, the id in the task's own namespace. */
u32 pid_in_namespace(u64 pid_address, u32 inode);
long cgroup_in_target(u64 css_set_address);

/* Ids as the user sees them; 0 for a task outside the profiler's pid namespace. */
INLINE u32 task_pid(const struct control *control, const struct task_struct *task)
{
	if (!control->pid_namespace)
		return KERNEL_READ(task->tgid);
	return pid_in_namespace((u64)BPF_CORE_READ(task, group_leader, thread_pid),
				control->pid_namespace);
}

INLINE u32 task_tid(const struct control *control, const struct task_struct *task)
{
	if (!control->pid_namespace)
		return KERNEL_READ(task->pid);
	return pid_in_namespace(ADDRESS_IN(task, thread_pid), control->pid_namespace);
}

INLINE u32 task_inner_tid(const struct task_struct *task)
{
	return BPF_CORE_READ(task, thread_pid, level)
		       ? pid_in_namespace(ADDRESS_IN(task, thread_pid), 0)
		       : (u32)KERNEL_READ(task->pid);
}

/* How often it has left a CPU. */
INLINE u64 task_switches(const struct task_struct *task)
{
	return KERNEL_READ(task->nvcsw) + KERNEL_READ(task->nivcsw);
}

INLINE u64 *target_word(struct control *control, u64 pid)
{
	OPAQUE(pid);
	return &control->targets[(pid & (PID_LIMIT - 1)) / 64];
}

INLINE bool task_in_target(struct control *control, const struct task_struct *task)
{
	u32 pid = task_pid(control, task);

	if (!pid)
		return false;
	if (control->filter == FILTER_PIDS)
		return *target_word(control, pid) >> pid % 64 & 1;
	return control->filter == FILTER_ALL || cgroup_in_target(ADDRESS_IN(task, cgroups));
}
