// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Filters tasks, and follows the target through fork and exec. */
#include "target.h"

#include "exports.h"

/* How many levels a search goes up from a task's own pid namespace or cgroup. */
#define NAMESPACE_DEPTH 8
#define CGROUP_DEPTH 16

ASSERT_SHORT_LOOP(NAMESPACE_DEPTH);
ASSERT_SHORT_LOOP(CGROUP_DEPTH);

char LICENSE[] SEC("license") = "Dual BSD/GPL";

STEP u32 pid_in_namespace(u64 pid_address, u32 inode)
{
	const struct pid *pid = (const struct pid *)pid_address;
	u64 first = (u64)pid + bpf_core_field_offset(pid->numbers);
	u64 size = bpf_core_type_size(struct upid);
	u32 levels = BPF_CORE_READ(pid, level);

	for (u64 up = 0; up < NAMESPACE_DEPTH && up <= levels; up++) {
		const struct upid *id = (const struct upid *)(first + (levels - up) * size);

		if (!inode || BPF_CORE_READ(id, ns, ns.inum) == inode)
			return BPF_CORE_READ(id, nr);
	}
	return 0;
}

INLINE const struct cgroup *cgroup_of(const struct css_set *set, s64 subsystem)
{
	const struct cgroup_subsys_state *state = NULL;

	if (subsystem < 0)
		return BPF_CORE_READ(set, dfl_cgrp);
	bpf_probe_read_kernel(&state, sizeof(void *),
			      (const char *)set + bpf_core_field_offset(set->subsys) +
				      subsystem * sizeof(void *));
	return BPF_CORE_READ(state, cgroup);
}

STEP long cgroup_in_target(u64 css_set_address)
{
	const struct control *control = the_control();
	const struct cgroup *cgroup;

	if (!control)
		return 0;
	cgroup = cgroup_of((const struct css_set *)css_set_address, control->cgroup_subsystem);
	for (u64 up = 0; up < CGROUP_DEPTH && cgroup; up++) {
		u64 id = BPF_CORE_READ(cgroup, kn, id);

		if (bpf_map_lookup_elem(&target_cgroups, &id))
			return 1;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return 0;
}

STEP long unspool_in_target(void)
{
	struct control *control = the_control();

	return control && task_in_target(control, current_task());
}

STEP u64 unspool_pid_tid(void)
{
	const struct task_struct *task = current_task();
	const struct control *control = the_control();

	return control ? (u64)task_pid(control, task) << 32 | task_tid(control, task) : 0;
}

STEP u64 unspool_parent_pid(void)
{
	const struct task_struct *task = current_task();
	const struct control *control = the_control();

	return control ? task_pid(control, KERNEL_READ(task->real_parent)) : 0;
}

INLINE void set_target(struct control *control, u32 pid, bool wanted)
{
	u64 *word = target_word(control, pid), bit = 1ULL << pid % 64;

	if (wanted)
		set_bit(word, bit);
	else if (*word & bit)
		clear_bit(word, bit);
}

/*
 * The host cannot finish an interpreter's walk, so the child of one begins with its parent's
 * tables. The loader soon replaces or removes them. Any other child has none, whoever had its pid.
 */
INLINE void inherit_tables(u32 parent, u32 child)
{
	const struct process_tables *tables = bpf_map_lookup_elem(&processes, &parent);

	if (!tables || !tables->inherited ||
	    bpf_map_update_elem(&processes, &child, tables, BPF_ANY))
		bpf_map_delete_elem(&processes, &child);
}

SEC("tp_btf/sched_process_fork")
int follow_fork(const struct task_struct *const *arguments)
{
	const struct task_struct *parent = arguments[0], *child = arguments[1];
	struct control *control = the_control();
	u32 pid;

	if (!control || child->pid != child->tgid)
		return 0;
	pid = task_pid(control, child);
	inherit_tables(task_pid(control, parent), pid);
	if (control->filter == FILTER_PIDS)
		set_target(control, pid, task_in_target(control, parent));
	return 0;
}

SEC("tp_btf/sched_process_exec")
int follow_exec(void *ctx UNUSED)
{
	struct control *control = the_control();
	u32 pid;

	if (!control)
		return 0;
	pid = task_pid(control, current_task());
	if (bpf_map_delete_elem(&processes, &pid) == 0)
		__sync_fetch_and_add(&control->epoch, 1);
	if (pid && pid == control->launched_pid) {
		set_target(control, pid, true);
		control->launched_pid = 0;
	}
	return 0;
}
