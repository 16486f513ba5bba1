/* Tells when the last thread of a process has ended. Before Linux 5.3 it has to ask /proc. */
#pragma once

#include <sys/types.h>

#include "types.h"

struct exit_watch {
	pid_t pid;
	int fd;		 /* becomes readable at the end; -1 if the kernel has no such descriptors */
	u64 start_ticks; /* without one, this tells the process from a later one with its pid */
};

/* It may be deinitialised also if this fails, which it does with -ESRCH if the process is gone. */
int exit_watch_init(struct exit_watch *watch, pid_t pid);
void exit_watch_deinit(struct exit_watch *watch);

bool exit_watch_ends_within(const struct exit_watch *watch, int milliseconds);
