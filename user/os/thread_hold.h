/* Pauses one thread with ptrace. The kernel lets it go even if we are killed meanwhile. */
#pragma once

#include <sys/types.h>

#include "arch.h"

struct thread_hold {
	pid_t tid;
	/* It is asked last before the pause, to keep the time in which the thread can block short.
	 */
	bool (*may_pause)(void *arg);
	/* Runs while the thread is paused. Its messages are shown afterwards. */
	void (*visit)(void *arg, const struct registers *registers);
	void *arg;
};

/*
 * Pauses the thread, visits it and lets it go. -EAGAIN if `may_pause` refuses, -ETIMEDOUT if the
 * thread does not stop within a second, -EPERM if it has a tracer. It never stays traced.
 */
int thread_hold_run(const struct thread_hold *hold);

/* Whether a pause in this system call may end it early, with part of its data moved. */
bool thread_hold_can_cut_short(long syscall, const struct registers *registers);
