/*
 * What /proc says about a process. Once the main thread has exited, /proc shows the memory, files
 * and root only under the ids of the other threads, and these functions look there.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

#define COMM_SIZE 16

typedef VEC(pid_t) pid_list;

struct proc_mapping {
	u64 start, end, offset;
	u64 device, inode;
	bool readable, writable, executable, shared;
	const char *path; /* "" if anonymous; may end in " (deleted)" */
};

struct proc_status {
	char name[COMM_SIZE];
	char state;
	pid_t tgid, parent;
	u32 thread_count; /* of its process, with a main thread that has exited */
	pid_t inner_pid;  /* of this thread, in its own pid namespace */
	uid_t uid;	  /* effective */
	u64 code_kib;	  /* of its executable mappings, without the writable ones */
};

/* The oldest thread that has not begun to exit, or 0. A kernel thread does not count. */
pid_t proc_live_thread(pid_t pid);
/*
 * Calls `ask` with the main thread, and then with others for as long as it gives a negative errno
 * and the thread turns out to have exited. Returns its last result.
 */
int proc_ask_live_thread(pid_t pid, int (*ask)(pid_t tid, void *arg), void *arg);

/* Calls `visit` for each mapping until it returns non-zero; gives that or a negative errno. */
int proc_each_mapping(pid_t pid, int (*visit)(void *arg, const struct proc_mapping *mapping),
		      void *arg);
/* Takes a process or thread id. */
int proc_read_status(pid_t pid, struct proc_status *out);
/* The main thread's status, but with the `uid` and `code_kib` of a thread that is alive. */
int proc_read_process_status(pid_t pid, struct proc_status *out);
/* When the process began, on CLOCK_BOOTTIME, to a clock tick. */
int proc_start_time(pid_t pid, u64 *nanoseconds);
/* A descriptor of the calling thread, for proc_thread_wants_cpu(), or -1. */
int proc_open_own_thread(void);
/* Whether that thread is running or is ready to. This never waits. */
bool proc_thread_wants_cpu(int fd);
/* The CPU time of one of our own threads, or 0 if it has ended. */
u64 proc_own_thread_cpu_time(pid_t tid);
/* The descriptor on which one of our own threads sleeps in a write, or -1. */
int proc_own_thread_blocked_write(pid_t tid);
/* Appends to `out`. */
int proc_list_threads(pid_t pid, pid_list *out);
/*
 * Calls `visit` once for each thread until it fails, and gives that error. -ESRCH is no failure: it
 * says that the thread has ended. A thread may start meanwhile, so they are listed again until no
 * new one shows. That is done a few times at most, not counting listings of only ended threads.
 */
int proc_each_thread(pid_t pid, int (*visit)(void *arg, pid_t tid), void *arg);
/* An O_PATH descriptor of the process's root folder, or a negative errno. */
int proc_open_root(pid_t pid);
/* The file that is mapped at exactly this range, even if it was replaced or deleted. */
int proc_open_mapped(pid_t pid, u64 start, u64 end);
/* The file of its program. */
int proc_open_program(pid_t pid);
/* That file's path, which may end in " (deleted)"; or NULL. The caller frees it. */
char *proc_program_path(pid_t pid);
/* The path of its current folder, or NULL. The caller frees it. */
char *proc_current_folder(pid_t pid);
/* Where the kernel put its program's executable segments. */
int proc_program_code(pid_t pid, u64 *start, u64 *end);
/* The text of /proc/PID/cgroup, or NULL. The caller frees it. */
char *proc_read_cgroups(pid_t pid);

/* The CPU time of all threads of a process, or 0 if it is gone. */
u64 proc_cpu_time(pid_t pid);
/* Whether each of `count` pages, from the one with `address`, is in memory or swapped out. */
int proc_find_present(pid_t pid, u64 address, size_t count, bool *out);
