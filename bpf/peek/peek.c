// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The programs of `unspool stack`. They walk nothing, so they load in a moment, and they are
 * attached to no event: each runs once when user/kernel/peek.c asks. Speed matters
 * little here, so there is only the basic build of them.
 */
#include <linux/bpf.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "tasks.h"
#include "thread_copy.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_info {
	u32 cpu;
};

/* CO-RE ignores what follows three underscores, so these are more fields of task_struct. */
struct task_struct___scheduled {
	struct thread_info thread_info;
	u32 cpu; /* up to 5.15 */
	int on_cpu;
	u64 nvcsw, nivcsw;
};

#pragma clang attribute pop

/* From include/linux/sched.h. */
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_NOLOAD 0x400

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(struct peek_area));
} peek_area SEC(".maps");

INLINE struct peek_area *the_area(void)
{
	u32 key = 0;

	return bpf_map_lookup_elem(&peek_area, &key);
}

INLINE char state_letter(u32 state)
{
	if (state == TASK_RUNNING)
		return 'R';
	if (state & TASK_STOPPED_OR_TRACED)
		return 'T';
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ? 'D' : 'S';
}

INLINE void load_leaf(struct peek_area *area, struct task_struct *task)
{
	struct pt_regs copy;

	arch_load_registers(&area->leaf, task_registers(task, &copy));
	area->leaf.tls = arch_thread_pointer(task);
}

/* The task's id in the pid namespace of whoever reads the iterator, which must be able to see it.
 */
INLINE u32 id_for_reader(const struct task_struct *task)
{
	u64 level = BPF_CORE_READ(current_task(), thread_pid, level);
	const struct pid *pid = KERNEL_READ(task->thread_pid);
	const struct upid *id = (const void *)pid + bpf_core_field_offset(pid->numbers) +
				level * bpf_core_type_size(struct upid);

	return KERNEL_READ(id->nr);
}

/* An atomic addition is a barrier. The compiler turns one of 0 into an instruction that 5.10 lacks.
 */
INLINE void order_reads(struct thread_look *look)
{
	u64 nothing = 0;

	barrier_var(nothing);
	__sync_fetch_and_add(&look->switches_after, nothing);
}

/* The scheduler counts a switch before it clears `on_cpu`, so the order of these reads matters. */
SEC("iter/task")
int look_at_thread(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	const struct task_struct___scheduled *scheduled = (const void *)task;
	struct peek_area *area = the_area();
	struct thread_look *look;

	/* Before 6.1 an iterator cannot be limited to one thread. */
	if (!task || !area || id_for_reader(task) != area->tid)
		return 0;
	look = &area->look;
	look->switches_before = scheduled->nvcsw + scheduled->nivcsw;
	order_reads(look);
	look->is_on_cpu = BPF_CORE_READ_BITFIELD_PROBED(scheduled, on_cpu) != 0;
	look->kernel_tid = task->pid;
	look->cpu =
		bpf_core_field_exists(scheduled->cpu) ? scheduled->cpu : scheduled->thread_info.cpu;
	look->state = state_letter(task_state(task));
	look->has_memory = task->mm != NULL;
	look->is_worker = (task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)) != 0;
	load_leaf(area, task);
	order_reads(look);
	look->switches_after = scheduled->nvcsw + scheduled->nivcsw;
	return 0;
}

/* The verifier checks a global function once, and not once for each block. */
__attribute__((noinline)) int copy_block(u64 index)
{
	struct peek_area *area = the_area();
	struct thread_copy *copy;

	barrier_var(index);
	if (!area || index >= COPY_BLOCKS || index >= area->copy.count)
		return 1;
	copy = &area->copy;
	if (index < COPY_STACK_BLOCKS)
		copy->addresses[index] = copy->stack_start + index * READ_BLOCK_SIZE;
	copy->is_copied[index] = !bpf_probe_read_user(copy->bytes[index], READ_BLOCK_SIZE,
						      (const void *)copy->addresses[index]);
	return 0;
}

/* Runs in an interrupt on the thread's CPU. Returns 0 if another task runs there by now. */
SEC("raw_tp")
int copy_running_thread(void *ctx UNUSED)
{
	struct task_struct *task = current_task();
	struct peek_area *area = the_area();

	if (!area || (u32)KERNEL_READ(task->pid) != area->look.kernel_tid || !KERNEL_READ(task->mm))
		return 0;
	load_leaf(area, task);
	area->copy.stack_start = block_of(area->leaf.regs[REG_SP] - ARCH_RED_ZONE);
	for (u64 index = 0; index < COPY_BLOCKS && !copy_block(index); index++)
		;
	return 1;
}
