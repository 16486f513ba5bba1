/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* How an arm64 kernel keeps a thread's registers. arch/thread_state.h describes each part. */
#pragma once

#include <linux/bpf.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch/arm64/glibc_thread.h"
#include "walk.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	u64 regs[REG_SP]; /* x0 to x30 */
	u64 sp, pc, pstate;
	u64 orig_x0;
	s32 syscallno;
};

struct thread_struct {
	struct {
		u64 tp_value;
	} uw;
};

struct vm_struct {
	u64 size; /* with one page that guards it */
	u32 nr_pages;
};

/* CO-RE ignores what follows three underscores, so these are more fields of task_struct. */
struct task_struct___arm64 {
	struct vm_struct *stack_vm_area;
	void *clear_child_tid;
};

#pragma clang attribute pop

/* The kernel's struct bpf_perf_event_data, whose layout is part of its ABI. */
struct perf_event_context {
	u64 registers[REG_COUNT];
	u64 pc, pstate;
	u64 period;
};

#define PSTATE_LEVEL 0xf /* the exception level and its stack: 0 in user space */
#define PSTATE_32_BIT 0x10
#define ARCH_UPROBE_SLOT_SIZE 4 /* the kernel's UPROBE_XOL_SLOT_BYTES */
#define ARCH_KEEPS_ORDER_OF_STORES false
#define USUAL_KERNEL_STACK_SIZE (16 << 10)

#define SYSCALL_RT_SIGRETURN 139
#define SYSCALL_CLONE 220
#define SYSCALL_CLONE3 435
#define SYSCALL_NUMBER_REGISTER REG_X(8)
#define SYSCALL_SIZE 4		    /* of the instruction */
#define SVC_INSTRUCTION 0xd4000001U /* svc #0 */
/* mov x8, #NUMBER; svc #0 */
#define SYSCALL_CODE(number) ((u64)SVC_INSTRUCTION << 32 | 0xd2800008 | (number) << 5)

/* They lie at the top of a kernel stack, which is larger with pages of 64 KiB or with KASAN. */
INLINE u64 arch_user_registers_offset(const void *task)
{
	const struct task_struct___arm64 *mapped = task;
	u64 size = USUAL_KERNEL_STACK_SIZE;

	if (bpf_core_field_exists(mapped->stack_vm_area)) {
		size = BPF_CORE_READ(mapped, stack_vm_area, size);
		size -= size / (BPF_CORE_READ(mapped, stack_vm_area, nr_pages) + 1);
	}
	return size - bpf_core_type_size(struct pt_regs);
}

INLINE bool arch_sampled_kernel(const struct perf_event_context *context)
{
	return context->pstate & PSTATE_LEVEL;
}

/* The two instructions before `pc`. The later one is in the upper half. */
INLINE u64 user_code_before(u64 pc)
{
	u64 code = 0;

	bpf_probe_read_user(&code, sizeof(code), (const void *)(pc - sizeof(code)));
	return code;
}

/*
 * A signal trampoline ends with its system call, so the pc of a thread in rt_sigreturn belongs to
 * whatever follows, until the kernel has restored it. The link register, through which the handler
 * returned, shows that even for a task whose code cannot be read.
 */
INLINE u64 arch_user_pc(const struct pt_regs *regs)
{
	bool is_returning = regs->syscallno == SYSCALL_RT_SIGRETURN &&
			    (regs->regs[REG_LR] == regs->pc - 2 * SYSCALL_SIZE ||
			     user_code_before(regs->pc) == SYSCALL_CODE(SYSCALL_RT_SIGRETURN));

	return regs->pc - (is_returning ? SYSCALL_SIZE : 0);
}

INLINE void arch_load_registers(struct walk_state *at, const struct pt_regs *regs)
{
	at->pc = arch_user_pc(regs);
#pragma GCC unroll 32
	for (int reg = 0; reg < REG_SP; reg++)
		at->regs[reg] = regs->regs[reg];
	at->regs[REG_SP] = arch_untagged(regs->sp);
}

/* Inlined, it would add its variables to the stack below a whole walk, where a script has no room.
 */
static __attribute__((noinline, unused)) u64 end_of_glibc_record(u64 record)
{
	for (u64 size = GLIBC_LEAST_SIZE; size < GLIBC_SIZE_LIMIT; size += GLIBC_SIZE_STEP) {
		struct glibc_table_start start;
		u64 table;

		bpf_probe_read_user(&table, sizeof(table), (const void *)(record + size));
		if (table &&
		    !bpf_probe_read_user(&start, sizeof(start),
					 (const void *)GLIBC_TABLE_START(table)) &&
		    glibc_table_fits(&start, record + size))
			return record + size;
	}
	return 0;
}

/*
 * A thread sets tpidr_el0 by itself, and the kernel saves that only when the thread leaves its CPU.
 * Until a new program first does so, which can take seconds, `saved` is the last program's. But
 * glibc has told the kernel where its record keeps the thread's id, and so where the record is.
 */
INLINE u64 newest_thread_pointer(const struct task_struct___arm64 *task, u64 saved)
{
	u64 id_address = (u64)BPF_CORE_READ(task, clear_child_tid);
	u64 record = id_address - GLIBC_TID, keys;

	if (!id_address || saved - record < GLIBC_SIZE_LIMIT)
		return saved;
	bpf_probe_read_user(&keys, sizeof(keys), (const void *)(record + GLIBC_FIRST_KEYS_POINTER));
	return keys == record + GLIBC_FIRST_KEYS ? end_of_glibc_record(record) : saved;
}

#define arch_thread_pointer(task)                                                                  \
	newest_thread_pointer((const void *)(task), KERNEL_READ((task)->thread.uw.tp_value))

INLINE bool arch_is_64_bit(const struct pt_regs *regs)
{
	return !(regs->pstate & PSTATE_32_BIT);
}

INLINE u64 arch_system_call(const struct pt_regs *regs)
{
	return (s64)regs->syscallno;
}

/*
 * The code that tells the child from its parent is a comparison and a branch. After an interrupt,
 * only the code tells that a system call has just been made.
 */
INLINE bool arch_is_child_of_clone(const struct pt_regs *regs)
{
	u64 number = regs->regs[SYSCALL_NUMBER_REGISTER], code;

	if (regs->regs[REG_X0] || (number != SYSCALL_CLONE && number != SYSCALL_CLONE3))
		return false;
	if (arch_system_call(regs) == number)
		return true;
	code = user_code_before(regs->pc);
	return code >> 32 == SVC_INSTRUCTION || (u32)code == SVC_INSTRUCTION;
}

/* The kernel notes the sp at the function's first instruction, which is its caller's. */
INLINE u64 arch_uretprobe_key(u64 sp)
{
	return sp;
}
