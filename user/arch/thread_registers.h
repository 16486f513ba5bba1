/* The registers of a thread that we have stopped with ptrace. */
#pragma once

#include <sys/types.h>

#include "arch.h"

/* Returns 0 or a negative errno. */
int arch_read_thread_registers(pid_t tid, struct registers *out);

/* The number of the system call that the thread is leaving with EINTR, or -1 if there is none. */
long arch_interrupted_syscall(pid_t tid);
/* Has the kernel repeat that call when the thread goes on, unless a signal handler runs first. */
void arch_restart_syscall(pid_t tid);
