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

/* `end` is HELD_ABANDONED or a time. */
INLINE void note_end(const struct control *control, u64 process, u64 end)
{
	struct held_counts *counts = held_counts_at(0);
	u64 *state = bpf_map_lookup_elem(&held_processes, &process);

	if (!counts || !state || *state != HELD_RUNNING || has_run_ended(control))
		return;
	*state = end;
	__sync_fetch_and_add(end == HELD_ABANDONED ? &counts->abandoned : &counts->exits, 1);
}

SEC("raw_tp/sched_process_exec")
int held_sees_exec(void *ctx UNUSED)
{
	const struct control *control = the_control();

	if (control)
		note_end(control, process_number(control, current_task(), 1), HELD_ABANDONED);
	return 0;
}

/* What a process frees after it has left the target's cgroups is not seen. */
SEC("tp_btf/cgroup_attach_task")
int held_sees_move(const u64 *arguments)
{
	const struct task_struct *task = (const void *)arguments[2];
	struct control *control = the_control();

	if (control && !task_in_target(control, task))
		note_end(control, process_number(control, task, 0), HELD_ABANDONED);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int held_sees_exit(void *ctx UNUSED)
{
	const struct task_struct___threads *task = (void *)bpf_get_current_task();
	const struct control *control = the_control();

	if (control && !BPF_CORE_READ(task, signal, live.counter))
		note_end(control, process_number(control, current_task(), 0), bpf_ktime_get_ns());
	return 0;
}
