/* Pauses one thread with ptrace. The kernel lets it go even if we are killed meanwhile. */
#pragma once

#include <sys/types.h>

#include "arch.h"

struct thread_hold {
	pid_t tid;
	int signal; /* that was on its way to the thread, and goes on when it is released */
	struct registers registers;
};

/* -ETIMEDOUT for a thread that sleeps uninterruptibly, -EPERM for one that has a tracer. */
int thread_hold(struct thread_hold *hold, pid_t tid);
void thread_release(const struct thread_hold *hold);
