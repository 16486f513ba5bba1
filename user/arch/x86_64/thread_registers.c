#include "arch/thread_registers.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#define ERESTARTNOHAND 514 /* from the kernel's include/linux/errno.h */
#define SYSCALL_SIZE 2	   /* of the instruction */

static const u8 argument_registers[SYSCALL_ARGUMENTS] = { REG_DI, REG_SI, REG_DX,
							  REG_10, REG_8,  REG_9 };

u32 arch_unused_address_bits(void)
{
	return 0;
}

void arch_set_syscall_arguments(struct registers *registers, const u64 *arguments)
{
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++) {
		registers->r[argument_registers[i]] = arguments[i];
		registers->unknown &= ~(1ULL << argument_registers[i]);
	}
}

u64 arch_syscall_argument(const struct registers *registers, int index)
{
	return registers->r[argument_registers[index]];
}

/* These are rax to rip, and r8 to r15. The flags and segments lie between them. */
u64 arch_sampled_registers(void)
{
	return ((2ULL << PERF_REG_X86_IP) - 1) | 0xffULL << PERF_REG_X86_R8;
}

void arch_registers_of_sample(const u64 *values, struct registers *out)
{
	*out = (struct registers){
		.r = { values[PERF_REG_X86_AX], values[PERF_REG_X86_DX], values[PERF_REG_X86_CX],
		       values[PERF_REG_X86_BX], values[PERF_REG_X86_SI], values[PERF_REG_X86_DI],
		       values[PERF_REG_X86_BP], values[PERF_REG_X86_SP] },
		.pc = values[PERF_REG_X86_IP],
	};
	for (int reg = REG_8; reg <= REG_15; reg++)
		out->r[reg] = values[PERF_REG_X86_IP + 1 + reg - REG_8];
}

/* The kernel puts this in the place of the result until the call returns. */
static bool is_in_syscall(const struct registers *registers)
{
	return (s64)registers->r[REG_AX] == -ENOSYS;
}

bool arch_may_be_in_exec(const struct registers *registers)
{
	return is_in_syscall(registers);
}

/* `syscall` copied the pc to rcx, and rt_sigreturn restores rcx before all else. */
void arch_point_at_syscall(struct registers *registers)
{
	if (is_in_syscall(registers) && registers->r[REG_CX] == registers->pc)
		registers->pc -= SYSCALL_SIZE;
}

int arch_read_thread_registers(pid_t tid, struct registers *out)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGS, tid, 0, &r))
		return -errno;
	*out = (struct registers){
		.r = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
		       r.r11, r.r12, r.r13, r.r14, r.r15 },
		.pc = r.rip,
		.tls = r.fs_base,
	};
	return 0;
}

long arch_interrupted_syscall(pid_t tid)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGS, tid, 0, &r) || (s64)r.rax != -EINTR)
		return -1;
	return (long)r.orig_rax;
}

void arch_restart_syscall(pid_t tid)
{
	ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), (long)-ERESTARTNOHAND);
}
