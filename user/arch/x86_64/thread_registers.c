#include "arch/thread_registers.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#define ERESTARTNOHAND 514 /* from the kernel's include/linux/errno.h */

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
