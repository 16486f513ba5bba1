/* The processes that run now, and who descends from whom. */
#pragma once

#include "os/procfs.h"

struct process_entry {
	pid_t pid, parent;
	char name[COMM_SIZE];
	bool has_ended;	     /* all its threads have, and only its exit status is left */
	u64 start_ticks;     /* tells it from a later process with the same pid */
	u64 reaped_cpu_time; /* of the descendants that have ended and were waited for */
};

typedef VEC(struct process_entry) process_list;

int process_entry_read(pid_t pid, struct process_entry *out);
/* Appends every process that /proc lists. */
void process_list_read(process_list *out);

/*
 * Appends the running descendants of `roots`, each after its parent, and no root itself. This
 * process and its own pipeline are left out, with their descendants.
 */
void process_list_descendants(const pid_list *roots, process_list *out);

/*
 * A process's arguments, each ending with a NUL, which the caller frees; or NULL. Only their first
 * 256 KiB are read. `size` includes the last NUL.
 */
char *process_arguments(pid_t pid, size_t *size);

/* Appends this process, and the programs such as sudo and timeout that only run it. */
void process_list_own_command(pid_list *out);

bool pid_list_has(const pid_list *list, pid_t pid);
