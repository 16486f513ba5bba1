/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Reads the kernel's record of a task, in each of the two builds.
 *
 *   struct task_struct *current_task(void)
 *   KERNEL_READ(field)
 *       The value of a field of the kernel's, of up to 8 bytes. Code that may be given the current
 *       task needs it for each arrow: before 5.11 that task's address is a mere number.
 *       Where most samples do not need a pointer, BPF_CORE_READ() is better: the verifier searches
 *       all of the kernel's types, for a millisecond or two, at each direct load of one.
 *   const struct pt_regs *task_registers(task, room)
 *       The registers with which the task left user space. They may be copied to `room`.
 *   u32 task_state(task)
 */
#pragma once

#include <linux/bpf.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"

#ifndef BASIC_BPF

#define current_task() bpf_get_current_task_btf()
#define KERNEL_READ(field) (field)
#define task_state(task) ((task)->__state)

INLINE const struct pt_regs *task_registers_in_kernel(struct task_struct *task)
{
	return (const struct pt_regs *)bpf_task_pt_regs(task);
}

INLINE const struct pt_regs *task_registers(struct task_struct *task, void *room UNUSED)
{
	return task_registers_in_kernel(task);
}

#else

#define current_task() ((struct task_struct *)bpf_get_current_task())
#define KERNEL_READ(field)                                                                         \
	((__typeof__(field))read_kernel_number(&(field), sizeof(__typeof__(field))))

INLINE u64 read_kernel_number(const void *address, u32 size)
{
	u64 value = 0;

	bpf_probe_read_kernel(&value, size, address);
	return value;
}

INLINE u32 task_state(const struct task_struct *task)
{
	return bpf_core_field_exists(task->__state) ? KERNEL_READ(task->__state)
						    : KERNEL_READ(task->state);
}

/* CO-RE ignores what follows three underscores, and gives the running kernel's answer. */
enum bpf_func_id___running {
	BPF_FUNC_task_pt_regs___running
};

/* Later kernels may leave a gap above the registers, but those can also say where they are. */
INLINE u64 user_registers_offset(void)
{
	u64 address, stack;

	if (!bpf_core_enum_value_exists(enum bpf_func_id___running,
					BPF_FUNC_task_pt_regs___running))
		return arch_user_registers_offset(current_task());
	address = bpf_task_pt_regs(bpf_get_current_task_btf());
	stack = (u64)KERNEL_READ(current_task()->stack);
	/* The verifier takes the lower half of a pointer for a number. */
	return (u32)address - (u32)stack;
}

INLINE const struct pt_regs *task_registers_in_kernel(struct task_struct *task)
{
	return (const void *)((const u8 *)KERNEL_READ(task->stack) + user_registers_offset());
}

INLINE const struct pt_regs *task_registers(struct task_struct *task, void *room)
{
	bpf_probe_read_kernel(room, sizeof(struct pt_regs), task_registers_in_kernel(task));
	return room;
}

#endif

INLINE bool task_is_leader(const struct task_struct *task)
{
	return KERNEL_READ(task->pid) == KERNEL_READ(task->tgid);
}

INLINE u64 task_process_start(const struct task_struct *task)
{
	return BPF_CORE_READ(task, group_leader, start_time);
}

/* Where the first stack of its process begins. */
INLINE u64 task_stack_start(const struct task_struct *task)
{
	return BPF_CORE_READ(task, mm, start_stack);
}

/* In the v2 hierarchy. */
INLINE u64 task_cgroup_id(const struct task_struct *task)
{
	return BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
}
