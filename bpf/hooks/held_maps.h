/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The maps of `-e leak`, and what its blocks and its mappings share. The loader sizes the maps. */
#pragma once

#include "hooks/held.h"
#include "target.h"
#include "unwind/step.h"

#define HELD_ARRAY(name, value)                                                                    \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(map_flags, BPF_F_MMAPABLE);                                                 \
		__uint(max_entries, 1);                                                            \
		__uint(key_size, sizeof(u32));                                                     \
		__uint(value_size, sizeof(value));                                                 \
	} name SEC(".maps") __weak;                                                                \
                                                                                                   \
	INLINE value *name##_at(u32 index)                                                         \
	{                                                                                          \
		return bpf_map_lookup_elem(&name, &index);                                         \
	}

HELD_ARRAY(held_counts, struct held_counts)
HELD_ARRAY(held_buckets, struct held_bucket)
HELD_ARRAY(held_groups, struct held_group)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, u64); /* enum held_process */
} held_processes SEC(".maps") __weak;

#define SHARED(field) (*(volatile u64 *)&(field))

/* A number for the task's process, as it was this many calls of exec ago. */
INLINE u64 process_number(const struct control *control, const struct task_struct *task,
			  u64 execs_ago)
{
	u32 image = walk_mix(task_process_start(task), KERNEL_READ(task->self_exec_id) - execs_ago);

	return (u64)task_pid(control, task) << 32 | image | 1;
}

INLINE bool has_run_ended(const struct control *control)
{
	return bpf_ktime_get_ns() > control->deadline;
}

INLINE u64 count_drop(struct held_counts *counts)
{
	__sync_fetch_and_add(&counts->dropped, 1);
	return 0;
}

/* False if there is no room. */
INLINE bool note_process(u64 process)
{
	u64 running = HELD_RUNNING;

	return bpf_map_lookup_elem(&held_processes, &process) ||
	       !bpf_map_update_elem(&held_processes, &process, &running, BPF_ANY);
}
