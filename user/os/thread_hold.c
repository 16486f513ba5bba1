#include "os/thread_hold.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch/thread_registers.h"
#include "base/clock.h"

#define STOP_PATIENCE SECOND

/*
 * These calls fail with EINTR after any stop, where all others restart. A program that handles no
 * signal may not expect that, so they are made to restart too, unless a handler runs.
 */
static void hide_interruption(pid_t tid)
{
	static const int waits[] = {
#ifdef SYS_epoll_wait /* newer architectures have only the other two */
		SYS_epoll_wait,
#endif
		SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
		SYS_semtimedop,	 SYS_io_getevents, SYS_accept,		SYS_accept4,
		SYS_read,	 SYS_recvfrom,	   SYS_recvmsg,
	};
	long interrupted = arch_interrupted_syscall(tid);

	for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
		if (interrupted == waits[i])
			arch_restart_syscall(tid);
	}
}

static int wait_for_stop(pid_t tid, int *status)
{
	u64 deadline = clock_now() + STOP_PATIENCE;
	sigset_t child, before;
	pid_t got;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, &before);
	while (!(got = waitpid(tid, status, __WALL | WNOHANG)) && clock_now() < deadline)
		sigtimedwait(&child, NULL, &(struct timespec){ .tv_nsec = 10 * MILLISECOND });
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (!got)
		return -ETIMEDOUT;
	return got == tid && WIFSTOPPED(*status) ? 0 : -ESRCH;
}

int thread_hold(struct thread_hold *hold, pid_t tid)
{
	int status, err;

	*hold = (struct thread_hold){ .tid = tid };
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0))
		return -errno;
	err = wait_for_stop(tid, &status);
	if (err)
		return err;
	if (status >> 16 != PTRACE_EVENT_STOP)
		hold->signal = WSTOPSIG(status);
	err = arch_read_thread_registers(tid, &hold->registers);
	if (err)
		thread_release(hold);
	else if (WSTOPSIG(status) == SIGTRAP && !hold->signal)
		hide_interruption(tid);
	return err;
}

void thread_release(const struct thread_hold *hold)
{
	ptrace(PTRACE_DETACH, hold->tid, 0, (long)hold->signal);
}
