/* The kernel's records of forks, execs, exits and new code, in the order of their times. */
#pragma once

#include "os/procfs.h"

enum sideband_kind {
	SIDEBAND_FORK,
	SIDEBAND_EXEC,
	SIDEBAND_RENAME,
	SIDEBAND_MAP,
	SIDEBAND_THREAD_EXIT,
	/* These two are of no process. */
	SIDEBAND_KERNEL_CODE, /* `mapping.path` names a BPF program or the like; "" if it is gone */
	SIDEBAND_LOST,	      /* records may be missing, from `time` to `lost_until` */
};

struct sideband_record {
	u64 time, lost_until;
	enum sideband_kind kind;
	pid_t pid, parent;
	char name[COMM_SIZE];
	struct proc_mapping mapping;
};

struct sideband;

/* It wakes `epoll_fd` for every record if `prompt`, and otherwise before its buffers fill. */
int sideband_create(int epoll_fd, bool prompt, struct sideband **out);
void sideband_destroy(struct sideband *sideband);

/* Follows a process's threads and all that they start, or with pid 0 the whole machine. */
int sideband_follow(struct sideband *sideband, pid_t pid);

/*
 * Opens everything again, for the CPUs that are online now, and from then on follows the whole
 * machine. The records since `since` count as lost.
 */
int sideband_reopen(struct sideband *sideband, u64 since);

/* Calls `visit` for each record up to `time` that it has not had yet. */
void sideband_read(struct sideband *sideband, u64 time,
		   void (*visit)(void *arg, const struct sideband_record *record), void *arg);

/* Whether a record that is still to be read gives `pid` to another process or program. */
bool sideband_replaces(struct sideband *sideband, pid_t pid);
