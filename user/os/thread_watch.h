/* Watches one thread through /proc, which neither stops nor wakes it. */
#pragma once

#include <sys/types.h>

#include "arch.h"

struct thread_watch {
	int status_fd, stat_fd, syscall_fd;
	char *status; /* room for that file */
};

/* What /proc says of a thread at one time. */
struct thread_sighting {
	char state;
	bool is_traced;
	u64 sleeps, switches; /* voluntary context switches, and all */
	bool is_blocked;      /* the rest is known only if it neither runs nor waits for a CPU */
	long syscall;	      /* negative if it is in none */
	struct registers registers; /* the stack pointer, the pc and the call's arguments */
};

struct thread_ticks {
	u64 user, kernel;
};

/* -ESRCH if the thread is gone. Deinit it either way. */
int thread_watch_init(struct thread_watch *watch, pid_t pid, pid_t tid);
void thread_watch_deinit(struct thread_watch *watch);

/* -ESRCH once the thread has exited. */
int thread_watch_look(const struct thread_watch *watch, struct thread_sighting *out);
/* Whether the thread has been blocked from that sighting until now. */
bool thread_watch_is_unmoved(const struct thread_watch *watch, const struct thread_sighting *seen);
/* Its CPU time, in the clock ticks of /proc. */
struct thread_ticks thread_watch_ticks(const struct thread_watch *watch);
