/* A thread's registers, as ptrace, /proc and perf events give them. */
#pragma once

#include <sys/types.h>

#include "arch.h"

#define SYSCALL_ARGUMENTS 6

/* By how many bits the addresses of this machine are narrower: see arch_plain_address(). */
u32 arch_unused_address_bits(void);

/* Sets the registers that hold a system call's arguments, and makes them known. */
void arch_set_syscall_arguments(struct registers *registers, const u64 *arguments);
u64 arch_syscall_argument(const struct registers *registers, int index);

/* A perf event's `sample_regs_user`, and the registers in a sample that was taken with it. */
u64 arch_sampled_registers(void);
void arch_registers_of_sample(const u64 *values, struct registers *out);

/* False if registers that were sampled in the kernel cannot be those of an exec under way. */
bool arch_may_be_in_exec(const struct registers *registers);

/* Moves the pc of rt_sigreturn back onto its instruction, with which a signal's trampoline ends. */
void arch_point_at_syscall(struct registers *registers);

/* Of a thread that ptrace has stopped. Returns 0 or a negative errno. */
int arch_read_thread_registers(pid_t tid, struct registers *out);

/* The number of the system call that the thread is leaving with EINTR, or -1 if there is none
 * that can be repeated. */
long arch_interrupted_syscall(pid_t tid);
/* Has the kernel repeat that call when the thread goes on, if its arguments can still be had. */
void arch_restart_syscall(pid_t tid);
