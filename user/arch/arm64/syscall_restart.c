/*
 * Repeats a system call that a pause has made fail with EINTR. By the time of the stop, arm64's
 * kernel has forgotten the call's number, and the result has taken the place of the first argument.
 * x8 still has the number, and /proc shows the argument of the thread's last call.
 *
 * The registers look just the same when a signal's handler has returned to a call that the signal
 * had interrupted. The last call was then rt_sigreturn, and its argument would be the wrong one.
 */
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "arch/thread_registers.h"
#include "base/cleanup.h"
#include "base/util.h"

#define SVC_INSTRUCTION 0xd4000001 /* svc #0 */
#define SVC_SIZE 4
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

static void set_syscall_number(pid_t tid, int number)
{
	ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL,
	       &(struct iovec){ &number, sizeof(number) });
}

/* /proc gives arguments only while the thread has the number of a call. */
static bool read_first_argument(pid_t tid, int number, u64 *out)
{
	AUTO_FREE char *path = xformat("/proc/%d/syscall", tid);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char text[256], *at = text;
	bool is_read;

	set_syscall_number(tid, number);
	is_read = file && fgets(text, sizeof(text), file) && strtol(text, &at, 10) == number &&
		  at != text;
	set_syscall_number(tid, -1);
	if (is_read)
		*out = strtoull(at, NULL, 16);
	return is_read;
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

/* A mask lets a signal in only during the call, so its handler must end the wait. */
static bool is_plain_epoll_wait(pid_t tid, const struct user_regs_struct *r)
{
	u64 number = r->regs[NUMBER_REGISTER], fd;
	AUTO_FREE char *path = NULL;
	char target[32] = "";

	if ((number != SYS_epoll_pwait && number != SYS_epoll_pwait2) ||
	    r->regs[EPOLL_MASK_REGISTER] || !read_first_argument(tid, (int)number, &fd))
		return false;
	path = xformat("/proc/%d/fd/%llu", tid, fd);
	return readlink(path, target, sizeof(target) - 1) > 0 &&
	       !strcmp(target, "anon_inode:[eventpoll]");
}

/* Unless it is on another stack, a signal's frame ends in a copy of x29 and x30, just below sp. */
static bool has_had_signal_here(pid_t tid, const struct user_regs_struct *r)
{
	return peek(tid, r->sp - FRAME_RECORD_SIZE) == r->regs[REG_FP] &&
	       peek(tid, r->sp - FRAME_RECORD_SIZE + FRAME_RECORD_RETURN) == r->regs[REG_LR];
}

/* With handlers, only the commonest call is repeated, whose argument can be checked. */
static bool is_safe_to_repeat(pid_t tid, const struct user_regs_struct *r)
{
	u64 caught = caught_signals(tid);
	siginfo_t stop;

	return !caught || (!ptrace(PTRACE_GETSIGINFO, tid, 0, &stop) &&
			   !(caught & SIGNAL_BIT(stop.si_signo)) && !has_had_signal_here(tid, r) &&
			   is_plain_epoll_wait(tid, r));
}

long arch_interrupted_syscall(pid_t tid)
{
	struct user_regs_struct r;

	if (!get_registers(tid, &r) || (s64)r.regs[REG_X0] != -EINTR ||
	    (u32)peek(tid, r.pc - SVC_SIZE) != SVC_INSTRUCTION || !is_safe_to_repeat(tid, &r))
		return -1;
	return (long)r.regs[NUMBER_REGISTER];
}

void arch_restart_syscall(pid_t tid)
{
	struct user_regs_struct r;
	u64 argument;

	if (!get_registers(tid, &r) ||
	    !read_first_argument(tid, (int)r.regs[NUMBER_REGISTER], &argument))
		return;
	r.regs[REG_X0] = argument;
	r.pc -= SVC_SIZE;
	ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){ &r, sizeof(r) });
}
