/* The one line of /proc/PID/stat. Reading it allocates nothing. */
#pragma once

#include "os/procfs.h"

/* Places in the line, as proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_REAPED_USER = 16,
	STAT_REAPED_SYSTEM = 17,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_START_CODE = 26,
	STAT_END_CODE = 27,
	STAT_START_STACK = 28,
	STAT_PROCESSOR = 39,
	STAT_COUNT
};

struct proc_stat {
	char name[COMM_SIZE];
	char state;
	u64 numbers[STAT_COUNT]; /* those after the state */
};

int proc_read_stat(pid_t pid, struct proc_stat *out);
/* This does not add up all threads of the process, as the other does. */
int proc_read_thread_stat(pid_t pid, pid_t tid, struct proc_stat *out);
