#include "os/thread_hold.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch/thread_registers.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/vec.h"

#define STOP_PATIENCE SECOND

struct message {
	enum log_level level;
	char *text;
};

struct tracer {
	const struct thread_hold *hold;
	int result;
	VEC(struct message) messages;
};

bool thread_hold_can_cut_short(long syscall, const struct registers *registers)
{
	switch (syscall) {
	case SYS_recvfrom:
		return arch_syscall_argument(registers, 3) & MSG_WAITALL;
	case SYS_recvmsg:
		return arch_syscall_argument(registers, 2) & MSG_WAITALL;
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_recvmmsg:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_io_getevents:
	case SYS_io_uring_enter:
		return true;
	default:
		return false;
	}
}

/*
 * The thread may have entered a call just before the pause. Some calls then fail with EINTR, though
 * no handler runs. They have done nothing yet, so they are made again, but for close(), which has
 * freed its descriptor.
 */
static void hide_interruption(pid_t tid)
{
	long interrupted = arch_interrupted_syscall(tid);

	if (interrupted >= 0 && interrupted != SYS_close)
		arch_restart_syscall(tid);
}

/* The stop is left unconsumed, so that its signal is still delivered if we are killed. */
static int wait_for_stop(pid_t tid, int *status)
{
	u64 deadline = clock_now() + STOP_PATIENCE;
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	for (;;) {
		siginfo_t info = { 0 };

		if (waitid(P_PID, tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL))
			return -ESRCH;
		*status = info.si_status;
		if (info.si_pid)
			return info.si_code == CLD_TRAPPED ? 0 : -ESRCH;
		if (clock_now() > deadline)
			return -ETIMEDOUT;
		sigtimedwait(&child, NULL, &(struct timespec){ .tv_nsec = 10 * MILLISECOND });
	}
}

static int pause_and_visit(const struct thread_hold *hold)
{
	struct registers registers;
	int status, err, signal;

	if (ptrace(PTRACE_SEIZE, hold->tid, 0, 0))
		return -errno;
	if (!hold->may_pause(hold->arg))
		return -EAGAIN;
	if (ptrace(PTRACE_INTERRUPT, hold->tid, 0, 0))
		return -errno;
	err = wait_for_stop(hold->tid, &status);
	if (err)
		return err;
	signal = status >> 8 == PTRACE_EVENT_STOP ? 0 : status;
	/* In any other stop the whole process was stopped, which its calls are meant to notice. */
	if (signal || (status & 0xff) == SIGTRAP)
		hide_interruption(hold->tid);
	err = arch_read_thread_registers(hold->tid, &registers);
	if (!err)
		hold->visit(hold->arg, &registers);
	ptrace(PTRACE_DETACH, hold->tid, 0, (long)signal);
	return err;
}

/* A thread that has not stopped cannot be detached, but is let go when its tracer's thread ends. */
static void *trace(void *arg)
{
	struct tracer *tracer = arg;

	tracer->result = pause_and_visit(tracer->hold);
	return NULL;
}

static void keep_message(void *arg, enum log_level level, const char *text)
{
	vec_push(&((struct tracer *)arg)->messages, { level, xdup_string(text) });
}

int thread_hold_run(const struct thread_hold *hold)
{
	struct tracer tracer = { .hold = hold };
	sigset_t all, before;
	pthread_t thread;
	int err;

	/* Neither Ctrl-Z nor a full stderr may stop us while the thread is held. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	log_redirect(keep_message, &tracer);
	err = -pthread_create(&thread, NULL, trace, &tracer);
	if (!err)
		pthread_join(thread, NULL);
	log_redirect(NULL, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	vec_for_each(message, &tracer.messages) {
		log_message(message->level, "%s", message->text);
		free(message->text);
	}
	vec_free(&tracer.messages);
	return err ?: tracer.result;
}
