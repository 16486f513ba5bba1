// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Notes the end of each process that has had a block, so that the host can remove its blocks. */
#include "hooks/held_maps.h"

/* CO-RE ignores what follows three underscores. */
struct signal_struct___threads {
	struct {
		int counter;
	} live;
} __attribute__((preserve_access_index));

struct task_struct___threads {
	struct signal_struct___threads *signal;
} __attribute__((preserve_access_index));

INLINE void abandon(const struct control *control, u64 process)
{
	struct held_counts *counts = held_counts_at(0);
	u64 *state = bpf_map_lookup_elem(&held_processes, &process);

	if (!counts || !state || has_run_ended(control))
		return;
	*state = HELD_ABANDONED;
	__sync_fetch_and_add(&counts->abandoned, 1);
}

SEC("raw_tp/sched_process_exec")
int held_sees_exec(void *ctx UNUSED)
{
	const struct control *control = the_control();

	if (control)
		abandon(control, process_number(control, current_task(), 1));
	return 0;
}

/* What a process frees after it has left the target's cgroups is not seen. */
SEC("tp_btf/cgroup_attach_task")
int held_sees_move(const u64 *arguments)
{
	const struct task_struct *task = (const void *)arguments[2];
	struct control *control = the_control();

	if (control && !task_in_target(control, task))
		abandon(control, process_number(control, task, 0));
	return 0;
}

SEC("raw_tp/sched_process_exit")
int held_sees_exit(void *ctx UNUSED)
{
	const struct task_struct___threads *task = (void *)bpf_get_current_task();
	const struct control *control = the_control();
	struct held_counts *counts = held_counts_at(0);
	u64 process;

	if (!control || !counts || BPF_CORE_READ(task, signal, live.counter) ||
	    has_run_ended(control))
		return 0;
	process = process_number(control, current_task(), 0);
	if (!bpf_map_delete_elem(&held_processes, &process))
		__sync_fetch_and_add(&counts->exits, 1);
	return 0;
}
