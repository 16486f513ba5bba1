/*
 * Repeats a system call that a pause has made fail with EINTR. By the time of the stop, arm64's
 * kernel has forgotten the call, and the result has taken the place of its first argument. x8 still
 * has the number, but no interface gives that argument. A call is repeated only if it can be found.
 */
#include <elf.h>
#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "arch/instruction.h"
#include "arch/thread_registers.h"
#include "base/cleanup.h"
#include "base/util.h"

#define INSTRUCTION_SIZE 4
#define SETUP_INSTRUCTIONS 8 /* before a call, in which its arguments are set */
#define BRANCH_REACH 256     /* instructions around a call, among which branches to it are sought */
#define NUMBER_REGISTER REG_X(8)
#define EPOLL_MASK_REGISTER REG_X(4)

#define SIGNAL_BIT(number) (1ULL << ((number)-1))
/* Faults, which come in no system call, and the signals that glibc and musl keep for themselves. */
#define NEVER_INTERRUPTING                                                                         \
	(SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) |      \
	 SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(32) | SIGNAL_BIT(33))

static bool get_registers(pid_t tid, struct user_regs_struct *out)
{
	struct iovec room = { out, sizeof(*out) };

	return !ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &room) && room.iov_len == sizeof(*out);
}

static u64 peek(pid_t tid, u64 address)
{
	return ptrace(PTRACE_PEEKDATA, tid, address, 0);
}

static struct instruction instruction_at(pid_t tid, u64 address)
{
	u32 word = peek(tid, address);

	return instruction_decode((const u8 *)&word, sizeof(word), address);
}

/* Whether a branch nearby leads past the instruction at `first`, to one up to that at `last`. */
static bool is_bypassed(pid_t tid, u64 first, u64 last)
{
	for (s64 i = -BRANCH_REACH; i < BRANCH_REACH; i++) {
		struct instruction in = instruction_at(tid, last + i * INSTRUCTION_SIZE);

		if ((in.operation == OP_BRANCH || in.operation == OP_JUMP) && in.target > first &&
		    in.target <= last)
			return true;
	}
	return false;
}

/* The call changes only x0, so the register from which x0 was set may still have its value. */
static bool find_copied_argument(pid_t tid, const struct user_regs_struct *r, u64 *out)
{
	u64 call = r->pc - INSTRUCTION_SIZE;
	u32 changed = 1U << REG_X0 | 1U << REG_SP;

	for (u64 back = 1; back <= SETUP_INSTRUCTIONS; back++) {
		struct instruction in = instruction_at(tid, call - back * INSTRUCTION_SIZE);
		u32 written = instruction_written_registers(&in);

		if (!instruction_falls_through(&in) || in.operation == OP_CALL ||
		    in.operation == OP_SYSCALL)
			return false;
		changed |= written;
		if (!(written & 1U << REG_X0))
			continue;
		if (in.operation != OP_SUM || in.to != REG_X0 || in.from >= REG_COUNT ||
		    changed >> in.from & 1 || is_bypassed(tid, in.address, call))
			return false;
		*out = r->regs[in.from] + in.offset;
		return true;
	}
	return false;
}

/* False unless the process has exactly one. */
static bool find_only_epoll_descriptor(pid_t tid, u64 *out)
{
	AUTO_FREE char *pattern = xformat("/proc/%d/fd/*", tid);
	glob_t paths = { 0 };
	size_t count = 0;

	glob(pattern, GLOB_NOSORT, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc && count < 2; i++) {
		char target[32] = "";

		if (readlink(paths.gl_pathv[i], target, sizeof(target) - 1) > 0 &&
		    !strcmp(target, "anon_inode:[eventpoll]")) {
			*out = strtoull(strrchr(paths.gl_pathv[i], '/') + 1, NULL, 10);
			count++;
		}
	}
	globfree(&paths);
	return count == 1;
}

static bool is_epoll_wait(const struct user_regs_struct *r)
{
	return r->regs[NUMBER_REGISTER] == SYS_epoll_pwait ||
	       r->regs[NUMBER_REGISTER] == SYS_epoll_pwait2;
}

/* A bit for each signal whose handler could interrupt a call. */
static u64 caught_signals(pid_t tid)
{
	AUTO_FREE char *path = xformat("/proc/%d/status", tid);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (starts_with(line, "SigCgt:"))
			return strtoull(line + strlen("SigCgt:"), NULL, 16) & ~NEVER_INTERRUPTING;
	}
	return -1ULL;
}

/* Unless it is on another stack, a signal's frame ends in a copy of x29 and x30, just below sp. */
static bool has_had_signal_here(pid_t tid, const struct user_regs_struct *r)
{
	return peek(tid, r->sp - FRAME_RECORD_SIZE) == r->regs[REG_FP] &&
	       peek(tid, r->sp - FRAME_RECORD_SIZE + FRAME_RECORD_RETURN) == r->regs[REG_LR];
}

/*
 * The registers look the same when a handler has returned to a call that its signal interrupted,
 * and the program may count on that failure. So with handlers only the commonest call is repeated,
 * and not if it has a mask, which lets signals in during the call alone.
 */
static bool is_safe_to_repeat(pid_t tid, const struct user_regs_struct *r)
{
	u64 caught = caught_signals(tid);
	siginfo_t stop;

	if (!caught)
		return true;
	return is_epoll_wait(r) && !r->regs[EPOLL_MASK_REGISTER] && !has_had_signal_here(tid, r) &&
	       !ptrace(PTRACE_GETSIGINFO, tid, 0, &stop) && !(caught & SIGNAL_BIT(stop.si_signo));
}

long arch_interrupted_syscall(pid_t tid)
{
	struct user_regs_struct r;

	if (!get_registers(tid, &r) || (s64)r.regs[REG_X0] != -EINTR ||
	    instruction_at(tid, r.pc - INSTRUCTION_SIZE).operation != OP_SYSCALL ||
	    !is_safe_to_repeat(tid, &r))
		return -1;
	return (long)r.regs[NUMBER_REGISTER];
}

void arch_restart_syscall(pid_t tid)
{
	struct user_regs_struct r;
	u64 argument;

	if (!get_registers(tid, &r) ||
	    !(find_copied_argument(tid, &r, &argument) ||
	      (is_epoll_wait(&r) && find_only_epoll_descriptor(tid, &argument))))
		return;
	r.regs[REG_X0] = argument;
	r.pc -= INSTRUCTION_SIZE;
	ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){ &r, sizeof(r) });
}
