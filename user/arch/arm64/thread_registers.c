#include "arch/thread_registers.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#define SYSCALL_NUMBER_REGISTER REG_X(8)
#define SYSCALL_SIZE 4 /* of the instruction */

/* The CPU strips a signature from a pointer with all bits set. Without signatures that does
 * nothing. */
u32 arch_unused_address_bits(void)
{
	register u64 pointer __asm__("x30") = (1ULL << ARCH_ADDRESS_BITS) - 1;

	__asm__("hint #7 /* xpaclri */" : "+r"(pointer));
	return ARCH_ADDRESS_BITS - __builtin_popcountll(pointer);
}

void arch_set_syscall_arguments(struct registers *registers, const u64 *arguments)
{
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++) {
		registers->r[SYSCALL_ARGUMENT(i)] = arguments[i];
		registers->unknown &= ~(1U << SYSCALL_ARGUMENT(i));
	}
}

u64 arch_syscall_argument(const struct registers *registers, int index)
{
	return registers->r[SYSCALL_ARGUMENT(index)];
}

/* These are x0 to x30, sp and pc. */
u64 arch_sampled_registers(void)
{
	return (2ULL << PERF_REG_ARM64_PC) - 1;
}

void arch_registers_of_sample(const u64 *values, struct registers *out)
{
	*out = (struct registers){ .pc = values[PERF_REG_ARM64_PC],
				   .unused_address_bits = arch_unused_address_bits() };
	for (int reg = 0; reg < REG_COUNT; reg++)
		out->r[reg] = values[reg];
	out->r[REG_SP] = arch_untagged(out->r[REG_SP]);
}

bool arch_may_be_in_exec(const struct registers *registers)
{
	u64 number = registers->r[SYSCALL_NUMBER_REGISTER];

	return number == SYS_execve || number == SYS_execveat;
}

/* The handler has returned through the link register, to the two instructions of the trampoline. */
void arch_point_at_syscall(struct registers *registers)
{
	if (registers->r[SYSCALL_NUMBER_REGISTER] == SYS_rt_sigreturn &&
	    registers->r[REG_LR] == registers->pc - 2 * SYSCALL_SIZE)
		registers->pc -= SYSCALL_SIZE;
}

/* A 32-bit thread has smaller sets. */
static int read_register_set(pid_t tid, long set, void *out, size_t size)
{
	struct iovec room = { out, size };

	if (ptrace(PTRACE_GETREGSET, tid, set, &room))
		return -errno;
	return room.iov_len == size ? 0 : -ENOEXEC;
}

int arch_read_thread_registers(pid_t tid, struct registers *out)
{
	struct user_regs_struct r;
	u64 tls;
	int err = read_register_set(tid, NT_PRSTATUS, &r, sizeof(r));

	err = err ?: read_register_set(tid, NT_ARM_TLS, &tls, sizeof(tls));
	if (err)
		return err;
	*out = (struct registers){ .r[REG_SP] = arch_untagged(r.sp),
				   .pc = r.pc,
				   .tls = tls,
				   .unused_address_bits = arch_unused_address_bits() };
	for (int reg = 0; reg < REG_SP; reg++)
		out->r[reg] = r.regs[reg];
	return 0;
}
