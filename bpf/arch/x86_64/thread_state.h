/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* How an x86-64 kernel keeps a thread's registers. arch/thread_state.h describes each part. */
#pragma once

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "walk.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
	u64 ip, cs, flags, sp, ss;
};

struct thread_struct {
	u64 fsbase;
};

#pragma clang attribute pop

/* The kernel's struct bpf_perf_event_data, whose layout is part of its ABI. */
struct perf_event_context {
	u64 registers[16]; /* r15 to orig_ax */
	u64 ip, cs, flags, sp, ss;
	u64 period;
};

#define USER_CS_64 0x33		  /* the code segment of 64-bit user code */
#define ARCH_UPROBE_SLOT_SIZE 128 /* the kernel's UPROBE_XOL_SLOT_BYTES */
/* They lie at the top of a kernel stack, which has four pages unless the kernel has KASAN. */
#define arch_user_registers_offset(task) (4 * 4096 - sizeof(struct pt_regs))
#define ARCH_KEEPS_ORDER_OF_STORES true
#define SYSCALL_RT_SIGRETURN 15
#define SYSCALL_SIZE 2 /* of the instruction */

INLINE bool arch_sampled_kernel(const struct perf_event_context *context)
{
	return (s64)context->ip < 0;
}

/*
 * A signal trampoline ends with its system call, so the pc of a thread in rt_sigreturn belongs to
 * whatever follows. The `syscall` copied that pc to rcx, and the kernel restores rcx first.
 */
INLINE u64 arch_user_pc(const struct pt_regs *regs)
{
	bool is_returning = regs->orig_ax == SYSCALL_RT_SIGRETURN && regs->cx == regs->ip;

	return regs->ip - (is_returning ? SYSCALL_SIZE : 0);
}

INLINE void arch_load_registers(struct walk_state *at, const struct pt_regs *regs)
{
	at->pc = arch_user_pc(regs);
	at->regs[REG_AX] = regs->ax;
	at->regs[REG_DX] = regs->dx;
	at->regs[REG_CX] = regs->cx;
	at->regs[REG_BX] = regs->bx;
	at->regs[REG_SI] = regs->si;
	at->regs[REG_DI] = regs->di;
	at->regs[REG_FP] = regs->bp;
	at->regs[REG_SP] = regs->sp;
	at->regs[REG_8] = regs->r8;
	at->regs[REG_9] = regs->r9;
	at->regs[REG_10] = regs->r10;
	at->regs[REG_11] = regs->r11;
	at->regs[REG_12] = regs->r12;
	at->regs[REG_13] = regs->r13;
	at->regs[REG_14] = regs->r14;
	at->regs[REG_15] = regs->r15;
}

#define arch_thread_pointer(task) KERNEL_READ((task)->thread.fsbase)

INLINE bool arch_is_64_bit(const struct pt_regs *regs)
{
	return (u16)regs->cs == USER_CS_64;
}

INLINE u64 arch_system_call(const struct pt_regs *regs)
{
	return regs->orig_ax;
}

#define SYSCALL_CLONE 56
#define SYSCALL_CLONE3 435
#define CLONE_BRANCH_SIZE 12 /* of the code that tells the child from its parent */
/* mov $NUMBER, %eax; syscall */
#define SYSCALL_CODE(number) (0x050fULL << 40 | (number) << 8 | 0xb8)

/* `syscall` leaves the next pc in rcx. After an interrupt, only the code tells which call it was.
 */
INLINE bool arch_is_child_of_clone(const struct pt_regs *regs)
{
	u64 code = 0;

	if (regs->ax || regs->ip - regs->cx >= CLONE_BRANCH_SIZE)
		return false;
	if (regs->orig_ax == SYSCALL_CLONE || regs->orig_ax == SYSCALL_CLONE3)
		return true;
	bpf_probe_read_user(&code, 7, (const void *)(regs->cx - 7));
	return code == SYSCALL_CODE(SYSCALL_CLONE) || code == SYSCALL_CODE(SYSCALL_CLONE3);
}

/* The kernel notes where the return address was, and `ret` has popped that word. */
INLINE u64 arch_uretprobe_key(u64 sp)
{
	return sp - sizeof(u64);
}
